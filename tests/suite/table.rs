//! The truth table: what is slow or waiting is live, and what is stuck is not.
//!
//! A case with a name is a row of `make scorecard`.

/// Runs each of these functions once for each role.
macro_rules! for_each_role {
    ($($case:ident),+) => {$(
        mod $case {
            use etcd_launcher_tests::Role;
            #[test] fn leader() { super::$case(Role::Leader) }
            #[test] fn follower() { super::$case(Role::Follower) }
            #[test] fn learner() { super::$case(Role::Learner) }
            #[test] fn only_member() { super::$case(Role::Only) }
        }
    )+};
}

mod alarms;
mod blind;
mod disk;
mod downloads;
mod ending;
mod explained;
mod listeners;
mod loops;
mod peers;
mod recordings;
mod slow;
mod stopping;
mod waiting;

use std::thread;
use std::time::Duration;

use etcd_launcher_tests::*;
use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};

/// Long enough for a false stall to show while a thread is in a disk call.
const DISK_WATCH: Duration = secs(DISK_STALL_TIMEOUT.as_secs() + 5);

/// Watches several members at once.
fn expect_all_live(cases: &[(&Member, String)], duration: Duration) {
    thread::scope(|scope| {
        for (member, case) in cases {
            scope.spawn(move || member.expect_live(case, duration));
        }
    });
}

/// SIGSTOP fails `process` in this phase, and SIGCONT clears that.
#[track_caller]
fn expect_stuck_while_stopped(member: &Member, phase: &str) {
    member.wait_phase(phase);
    member.etcd().signal(SIGSTOP);
    member.expect_stuck(&format!("SIGSTOP in the phase {phase}"), "process");
    member.etcd().signal(SIGCONT);
    member.wait_answer("/livez", 200);
}

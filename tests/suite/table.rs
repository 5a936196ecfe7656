//! The truth table: what is slow or waiting is live, and what is stuck is not.
//!
//! A case with a name is a row of `make scorecard`.

/// Runs each of these functions once for each role.
macro_rules! for_each_role {
    ($($case:ident),+) => {$(
        mod $case {
            use crate::table::Role;
            #[test] fn leader() { super::$case(Role::Leader) }
            #[test] fn follower() { super::$case(Role::Follower) }
            #[test] fn learner() { super::$case(Role::Learner) }
            #[test] fn only_member() { super::$case(Role::Only) }
        }
    )+};
}

mod alarms;
mod disk;
mod ending;
mod loops;
mod peers;
mod recordings;
mod slow;
mod waiting;

use std::time::Duration;
use std::{fmt, thread};

use etcd_launcher_tests::*;
use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};

/// Longer than any test.
const FOR_EVER: Duration = secs(600);
/// Long enough for a false stall to show while a thread is in a disk call.
const DISK_WATCH: Duration = secs(DISK_STALL_TIMEOUT.as_secs() + 5);

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Leader,
    Follower,
    Learner,
    Only,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["leader", "follower", "learner", "only member"][*self as usize])
    }
}

impl Role {
    /// The smallest serving cluster that has a member in this role.
    fn cluster(self, set_up: impl Fn(&mut Member) -> &mut Member) -> Cluster {
        match self {
            Self::Leader | Self::Follower => serving(3, set_up),
            Self::Only => serving(1, set_up),
            Self::Learner => with_learner(serving(1, &set_up), &set_up),
        }
    }

    /// A member that has this role now, and one through which to write: another, if there is one.
    fn cast(self, cluster: &Cluster) -> (usize, usize) {
        let leader = cluster.leader();
        let next = (leader + 1) % cluster.len();
        match self {
            Self::Leader | Self::Only => (leader, next),
            Self::Follower | Self::Learner => (next, leader),
        }
    }

    /// Moves the leadership so that a voter has this role.
    fn give_to(self, cluster: &Cluster, index: usize) {
        let leader = match self {
            Self::Leader => &cluster[index],
            Self::Follower => &cluster[(index + 1) % 3],
            Self::Learner | Self::Only => return,
        };
        poll_until("the right leader", PATIENCE, || {
            let target = serde_json::json!({"targetID": leader.id().to_string()});
            cluster[cluster.leader()].call("maintenance/transfer-leadership", &target)?;
            ensure(leader.is_leader(), "another")
        });
    }
}

fn as_is(member: &mut Member) -> &mut Member {
    member
}

fn serving(voters: usize, set_up: impl Fn(&mut Member) -> &mut Member) -> Cluster {
    let mut cluster = Cluster::new(voters);
    cluster.each(Member::watched).each(set_up).start().wait_ready();
    cluster
}

fn with_learner(mut cluster: Cluster, set_up: impl Fn(&mut Member) -> &mut Member) -> Cluster {
    set_up(cluster.add_learner().watched()).start().wait_phase("learner");
    cluster
}

/// Watches several members at once.
fn expect_all_live(cases: &[(&Member, String)], duration: Duration) {
    thread::scope(|scope| {
        for (member, case) in cases {
            scope.spawn(move || member.expect_live(case, duration));
        }
    });
}

/// Waits until it is live, and as fit as its role allows.
#[track_caller]
fn wait_recovery(member: &Member) {
    member.wait_answer("/livez", 200);
    member.wait_answer("/readyz?exclude=non_learner", 200);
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

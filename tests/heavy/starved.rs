//! A member that gets next to no CPU is slow, not stuck.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use etcd_launcher_tests::{DISK_STALL_TIMEOUT, Proc, secs};
use nix::sys::signal::Signal;

use crate::{assert_outlasts, begin, member, run};

const BUSY_LOOPS: usize = 4;
const STARVATION: Duration = secs(DISK_STALL_TIMEOUT.as_secs() + 5);

/// The first CPU on which the tests may run.
fn first_cpu() -> String {
    let status = fs::read_to_string("/proc/self/status").expect("/proc is mounted");
    let (_, list) = status.split_once("Cpus_allowed_list:").expect("the kernel lists them");
    list.trim_start().chars().take_while(char::is_ascii_digit).collect()
}

/// Pins every thread to `cpu`, at the lowest priority.
fn demote(etcd: &Proc, cpu: &str) {
    let pid = etcd.pid.to_string();
    run(Command::new("taskset").args(["--all-tasks", "--cpu-list", "--pid", cpu, &pid]));
    run(Command::new("chrt").args(["--all-tasks", "--idle", "--pid", "0", &pid]));
}

#[test]
fn a_member_starved_of_cpu_under_writes_is_live() {
    let mut member = member("a");
    let cpu = first_cpu();
    // In etcd's own session, because a kernel may share the CPU evenly among sessions.
    let busy_loop = format!("taskset --cpu-list {cpu} timeout 90 sha256sum /dev/zero & ");
    let script = busy_loop.repeat(BUSY_LOOPS) + r#"exec "$@""#;
    member.wrap(&["sh", "-c", &script, "sh"]).start().wait_ready();
    demote(&member.etcd(), &cpu);

    let start = Instant::now();
    let write = || (Instant::now(), begin(&member, &["put", "key", &"x".repeat(100_000)]));
    let mut writes = [(); 4].map(|()| write());
    let mut slowest = Duration::ZERO;
    member.expect_live_until("CPU starvation under writes", || {
        for slot in &mut writes {
            slowest = slowest.max(slot.0.elapsed());
            if !slot.1.is_running() {
                *slot = write();
            }
        }
        start.elapsed() > STARVATION
    });
    assert_outlasts("the slowest write", slowest);

    for process in member.process().family().iter().filter(|process| process.name == "sha256sum") {
        process.signal(Signal::SIGKILL);
    }
    member.wait_ready().etcdctl_ok(&["put", "fed", "again"]);
    assert!(member.stalls().is_empty(), "{:?}", member.stalls());
}

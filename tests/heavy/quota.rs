//! A busy member that is held to a CPU quota is slow, not stuck.

use std::path::{Path, PathBuf};
use std::{fs, process};

use etcd_launcher_tests::{Busy, DISK_STALL_TIMEOUT, Proc, secs};

use crate::member;

/// Of each 100 ms: far less than the clients need.
const QUOTA_MICROSECONDS: &str = "1000";

/// A cgroup of the test's own, of either version.
struct Quota(PathBuf);

impl Quota {
    fn on(process: &Proc) -> Self {
        let unified = Path::new("/sys/fs/cgroup/cgroup.controllers").exists();
        let (root, limit) = match unified {
            true => ("/sys/fs/cgroup", "cpu.max"),
            false => ("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us"),
        };
        let quota = Self(Path::new(root).join(format!("etcd-launcher-test-{}", process::id())));
        fs::create_dir(&quota.0).expect("this test needs to make a cgroup");
        fs::write(quota.0.join(limit), QUOTA_MICROSECONDS).expect("the cpu controller is on");
        fs::write(quota.0.join("cgroup.procs"), process.pid.to_string()).expect("we are root");
        quota
    }

    fn throttled_periods(&self) -> u64 {
        let stat = fs::read_to_string(self.0.join("cpu.stat")).expect("the cgroup is ours");
        let count = stat.lines().find_map(|line| line.strip_prefix("nr_throttled "));
        count.and_then(|count| count.parse().ok()).expect("the kernel counts them")
    }
}

impl Drop for Quota {
    fn drop(&mut self) {
        // Only an empty cgroup can be removed.
        for pid in fs::read_to_string(self.0.join("cgroup.procs")).unwrap_or_default().lines() {
            let _ = fs::write(self.0.with_file_name("cgroup.procs"), pid);
        }
        let _ = fs::remove_dir(&self.0);
    }
}

#[test]
fn a_busy_member_under_a_cpu_quota_is_live() {
    let mut member = member("a");
    let busy = Busy::on(member.start().wait_ready(), &[]);
    busy.wait_served();
    let quota = Quota::on(&member.etcd());
    member.expect_live("Busy: a CPU quota of 1%", DISK_STALL_TIMEOUT + secs(8));
    let throttled = quota.throttled_periods();
    assert!(throttled > 50, "it was throttled in only {throttled} periods");
    drop(quota);
    busy.wait_served();
    assert!(member.wait_ready().stalls().is_empty(), "{:?}", member.stalls());
}

//! The causes of etcd's end that only root can bring about.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, process};

use etcd_launcher_tests::{Member, PATIENCE, ensure, poll_until};

use crate::{require_root, run};

#[test]
fn data_of_another_user() {
    require_root();
    let mut member = Member::new("a");
    member.unprivileged().start().wait_ready();
    member.expect_clean_stop();
    let data = member.data_dir();
    let give_to = |user| run(Command::new("chown").args(["-R", user]).arg(&data));

    give_to("0");
    member.expect_check_to_warn("belongs to another user");
    member.start().expect_death("belongs to another user");

    give_to("65534");
    assert_eq!(member.check_warnings(), "");
    member.start().wait_ready();
}

/// A cgroup of the test's own, of either version, with little memory and no swap.
struct Memory(PathBuf);

impl Memory {
    fn limited() -> Self {
        let (root, limit, swap) = match Path::new("/sys/fs/cgroup/cgroup.controllers").exists() {
            true => ("/sys/fs/cgroup", "memory.max", "memory.swap.max"),
            false => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.swappiness"),
        };
        let group = Self(Path::new(root).join(format!("etcd-launcher-oom-{}", process::id())));
        fs::create_dir(&group.0).expect("this test needs to make a cgroup");
        fs::write(group.0.join(limit), "80M").expect("the memory controller is on");
        // A kernel without swap has no such file.
        let _ = fs::write(group.0.join(swap), "0");
        group
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

#[test]
fn an_oom_kill() {
    require_root();
    let memory = Memory::limited();
    let mut member = Member::new("a");
    let enter = format!("echo $$ >{}/cgroup.procs && exec \"$@\"", memory.0.display());
    member.wrap(&["sh", "-c", &enter, "sh"]).behind(&["choom", "-n", "1000", "--"]);
    member.start().wait_ready();
    // etcd keeps its recent raft entries in memory.
    poll_until("etcd to outgrow its memory", PATIENCE * 2, || {
        let written = member.put_bytes(1_000_000);
        ensure(!member.process().is_running(), format_args!("{written:?}"))
    });
    let words = member.last_words();
    assert!(words.contains("out of memory") && words.contains("Next: "), "{words}");
}

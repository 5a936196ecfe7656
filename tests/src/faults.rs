//! Ways to hold up a stock etcd.

use std::fs::{self, File};

use nix::fcntl::{Flock, FlockArg};

use crate::Member;
use crate::binaries::tool;

impl Member {
    /// Takes the lock on its database, as another etcd would, until the result is dropped.
    pub fn lock_database(&self) -> Flock<File> {
        let directory = self.data_dir().join("member/snap");
        fs::create_dir_all(&directory).expect("the directory is ours");
        let database = File::options().create(true).append(true).open(directory.join("db"));
        Flock::lock(database.expect("the file is ours"), FlockArg::LockExclusive).expect("a lock")
    }

    /// Gives an only member a WAL, and makes its next start read that steadily for over 10 s.
    #[track_caller]
    pub fn slow_load(&mut self) -> &mut Self {
        // etcd reads its WAL twice, 4 KiB at a time: that makes 60 reads.
        self.bare(true).start().wait_etcd();
        for _ in 0..30 {
            self.etcdctl_ok(&["put", "key", &"x".repeat(4000)]);
        }
        let wal = self.data_dir().join("member/wal/0000000000000000-0000000000000000.wal");
        self.kill().bare(false).wrap(&[
            &tool("strace"),
            "--follow-forks",
            "--seccomp-bpf",
            "--output=/dev/null",
            "--trace=read",
            "--inject=read:delay_enter=200ms",
            &format!("--trace-path={}", wal.display()),
        ])
    }
}

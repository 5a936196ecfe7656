//! Ends etcd when the launcher is killed. The parent-death signal reaches only a direct child, and
//! only until that changes its user. So etcd also inherits a pipe whose only writer is the launcher.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::sys::signal::kill;
use nix::unistd::{Pid, getpgid, pipe2};

#[derive(Debug)]
pub struct Lifeline {
    reader: OwnedFd,
    _writer: OwnedFd,
}

impl Lifeline {
    /// The next child inherits it.
    pub fn new() -> io::Result<Self> {
        let (reader, _writer) = pipe2(OFlag::O_CLOEXEC)?;
        fcntl(&reader, FcntlArg::F_SETFD(FdFlag::empty()))?;
        Ok(Self { reader, _writer })
    }

    /// From now on it is this process's group that is killed.
    pub fn attach(&self, pid: Pid) -> io::Result<()> {
        kill(pid, None)?;
        crate::sys::kill_at_hangup(&self.reader, getpgid(Some(pid))?)
    }

    /// How it shows among a process's descriptors. It works while any process holds it.
    pub fn name(&self) -> io::Result<PathBuf> {
        Ok(format!("pipe:[{}]", nix::sys::stat::fstat(&self.reader)?.st_ino).into())
    }
}

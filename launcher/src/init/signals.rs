//! Every signal is blocked and read from a descriptor, so that none can end the launcher.

use std::io;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Must come before the first thread, which inherits the mask. A fault of our own still kills.
pub fn block_all() -> io::Result<()> {
    // While it is ignored, the kernel reaps children and their status is lost.
    crate::sys::restore_default_action(libc::SIGCHLD);
    Ok(SigSet::all().thread_set_mask()?)
}

pub struct Signals(AsyncFd<SignalFd>);

impl Signals {
    /// Takes over before there is a child, so that no orphan is lost.
    pub fn take_over() -> io::Result<Self> {
        let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
        let descriptor = SignalFd::with_flags(&SigSet::all(), flags)?;
        // Where this is refused, orphans go to the real init, which reaps them too.
        let _ = nix::sys::prctl::set_child_subreaper(true);
        Ok(Self(crate::sys::register_signals(descriptor)?))
    }

    /// The next signal's number, unless our own writes or limits caused it. Safe to cancel.
    pub async fn next(&mut self) -> i32 {
        let read = |fd: &SignalFd| fd.read_signal()?.ok_or(io::ErrorKind::WouldBlock.into());
        loop {
            let Ok(info) = self.0.async_io(Interest::READABLE, read).await else {
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                continue;
            };
            let number = info.ssi_signo as i32;
            let from_within =
                info.ssi_pid == std::process::id() || info.ssi_code == libc::SI_KERNEL;
            if !(from_within && [libc::SIGPIPE, libc::SIGXFSZ, libc::SIGXCPU].contains(&number)) {
                return number;
            }
        }
    }
}

/// Takes the default action of a job-control signal: returns once the launcher is continued, or at
/// once where the kernel stops nobody, as for PID 1 or a service.
pub fn stop_self(signal: Signal) {
    let only = SigSet::from(signal);
    let _ = nix::sys::signal::raise(signal);
    let _ = only.thread_unblock();
    let _ = only.thread_block();
}

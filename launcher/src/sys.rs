//! The few system calls that need `unsafe`.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use nix::errno::Errno;
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::SignalFd;
use nix::unistd::{Pid, getpid, getppid};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Takes the news of one child that has ended or stopped. nix's `waitpid` loses the status of a
/// real-time signal.
pub fn reap_one() -> Option<(Pid, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` is valid for the whole call.
    let pid = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::WUNTRACED) };
    (pid > 0).then(|| (Pid::from_raw(pid), ExitStatus::from_raw(status)))
}

/// As nix's `kill`, which has no name for a real-time signal.
pub fn send_signal(pid: Pid, signal: i32) {
    // SAFETY: the call takes two integers and touches no memory.
    unsafe { libc::kill(pid.as_raw(), signal) };
}

/// Has the runtime watch a descriptor of signals.
pub fn register_signals(signals: SignalFd) -> io::Result<AsyncFd<SignalFd>> {
    // SAFETY: a `SignalFd` owns one descriptor for all its life.
    Ok(unsafe { AsyncFd::register_with_interest(signals, Interest::READABLE) }?)
}

/// Undoes an inherited "ignore". It fails, harmlessly, for KILL and STOP.
pub fn restore_default_action(signal: i32) {
    // SAFETY: this installs no handler.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

/// Gives the child the default signal state, and has it killed when the spawning thread ends.
/// `foreground` also gives it the terminal on standard input.
pub fn tie_to_this_thread(command: &mut Command, foreground: bool) {
    let launcher = getpid();
    let last_signal = libc::SIGRTMAX();
    let prepare = move || {
        if foreground {
            SigSet::from(Signal::SIGTTOU).thread_block()?;
            // SAFETY: the calls take integers and touch no memory. The child can do without.
            unsafe { libc::tcsetpgrp(libc::STDIN_FILENO, libc::getpgrp()) };
        }
        (1..=last_signal).for_each(restore_default_action);
        SigSet::empty().thread_set_mask()?;
        // Where this is refused, the lifeline stands in.
        let _ = set_pdeathsig(Signal::SIGKILL);
        // The launcher may have died before the line above.
        if getppid() == launcher { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
    };
    // SAFETY: between fork and exec the closure only makes system calls; it allocates nothing.
    unsafe { command.pre_exec(prepare) };
}

/// Has the kernel send SIGKILL to a process group when this pipe's last writer is gone.
pub fn kill_at_hangup(reader: &OwnedFd, group: Pid) -> io::Result<()> {
    /// The libc crate has it for musl only. Its number is the same on every architecture of etcd's.
    const F_SETSIG: libc::c_int = 10;
    let steps = [
        (F_SETSIG, libc::SIGKILL),
        (libc::F_SETOWN, -group.as_raw()),
        (libc::F_SETFL, libc::O_ASYNC),
    ];
    for (request, value) in steps {
        // SAFETY: each of these requests takes an integer, and the descriptor is open.
        Errno::result(unsafe { libc::fcntl(reader.as_raw_fd(), request, value) })?;
    }
    Ok(())
}

/// A descriptor that names the process in every PID namespace.
pub fn pidfd_open(pid: Pid) -> io::Result<OwnedFd> {
    // SAFETY: the call takes two integers and touches no memory.
    let fd = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid.as_raw(), 0) })?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
}

/// A static glibc would load the modules that the host's nsswitch.conf names. They are built for
/// another glibc, and can crash it. The two that are built in need no loading.
pub fn resolve_names_without_modules() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        unsafe extern "C" {
            fn __nss_configure_lookup(
                database: *const libc::c_char,
                sources: *const libc::c_char,
            ) -> libc::c_int;
        }
        // SAFETY: both strings are static and end in NUL.
        unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
    }
}

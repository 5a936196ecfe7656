//! The child process, its process group and its output.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread::JoinHandle;
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgid, getpgrp};

use super::lifeline::Lifeline;
use super::{signals, terminal};
use crate::relay::{self, Output};

#[derive(Debug)]
pub struct Child {
    pub pid: Pid,
    /// The etcd that is the child or runs behind it, while one is known.
    pub etcd: Option<Pid>,
    /// It was given the terminal, so Ctrl-C and Ctrl-Z reach it and not the launcher.
    pub has_terminal: bool,
    lifeline: Lifeline,
    relays: Vec<JoinHandle<()>>,
}

impl Child {
    /// Must be called on the main thread: the child is killed when the calling thread ends.
    /// `inspector` makes what reads along on each of its two streams.
    pub fn spawn<I: FnMut(&[u8]) + Send + 'static>(
        mut command: Command,
        output: &Output,
        inspector: impl Fn() -> I,
    ) -> io::Result<Self> {
        let (lifeline, has_terminal) = (Lifeline::new()?, terminal::is_ours());
        crate::sys::tie_to_this_thread(command.process_group(0), has_terminal);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pid = Pid::from_raw(child.id() as i32);
        // Until etcd is known. A failure is reported then.
        let _ = lifeline.attach(pid);
        let pipes =
            [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
        let relays = pipes.into_iter().flatten().zip([&output.stdout, &output.stderr]);
        let relays = relays.map(|(pipe, sink)| relay::start(pipe, sink.clone(), inspector()));
        let relays = relays.collect::<Result<_, _>>()?;
        Ok(Self { pid, etcd: None, has_terminal, lifeline, relays })
    }

    /// Ties this etcd's life to the launcher's. Returns the descriptor that it must hold for that.
    pub fn tie(&self, etcd: Pid) -> io::Result<PathBuf> {
        self.lifeline.attach(etcd).and_then(|()| self.lifeline.name())
    }

    /// Signals the whole group, since a shell in front of etcd passes nothing on, and an etcd that
    /// has left the group.
    pub fn signal(&self, signal: Signal) {
        if killpg(self.pid, signal).is_err() {
            // The child has left its group, or has ended already.
            let _ = kill(self.pid, signal);
        }
        if let Some(etcd) = self.etcd_elsewhere() {
            let _ = kill(etcd, signal);
        }
    }

    fn etcd_elsewhere(&self) -> Option<Pid> {
        self.etcd.filter(|&etcd| getpgid(Some(etcd)).is_ok_and(|group| group != self.pid))
    }

    /// Job control: stops the child together with the launcher, which alone drains its log.
    pub fn suspend(&self, signal: Signal) {
        let _ = killpg(self.pid, signal);
        if let Some(etcd) = self.etcd_elsewhere() {
            // In a session of its own it would ignore the others.
            let _ = kill(etcd, Signal::SIGSTOP);
        }
        terminal::pass(self.pid, getpgrp());
        signals::stop_self(signal);
        terminal::pass(getpgrp(), self.pid);
        self.signal(Signal::SIGCONT);
    }

    pub fn etcd_runs(&self) -> bool {
        self.etcd.is_some_and(|etcd| kill(etcd, None).is_ok())
    }

    pub fn group_is_empty(&self) -> bool {
        killpg(self.pid, None).is_err()
    }

    /// Kills what is left, and waits a little for its last words. A process outside the group may
    /// keep the pipes open for ever.
    pub async fn finish(self) {
        terminal::pass(self.pid, getpgrp());
        let _ = killpg(self.pid, Signal::SIGKILL);
        for _ in 0..200 {
            if self.relays.iter().all(JoinHandle::is_finished) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

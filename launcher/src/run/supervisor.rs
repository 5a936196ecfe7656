//! The main loop: carries out the lifecycle's decisions as signals and verdicts arrive.

use std::io::Write;
use std::process::ExitStatus;
use std::time::Duration;

use nix::sys::signal::Signal;
use tracing::{error, info};

use crate::cli::{OnStuck, Options};
use crate::init::{Action, Child, Lifecycle, Signals};
use crate::judge::TICK;
use crate::judge::observation::Observation;
use crate::monitor::Monitor;
use crate::text::one_line;
use crate::{exit, sys};

pub struct Supervisor {
    signals: Signals,
    monitor: Monitor,
    lifecycle: Lifecycle,
    child: Option<Child>,
    child_status: Option<ExitStatus>,
    stop_requested: bool,
}

impl Supervisor {
    pub fn new(options: &Options, signals: Signals, monitor: Monitor) -> Self {
        let lifecycle = Lifecycle::new(options.shutdown_delay, options.on_stuck == OnStuck::Exit);
        Self { signals, monitor, lifecycle, child: None, child_status: None, stop_requested: false }
    }

    /// Does the work that comes before the child, or gives it up when asked to stop.
    pub async fn unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::pin!(work);
        let mut ticks = tokio::time::interval(TICK);
        let mut result = None;
        while !self.stop_requested && result.is_none() {
            tokio::select! {
                biased;
                () = self.next_event(TICK * 2) => {}
                done = &mut work => result = Some(done),
                // There is no process to sample yet, and verdicts expire unless they are renewed.
                _ = ticks.tick() => self.monitor.observe(&Observation::Tick(None)),
            }
        }
        self.monitor.catch_up();
        result
    }

    /// Returns the launcher's exit status once the child has ended.
    pub async fn supervise(&mut self, child: Child, is_etcd: bool) -> u8 {
        self.child = Some(child);
        let ended = loop {
            // A shell that is told to stop dies at once, and the etcd behind it needs its time.
            let awaits_group = !is_etcd
                && self.lifecycle.signalled()
                && self.child.as_ref().is_some_and(|child| !child.group_is_empty());
            if self.child_status.is_some() && !awaits_group {
                break self.child_status;
            }
            let now = self.monitor.knowledge.now();
            let stuck = self.monitor.knowledge.judge().stuck();
            match self.lifecycle.poll(now, stuck.is_some()) {
                Some(Action::Abandon) => break None,
                Some(action) => self.act(action, stuck),
                None => {}
            }
            let deadline = self.lifecycle.deadline();
            self.next_event(deadline.map_or(TICK * 4, |deadline| deadline.saturating_sub(now)))
                .await;
        };
        if let Some(child) = self.child.take() {
            child.finish().await;
        }
        // etcd's last lines may say that the member was removed.
        self.monitor.catch_up();
        self.monitor.flush();
        self.conclude(ended)
    }

    fn conclude(&self, ended: Option<ExitStatus>) -> u8 {
        let Some(ended) = ended else {
            error!(
                "etcd has not ended even after SIGKILL, so its disk may be frozen; exiting without it"
            );
            return exit::STUCK;
        };
        let removed = self.monitor.knowledge.judge().removed();
        if removed {
            let advice = "this member was removed from the cluster, and cannot start again with its \
                data; to bring it back, empty its data directory and join again";
            error!("{advice}");
            write_termination_log(advice);
        }
        let status = self.lifecycle.exit_status(ended, removed);
        info!(status, "the child has ended ({ended})");
        status
    }

    async fn next_event(&mut self, patience: Duration) {
        tokio::select! {
            biased;
            signal = self.signals.next() => self.on_signal(signal),
            () = self.monitor.step() => {}
            () = tokio::time::sleep(patience) => {}
        }
    }

    fn on_signal(&mut self, signal: Signal) {
        match signal {
            Signal::SIGCHLD => self.reap(),
            Signal::SIGTERM | Signal::SIGINT => {
                self.stop_requested = true;
                let now = self.monitor.knowledge.now();
                self.lifecycle.request_stop(now);
                // Judged before the stop is, because a stopping member is excused from some checks.
                let stuck = self.monitor.knowledge.judge().stuck();
                let action =
                    self.child.as_ref().and_then(|_| self.lifecycle.poll(now, stuck.is_some()));
                self.monitor.observe(&Observation::StopRequested);
                if let Some(action) = action {
                    self.act(action, stuck);
                }
            }
            Signal::SIGHUP => info!("ignoring SIGHUP, which would kill etcd uncleanly"),
            _ => self.send(signal),
        }
    }

    fn reap(&mut self) {
        while let Some((pid, status)) = sys::reap_one() {
            if self.child.as_ref().is_some_and(|child| child.pid == pid) {
                self.child_status = Some(status);
            }
        }
    }

    fn act(&self, action: Action, stuck: Option<String>) {
        match action {
            Action::Terminate => {
                self.send(Signal::SIGTERM);
                self.send(Signal::SIGCONT);
            }
            Action::DumpGoroutines => {
                let reason = one_line(&stuck.unwrap_or_default());
                error!(reason, "ending etcd; its goroutines follow if it can still print them");
                write_termination_log(&format!("etcd was ended as {reason}"));
                // Queued first, so that a stopped etcd wakes into the dump and not past its stall.
                self.send(Signal::SIGQUIT);
                self.send(Signal::SIGCONT);
            }
            Action::Kill | Action::Abandon => self.send(Signal::SIGKILL),
        }
    }

    fn send(&self, signal: Signal) {
        if let Some(child) = &self.child {
            child.signal(signal);
        }
    }
}

/// Kubernetes shows this file as the container's last message. Elsewhere it does not exist.
pub fn write_termination_log(message: &str) {
    let line = format!("{message}\n");
    let (done, finished) = std::sync::mpsc::channel::<()>();
    // The file lies on the node's disk, which may be the one that hangs.
    let write = move || {
        let file = std::fs::File::options().write(true).truncate(true).open("/dev/termination-log");
        let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
        drop(done);
    };
    if std::thread::Builder::new().spawn(write).is_ok() {
        let _ = finished.recv_timeout(TICK);
    }
}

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
use crate::systemd::Systemd;
use crate::text::one_line;
use crate::{exit, sys};

pub struct Supervisor {
    signals: Signals,
    monitor: Monitor,
    lifecycle: Lifecycle,
    systemd: Option<Systemd>,
    child: Option<Child>,
    child_status: Option<ExitStatus>,
    stop_signal: Option<Signal>,
    served_when_signalled: bool,
}

impl Supervisor {
    pub fn new(options: &Options, signals: Signals, monitor: Monitor) -> Self {
        let lifecycle = Lifecycle::new(options.shutdown_delay, options.on_stuck == OnStuck::Exit);
        let systemd = Systemd::from_environment(options.notify_ready);
        Self {
            signals,
            monitor,
            lifecycle,
            systemd,
            child: None,
            child_status: None,
            stop_signal: None,
            served_when_signalled: false,
        }
    }

    /// Does the work that comes before the child, or gives it up when asked to stop.
    pub async fn unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::pin!(work);
        let mut ticks = tokio::time::interval(TICK);
        let mut result = None;
        while self.stop_signal.is_none() && result.is_none() {
            tokio::select! {
                biased;
                () = self.next_event(TICK * 2) => {}
                done = &mut work => result = Some(done),
                // There is no process to sample yet, and verdicts expire unless they are renewed.
                _ = ticks.tick() => self.monitor.feed.tell(Observation::Tick(None)),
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

    /// The signal that asked for a stop, if etcd had come far enough to shut down in good order.
    /// Until it serves, it has no handler and simply dies.
    pub fn clean_stop(&self) -> Option<Signal> {
        self.stop_signal.filter(|_| self.served_when_signalled)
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
        let patience =
            self.systemd.as_ref().map_or(patience, |systemd| patience.min(systemd.period()));
        tokio::select! {
            biased;
            signal = self.signals.next() => self.on_signal(signal),
            () = self.monitor.step() => {}
            () = tokio::time::sleep(patience) => {}
        }
        if let Some(systemd) = &mut self.systemd {
            systemd.update(self.monitor.knowledge.now(), &self.monitor.knowledge.judge());
        }
    }

    fn on_signal(&mut self, signal: Signal) {
        let stuck = self.monitor.knowledge.judge().stuck();
        match signal {
            Signal::SIGCHLD => self.reap(),
            Signal::SIGTERM | Signal::SIGINT => self.request_stop(signal, stuck),
            // From systemd's watchdog. A stopped etcd would never see it.
            Signal::SIGABRT if stuck.is_some() => self.request_stop(signal, stuck),
            Signal::SIGHUP => info!("ignoring SIGHUP, which would kill etcd uncleanly"),
            _ => self.send(signal),
        }
    }

    /// `stuck` is from before the request, because a stopping member is excused from some checks.
    fn request_stop(&mut self, signal: Signal, stuck: Option<String>) {
        let now = self.monitor.knowledge.now();
        self.stop_signal.get_or_insert(signal);
        self.lifecycle.request_stop(now);
        self.monitor.observe(&Observation::StopRequested);
        if self.child.is_some()
            && let Some(action) = self.lifecycle.poll(now, stuck.is_some())
        {
            self.act(action, stuck);
        }
    }

    fn reap(&mut self) {
        while let Some((pid, status)) = sys::reap_one() {
            if self.child.as_ref().is_some_and(|child| child.pid == pid) {
                self.child_status = Some(status);
            }
        }
    }

    fn act(&mut self, action: Action, stuck: Option<String>) {
        match action {
            Action::Terminate => {
                self.served_when_signalled = self.monitor.feed.needs().serving;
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

//! The checks of `/livez`. Each has one clock, which any sign of life resets and which only time
//! that was observed advances. Here doubt means live.

mod apply;
mod clock;
mod disk;
mod process;
mod raft;
mod responsive;

use std::time::Duration;

use self::clock::Clock;
use self::disk::Disk;
use self::raft::Raft;
use self::responsive::Responsive;
use super::MAX_TICK;
use super::facts::Facts;
use super::observation::{Observation, ReadOutcome};

/// The checks of `/livez`, in the order shown.
pub const LIVENESS_CHECKS: [&str; 5] = ["process", "responsive", "raft", "apply", "disk"];

/// How long evidence of a stall must last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeouts {
    /// In general.
    pub stall: Duration,
    /// While etcd waits on its disk.
    pub disk_stall: Duration,
}

/// One tick, as the rules see it.
struct Moment<'a> {
    now: Duration,
    /// The time since the last tick; none after a gap.
    observed: Duration,
    facts: &'a Facts,
    timeouts: Timeouts,
    /// etcd is loading, defragmenting or taking a snapshot.
    bulk: bool,
}

impl Moment<'_> {
    fn on_disk(&self) -> bool {
        self.facts.workload.threads().is_some_and(|threads| !threads.disk_calls.is_empty())
    }

    /// A thread that was in a disk call at the last look has run since.
    fn disk_answered(&self) -> bool {
        let workload = &self.facts.workload;
        let before = workload.previous().and_then(|process| process.threads.as_ref());
        before.zip(workload.threads()).is_some_and(|(before, now)| {
            before.disk_calls.iter().any(|call| !now.disk_calls.contains(call))
        })
    }

    /// Time in which etcd could not run, or in which we could not see that, is not held against it.
    fn could_run(&self) -> bool {
        self.facts.workload.threads().is_some() && !self.facts.workload.starved()
    }

    /// Storage is moving data for etcd, however slowly. The device's own progress counts only in
    /// bulk work, and only for a thread that waits in the kernel: at other times it hides a held
    /// sync behind other files' writes. A device that cannot be seen gets the benefit of the doubt.
    fn storage_moving(&self) -> bool {
        let workload = &self.facts.workload;
        let in_kernel = workload
            .threads()
            .is_some_and(|threads| threads.disk_calls.iter().any(|call| call.uninterruptible));
        let device =
            self.facts.storage.device_sectors.is_none() || workload.device_moving(self.now);
        let reads_unknown = workload.latest().is_some_and(|process| process.read_bytes.is_none());
        let in_bulk = workload.copying(self.now) || (in_kernel && (device || reads_unknown));
        workload.reading() || (self.bulk && in_bulk)
    }

    /// etcd is in one long step, during which its loops and readers rightly wait.
    fn in_long_step(&self) -> bool {
        // A defragmentation waits, idle, for as long as anyone takes to download the database.
        let waits_for_reader = self.facts.gauge(|m| m.defragmenting && m.sending_snapshot);
        self.facts.workload.working_hard() || self.storage_moving() || waits_for_reader
    }
}

#[derive(Clone, Debug)]
pub(super) struct Checks {
    timeouts: Timeouts,
    last_tick: Option<Duration>,
    process: Clock,
    responsive: Responsive,
    raft: Raft,
    apply: Clock,
    disk: Disk,
}

impl Checks {
    pub fn new(timeouts: Timeouts) -> Self {
        Self {
            timeouts,
            last_tick: None,
            process: Clock::default(),
            responsive: Responsive::default(),
            raft: Raft::default(),
            apply: Clock::default(),
            disk: Disk::default(),
        }
    }

    /// Looks for signs of life in an observation that `before` does not hold yet.
    pub fn notice(&mut self, now: Duration, before: &Facts, observation: &Observation) {
        match observation {
            // A linearizable read that succeeds proves every loop at once.
            Observation::Read(_, ReadOutcome::Answered { linearizable: true, .. }) => {
                *self = Self { last_tick: self.last_tick, ..Self::new(self.timeouts) };
            }
            Observation::Metrics(page) => {
                self.responsive = Responsive::default();
                if let Some((last, at)) = before.metrics.as_ref().zip(before.metrics_at) {
                    self.raft.compare(last, page, now.saturating_sub(at));
                    apply::compare(&mut self.apply, last, page);
                }
            }
            Observation::MetricsMissing
            | Observation::Unobservable
            | Observation::Read(_, ReadOutcome::Answered { .. }) => {
                self.responsive = Responsive::default();
            }
            Observation::MetricsSilent => self.responsive.silent_at = Some(now),
            _ => {}
        }
    }

    pub fn tick(&mut self, now: Duration, facts: &Facts, bulk: bool, stopping: bool) {
        let elapsed = self.last_tick.replace(now).map(|last| now.saturating_sub(last));
        let observed = elapsed.filter(|elapsed| *elapsed <= MAX_TICK).unwrap_or_default();
        let moment = Moment { now, observed, facts, timeouts: self.timeouts, bulk };
        process::tick(&mut self.process, &moment);
        self.disk.tick(&moment);
        // One step of a loop can be many calls: a database commit alone is two syncs.
        if moment.disk_answered() {
            for clock in [&mut self.responsive.clock, &mut self.raft.clock, &mut self.apply] {
                clock.forgive_disk();
            }
        }
        if stopping {
            // etcd closes its listeners and ends its loops first.
            (self.responsive, self.raft, self.apply) = Default::default();
        } else {
            self.responsive.tick(&moment);
            self.raft.tick(&moment);
            apply::tick(&mut self.apply, &moment);
        }
    }

    /// A loop has been without progress for longer than sampling alone explains.
    pub fn suspect(&self) -> bool {
        self.longest_in_a_loop() >= Duration::from_millis(1500)
    }

    pub fn at_rest(&self) -> bool {
        (self.longest_in_a_loop() + self.process.total() + self.responsive.clock.total()).is_zero()
    }

    fn longest_in_a_loop(&self) -> Duration {
        self.raft.clock.total().max(self.apply.total()).max(self.disk.longest())
    }

    pub fn failures(&self) -> [Option<String>; LIVENESS_CHECKS.len()] {
        [
            self.process.failure(),
            self.responsive.clock.failure(),
            self.raft.clock.failure(),
            self.apply.failure(),
            self.disk.failure(),
        ]
    }
}

//! Whether etcd is working, starved or idle, from its last few `/proc` samples.

use std::collections::VecDeque;
use std::time::Duration;

use super::MAX_TICK;
use super::facts::within;
use super::observation::{Process, Storage, Threads};

/// Four ticks span 1.5 s.
const WINDOW_SAMPLES: usize = 4;
/// Stuck members, answering our own requests, use at most 9% of a core.
const WORKING_CPU_MS_PER_SECOND: f64 = 150.0;
const WORKING_BYTES_PER_SECOND: f64 = 1e6;
const STARVED_WAIT_MS_PER_SECOND: f64 = 1000.0;
/// Long enough for the next tick to see each sample of the data directory.
const STORAGE_WINDOW: Duration = Duration::from_millis(750);

#[derive(Clone, Debug, Default)]
pub(super) struct Workload {
    window: VecDeque<(Duration, Process)>,
    device_moved_at: Option<Duration>,
    copy_grew_at: Option<Duration>,
}

impl Workload {
    pub fn add(&mut self, now: Duration, process: Option<Process>) {
        let last = self.window.back().map(|(at, _)| *at);
        if process.is_none() || !within(last, MAX_TICK, now) {
            self.window.clear();
        }
        if self.window.len() == WINDOW_SAMPLES {
            self.window.pop_front();
        }
        self.window.extend(process.map(|process| (now, process)));
    }

    pub fn note_storage(&mut self, now: Duration, last: &Storage, next: &Storage) {
        if last.device_sectors.is_some() && last.device_sectors != next.device_sectors {
            self.device_moved_at = Some(now);
        }
        if last.copied_bytes != next.copied_bytes {
            self.copy_grew_at = Some(now);
        }
    }

    pub fn latest(&self) -> Option<&Process> {
        self.window.back().map(|(_, process)| process)
    }

    /// The sample before the latest, unless a gap lies between them.
    pub fn previous(&self) -> Option<&Process> {
        self.window.iter().rev().nth(1).map(|(_, process)| process)
    }

    pub fn threads(&self) -> Option<&Threads> {
        self.latest()?.threads.as_ref()
    }

    /// One sample could fall between the opening of the database and its locking.
    pub fn waits_for_lock(&self) -> bool {
        [self.latest(), self.previous()].iter().all(|sample| sample.is_some_and(|p| p.lacks_lock))
    }

    /// The counter's growth a second across the window; 0 when it is not known.
    fn rate(&self, counter: impl Fn(&Process) -> Option<u64>) -> f64 {
        let mut known = self.window.iter().filter_map(|(at, p)| Some((*at, counter(p)?)));
        match (known.next(), known.next_back()) {
            (Some((from, first)), Some((to, last))) if to > from => {
                last.saturating_sub(first) as f64 / (to - from).as_secs_f64()
            }
            _ => 0.0,
        }
    }

    pub fn working_hard(&self) -> bool {
        self.rate(|p| Some(p.cpu_ms)) > WORKING_CPU_MS_PER_SECOND
            || self.rate(|p| p.read_bytes) + self.rate(|p| p.write_bytes) > WORKING_BYTES_PER_SECOND
    }

    /// Any read from storage counts: a slow disk can hold a page-faulting etcd to a trickle.
    pub fn reading(&self) -> bool {
        self.rate(|p| p.read_bytes) > 0.0
    }

    /// etcd is kept from running. One busy thread under a CPU quota waits less than a second a
    /// second, but is runnable whenever we look.
    pub fn starved(&self) -> bool {
        let threads = || self.window.iter().filter_map(|(_, process)| process.threads.as_ref());
        self.rate(|p| p.threads.as_ref()?.wait_ms) > STARVED_WAIT_MS_PER_SECOND
            || threads().any(|threads| threads.stopped)
            || (threads().count() > 1 && threads().all(|threads| threads.runnable))
    }

    pub fn device_moving(&self, now: Duration) -> bool {
        within(self.device_moved_at, STORAGE_WINDOW, now)
    }

    pub fn copying(&self, now: Duration) -> bool {
        within(self.copy_grew_at, STORAGE_WINDOW, now)
    }
}

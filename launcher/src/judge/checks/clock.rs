//! A stall clock: how long a check has seen evidence of a stall, and no sign of life.

use std::time::Duration;

use super::Timeouts;

#[derive(Clone, Debug, Default)]
pub(super) struct Clock {
    total: Duration,
    /// Kept apart, so that a long sync is not charged to the short time-out once it has ended.
    off_disk: Duration,
    failure: Option<String>,
}

impl Clock {
    pub fn reset(&mut self) {
        *self = Self::default();
    }

    pub fn advance(&mut self, observed: Duration, on_disk: bool) {
        self.total += observed;
        if !on_disk {
            self.off_disk += observed;
        }
    }

    /// Takes back the time that was spent waiting for a disk which has since answered.
    pub fn forgive_disk(&mut self) {
        if self.total != self.off_disk {
            (self.total, self.failure) = (self.off_disk, None);
        }
    }

    /// Fails the check, until the next reset, if the stall has lasted long enough.
    pub fn fail_if_over(&mut self, timeouts: Timeouts, evidence: impl FnOnce() -> String) {
        let over = self.off_disk >= timeouts.stall
            || self.total >= timeouts.disk_stall.max(timeouts.stall);
        if over {
            self.failure = Some(format!("{} for {}s", evidence(), self.total.as_secs()));
        }
    }

    pub fn total(&self) -> Duration {
        self.total
    }

    pub fn failure(&self) -> Option<String> {
        self.failure.clone()
    }
}

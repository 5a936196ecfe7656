//! The settings of a periodic check.

use std::fmt;
use std::time::Duration;

/// How often a [periodic check](crate::Group::periodic_check) runs, and how many results in a row
/// change its verdict. No field may be zero.
///
/// ```
/// let schedule = healthz::Schedule { failure_threshold: 1, ..Default::default() };
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// The pause between the end of one attempt and the start of the next. Default: 10 s.
    pub interval: Duration,
    /// The time after which an attempt is cancelled and counts as failed. Default: 1 s.
    pub timeout: Duration,
    /// Failed attempts in a row that fail a passing check. Default: 3.
    pub failure_threshold: u32,
    /// Good attempts in a row that pass a failing check, or a new one. Default: 1.
    pub success_threshold: u32,
}

impl Default for Schedule {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(10),
            timeout: Duration::from_secs(1),
            failure_threshold: 3,
            success_threshold: 1,
        }
    }
}

impl Schedule {
    pub(super) fn validate(&self) -> Result<(), InvalidSchedule> {
        let fields = [
            ("interval", self.interval.is_zero()),
            ("timeout", self.timeout.is_zero()),
            ("failure_threshold", self.failure_threshold == 0),
            ("success_threshold", self.success_threshold == 0),
        ];
        match fields.into_iter().find(|&(_, is_zero)| is_zero) {
            Some((field, _)) => Err(InvalidSchedule { field }),
            None => Ok(()),
        }
    }

    /// How long a pass lasts if results stop coming: as long as the attempts that would fail the
    /// check can take, and one more, so that a late timer fails nothing.
    pub(super) fn lifetime_of_a_pass(&self) -> Duration {
        let attempts = self.failure_threshold.saturating_add(1);
        self.interval.saturating_add(self.timeout).saturating_mul(attempts)
    }
}

/// A [`Schedule`] has a field that is zero. The message names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidSchedule {
    field: &'static str,
}

impl fmt::Display for InvalidSchedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} of a periodic check must be more than zero", self.field)
    }
}

impl std::error::Error for InvalidSchedule {}

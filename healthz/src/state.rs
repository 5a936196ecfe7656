//! What a check knows, and its verdict at a given time. Nothing here reads a clock.

use std::fmt;
use std::time::{Duration, Instant};

use crate::one_line;

const UNREPORTED: &str = "not reported yet";
pub(crate) const STOPPED: &str = "stopped";

#[derive(Debug)]
pub(crate) enum State {
    Unreported,
    Passing,
    Failing(String),
    /// Failing for good, because nothing reports any more.
    Stopped,
    /// Passing for `ttl` after `since`.
    Fresh {
        since: Instant,
        ttl: Duration,
    },
    /// Passing, because no work is expected.
    Idle,
    /// Passing for `timeout` after `since`, when work last began or advanced.
    Working {
        since: Instant,
        timeout: Duration,
    },
}

/// Why a check fails. It borrows, so that a verdict costs no allocation.
#[derive(Debug)]
pub(crate) enum Failure<'a> {
    Reported(&'a str),
    Expired(Duration),
    Stalled(Duration),
}

impl State {
    pub(crate) fn failure(&self, now: Instant) -> Option<Failure<'_>> {
        // Subtracting, unlike adding, cannot overflow on a limit such as `Duration::MAX`.
        let outlived = |since, limit| now.saturating_duration_since(since) > limit;
        match *self {
            Self::Passing | Self::Idle => None,
            Self::Unreported => Some(Failure::Reported(UNREPORTED)),
            Self::Stopped => Some(Failure::Reported(STOPPED)),
            Self::Failing(ref reason) => Some(Failure::Reported(reason)),
            Self::Fresh { since, ttl } => outlived(since, ttl).then_some(Failure::Expired(ttl)),
            Self::Working { since, timeout } => {
                outlived(since, timeout).then_some(Failure::Stalled(timeout))
            }
        }
    }

    /// The last moment at which this passes, if time alone can end that.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        match *self {
            Self::Fresh { since, ttl: limit } | Self::Working { since, timeout: limit } => {
                since.checked_add(limit)
            }
            _ => None,
        }
    }

    /// Whether a watcher that waits for the deadline of `old` must be told of this state. A later
    /// deadline is no news: the watcher finds it when its timer fires.
    pub(crate) fn is_news_after(&self, old: &Self) -> bool {
        match (old.reported_failure(), self.reported_failure()) {
            (None, None) => {
                self.deadline().is_some_and(|new| old.deadline().is_none_or(|old| new < old))
            }
            (old, new) => old != new,
        }
    }

    fn reported_failure(&self) -> Option<&str> {
        match self {
            Self::Unreported => Some(UNREPORTED),
            Self::Stopped => Some(STOPPED),
            Self::Failing(reason) => Some(reason),
            Self::Passing | Self::Fresh { .. } | Self::Idle | Self::Working { .. } => None,
        }
    }
}

impl fmt::Display for Failure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reported(reason) => f.write_str(&one_line(reason)),
            Self::Expired(ttl) => write!(f, "not refreshed within {ttl:?}"),
            Self::Stalled(timeout) => write!(f, "no progress within {timeout:?}"),
        }
    }
}

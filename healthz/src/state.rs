//! What a check knows, and its verdict at a given time. Nothing here reads a clock.

use std::borrow::Cow;
use std::fmt;
use std::time::{Duration, Instant};

#[derive(Debug)]
pub(crate) enum State {
    Unreported,
    Passing,
    Failing(String),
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
            Self::Unreported => Some(Failure::Reported("not reported yet")),
            Self::Failing(ref reason) => Some(Failure::Reported(reason)),
            Self::Fresh { since, ttl } => outlived(since, ttl).then_some(Failure::Expired(ttl)),
            Self::Working { since, timeout } => {
                outlived(since, timeout).then_some(Failure::Stalled(timeout))
            }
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

/// Escapes whatever could start a new line or drive a terminal.
fn one_line(text: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line.into()
}

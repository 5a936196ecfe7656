//! The handles through which an owner pushes the state of its check.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::clock;
use crate::entry::Entry;
use crate::state::State;

/// The handle of a check that its owner passes or fails.
///
/// Clones refer to the same check. Dropping them all leaves the check as last reported; to notice
/// an owner that has died, use [`Group::expiring_check`](crate::Group::expiring_check).
#[derive(Clone, Debug)]
#[must_use = "a check fails until it is told to pass"]
pub struct Check {
    entry: Arc<Entry>,
    ttl: Option<Duration>,
}

impl Check {
    pub(crate) fn new(entry: Arc<Entry>, ttl: Option<Duration>) -> Self {
        Self { entry, ttl }
    }

    /// The name that the check was registered with.
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    /// Passes until told otherwise or, for an expiring check, for one more time to live.
    pub fn pass(&self) {
        self.pass_since(clock::now);
    }

    /// Passes on evidence gathered at `observed`, from which an expiring check counts its time.
    pub fn pass_at(&self, observed: Instant) {
        self.pass_since(|| observed);
    }

    /// Fails until told otherwise. Whoever can reach the endpoint can read `reason`.
    pub fn fail(&self, reason: impl Into<String>) {
        self.entry.set(State::Failing(reason.into()));
    }

    /// Passes on `Ok`, and fails on `Err` with the error as the reason.
    ///
    /// ```
    /// let health = healthz::Health::new();
    /// health.readyz().check("config").report(&"80a".parse::<u16>());
    /// let failure = health.readyz().statuses().remove(0).failure;
    /// assert_eq!(failure.unwrap(), "invalid digit found in string");
    /// ```
    pub fn report<T, E: std::fmt::Display>(&self, result: &Result<T, E>) {
        match result {
            Ok(_) => self.pass(),
            Err(error) => self.fail(error.to_string()),
        }
    }

    /// Only an expiring check pays for reading the clock.
    fn pass_since(&self, observed: impl FnOnce() -> Instant) {
        self.entry.set(match self.ttl {
            Some(ttl) => State::Fresh { since: observed(), ttl },
            None => State::Passing,
        });
    }
}

/// The handle of a check that fails only when work is expected and its counter stands still.
///
/// Work is expected from registration on. Clones refer to the same check, and dropping them all
/// changes nothing: a worker that dies while busy fails the check after the timeout.
///
/// ```
/// # use std::time::Duration;
/// # let (sender, jobs) = std::sync::mpsc::channel::<fn()>();
/// # sender.send(|| ()).unwrap();
/// # drop(sender);
/// let health = healthz::Health::new();
/// let progress = health.livez().progress_check("worker", Duration::from_secs(30));
/// loop {
///     progress.idle(); // Waiting for a job is healthy, however long it takes.
///     let Ok(job) = jobs.recv() else { break };
///     progress.busy();
///     job();
///     progress.advance();
/// }
/// assert!(health.livez().is_passing());
/// ```
#[derive(Clone, Debug)]
#[must_use = "a progress check fails unless it is advanced or idle"]
pub struct Progress {
    entry: Arc<Entry>,
    timeout: Duration,
    last_count: Arc<Mutex<Option<u64>>>,
}

impl Progress {
    pub(crate) fn new(entry: Arc<Entry>, timeout: Duration) -> Self {
        Self { entry, timeout, last_count: Arc::default() }
    }

    /// The name that the check was registered with.
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    /// Some work was done and more is expected: the timeout starts again.
    pub fn advance(&self) {
        self.advance_at(clock::now());
    }

    /// Reports a counter kept elsewhere. Any change, a reset too, is an [`advance`](Self::advance).
    pub fn observe(&self, count: u64) {
        self.observe_at(count, clock::now());
    }

    /// No work is expected: the check passes until it is [`busy`](Self::busy) or advances.
    pub fn idle(&self) {
        self.entry.set(State::Idle);
    }

    /// Work is expected. This starts the timeout if the check was idle, and never restarts it.
    pub fn busy(&self) {
        self.busy_at(clock::now());
    }

    fn advance_at(&self, now: Instant) {
        self.entry.set(State::Working { since: now, timeout: self.timeout });
    }

    fn observe_at(&self, count: u64, now: Instant) {
        let mut last_count = self.last_count.lock().unwrap_or_else(PoisonError::into_inner);
        if last_count.replace(count) != Some(count) {
            self.advance_at(now);
        }
    }

    fn busy_at(&self, now: Instant) {
        let working = State::Working { since: now, timeout: self.timeout };
        self.entry.set_if(|state| matches!(state, State::Idle), working);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Health;

    const LIMIT: Duration = Duration::from_secs(10);

    fn clock() -> impl Fn(u64) -> Instant {
        let start = Instant::now();
        move |seconds| start + Duration::from_secs(seconds)
    }

    fn failure(entry: &Entry, now: Instant) -> Option<String> {
        entry.state().failure(now).map(|failure| failure.to_string())
    }

    #[test]
    fn a_plain_pass_lasts() {
        let (check, at) = (Health::new().livez().check("a"), clock());
        assert_eq!(failure(&check.entry, at(0)).unwrap(), "not reported yet");
        check.pass();
        assert_eq!(failure(&check.entry, at(1_000_000)), None);
    }

    #[test]
    fn a_pass_expires_unless_refreshed_and_a_failure_keeps_its_reason() {
        let (check, at) = (Health::new().livez().expiring_check("a", LIMIT), clock());
        check.pass_at(at(1));
        assert_eq!(failure(&check.entry, at(0)), None);
        assert_eq!(failure(&check.entry, at(11)), None);
        assert_eq!(failure(&check.entry, at(12)).unwrap(), "not refreshed within 10s");
        check.pass_at(at(12));
        assert_eq!(failure(&check.entry, at(22)), None);
        check.fail("down");
        assert_eq!(failure(&check.entry, at(99)).unwrap(), "down");
    }

    #[test]
    fn the_longest_time_to_live_does_not_overflow() {
        let check = Health::new().livez().expiring_check("a", Duration::MAX);
        check.pass();
        assert_eq!(failure(&check.entry, clock()(1_000_000)), None);
    }

    #[test]
    fn progress_fails_only_while_the_counter_stands_still() {
        let (progress, at) = (Health::new().livez().progress_check("a", LIMIT), clock());
        assert_eq!(failure(&progress.entry, at(0)), None);
        assert_eq!(failure(&progress.entry, at(11)).unwrap(), "no progress within 10s");
        progress.observe_at(7, at(11));
        progress.observe_at(7, at(20));
        assert_eq!(failure(&progress.entry, at(21)), None);
        assert!(failure(&progress.entry, at(22)).is_some());
        progress.observe_at(0, at(22));
        assert_eq!(failure(&progress.entry, at(32)), None);
    }

    #[test]
    fn idle_time_is_not_counted_and_being_busy_is_not_progress() {
        let (progress, at) = (Health::new().livez().progress_check("a", LIMIT), clock());
        progress.idle();
        assert_eq!(failure(&progress.entry, at(100)), None);
        progress.busy_at(at(100));
        progress.busy_at(at(109));
        assert_eq!(failure(&progress.entry, at(110)), None);
        assert!(failure(&progress.entry, at(111)).is_some());
    }
}

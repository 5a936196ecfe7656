//! The two groups of checks.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::check::{Check, Progress};
use crate::clock;
use crate::entry::Entry;
use crate::listing::Format;
use crate::state::State;

/// A service's liveness and readiness checks. Clones are cheap and share them.
///
/// Serve it with `Server`, mount it as a hyper or tower service, or call
/// [`respond`](Self::respond) from a handler of your own.
#[derive(Clone, Debug, Default)]
pub struct Health {
    groups: Arc<Groups>,
    /// Data and not a flag, so that a binary that offers only text links no other form.
    pub(crate) format: Option<&'static Format>,
}

#[derive(Debug, Default)]
struct Groups {
    livez: Group,
    readyz: Group,
}

impl Health {
    /// A registry with no checks, which is both live and ready.
    pub fn new() -> Self {
        Self::default()
    }

    /// The checks behind `/livez` and `/healthz`. A failure asks for a restart.
    pub fn livez(&self) -> &Group {
        &self.groups.livez
    }

    /// The checks behind `/readyz`. A failure asks for no traffic.
    pub fn readyz(&self) -> &Group {
        &self.groups.readyz
    }
}

/// The checks of one endpoint, in the order of their registration. It passes when they all do.
///
/// # Panics
///
/// Registering panics if the name is [not valid](is_valid_name) or is already in this group: two
/// owners of one name would hide each other's failures. To register a name again, first
/// [`remove`](Self::remove) it.
#[derive(Debug, Default)]
pub struct Group {
    entries: Arc<Entries>,
    watchers: Arc<Notify>,
}

#[derive(Debug, Default)]
struct Entries(RwLock<Vec<Arc<Entry>>>);

/// Nobody can ask about these checks any more, so their tasks have no purpose.
impl Drop for Entries {
    fn drop(&mut self) {
        let entries = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        entries.iter().filter(|entry| entry.has_task()).for_each(|entry| entry.stop());
    }
}

/// The verdict of one check at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckStatus {
    /// The name that the check was registered with.
    pub name: String,
    /// Why it fails, on one line, or `None` if it passes.
    pub failure: Option<String>,
}

/// Whether `name` can name a check: an ASCII letter or digit, then any of those, `_`, `-` and `.`.
///
/// ```
/// assert!(healthz::is_valid_name("linearizable_read"));
/// assert!(!healthz::is_valid_name("disk/wal"));
/// ```
pub fn is_valid_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.'))
}

impl Group {
    /// Registers a check that fails with "not reported yet" until it is first told.
    #[track_caller]
    pub fn check(&self, name: impl Into<String>) -> Check {
        Check::new(self.register(name.into(), State::Unreported), None)
    }

    /// Registers a [`check`](Self::check) whose pass turns into a failure after `ttl`, unless it
    /// is passed again.
    #[track_caller]
    pub fn expiring_check(&self, name: impl Into<String>, ttl: Duration) -> Check {
        Check::new(self.register(name.into(), State::Unreported), Some(ttl))
    }

    /// Registers a check that fails once expected work has not advanced for `timeout`.
    #[track_caller]
    pub fn progress_check(&self, name: impl Into<String>, timeout: Duration) -> Progress {
        let state = State::Working { since: clock::now(), timeout };
        Progress::new(self.register(name.into(), state), timeout)
    }

    /// Removes a check, and says whether there was one. Its handles have no effect from then on,
    /// and a periodic check makes no more attempts.
    pub fn remove(&self, name: &str) -> bool {
        let removed = self.write().extract_if(.., |entry| entry.name == name).next();
        let Some(entry) = removed else { return false };
        entry.stop();
        self.watchers.notify_waiters();
        true
    }

    /// Whether every check passes now.
    pub fn is_passing(&self) -> bool {
        self.passes(clock::now(), |_| true)
    }

    /// Every check's verdict now, for a log, a status page or metrics.
    pub fn statuses(&self) -> Vec<CheckStatus> {
        self.statuses_at(clock::now())
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.read().iter().any(|entry| entry.name == name)
    }

    /// Whether every check whose name `counts` passes. Allocates nothing.
    pub(crate) fn passes(&self, now: Instant, counts: impl Fn(&str) -> bool) -> bool {
        !self.read().iter().any(|entry| counts(&entry.name) && entry.state().failure(now).is_some())
    }

    pub(crate) fn statuses_at(&self, now: Instant) -> Vec<CheckStatus> {
        self.read().iter().map(|entry| entry.status(now)).collect()
    }

    /// Another owner of the same checks.
    pub(crate) fn share(&self) -> Self {
        Self { entries: Arc::clone(&self.entries), watchers: Arc::clone(&self.watchers) }
    }

    pub(crate) fn watchers(&self) -> &Notify {
        &self.watchers
    }

    #[track_caller]
    pub(crate) fn register(&self, name: String, state: State) -> Arc<Entry> {
        assert!(
            is_valid_name(&name),
            "invalid check name {name:?}: use an ASCII letter or digit, then those, '_', '-' or '.'"
        );
        let mut entries = self.write();
        assert!(entries.iter().all(|e| e.name != name), "check {name:?} is already registered");
        let entry = Arc::new(Entry::new(name, state, Arc::clone(&self.watchers)));
        entries.push(Arc::clone(&entry));
        drop(entries);
        self.watchers.notify_waiters();
        entry
    }

    // A refused registration poisons the lock but leaves the list whole.
    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Vec<Arc<Entry>>> {
        self.entries.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Vec<Arc<Entry>>> {
        self.entries.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

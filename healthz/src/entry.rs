//! One named check, shared by its group and its handles. Every write goes through here, so that
//! watchers miss none that matters.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::task::AbortHandle;

use crate::CheckStatus;
use crate::state::State;

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) name: String,
    state: Mutex<State>,
    /// A watcher saw this state run out of time, so it has no timer left that would show it a
    /// renewal. Used only under the lock of `state`.
    seen_lapsed: AtomicBool,
    watchers: Arc<Notify>,
    /// The task of a periodic check.
    task: OnceLock<AbortHandle>,
}

impl Entry {
    pub(crate) fn new(name: String, state: State, watchers: Arc<Notify>) -> Self {
        let (state, seen_lapsed) = (Mutex::new(state), AtomicBool::new(false));
        Self { name, state, seen_lapsed, watchers, task: OnceLock::new() }
    }

    /// For reading. To write, use [`set`](Self::set).
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn set(&self, new: State) {
        self.set_if(|_| true, new);
    }

    pub(crate) fn set_if(&self, applies: impl FnOnce(&State) -> bool, new: State) {
        let mut state = self.state();
        if matches!(*state, State::Stopped) || !applies(&state) {
            return;
        }
        let is_news = self.seen_lapsed.load(Relaxed) || new.is_news_after(&state);
        *state = new;
        if is_news {
            self.seen_lapsed.store(false, Relaxed);
            drop(state);
            self.watchers.notify_waiters();
        }
    }

    pub(crate) fn attach(&self, task: AbortHandle) {
        let _ = self.task.set(task);
    }

    pub(crate) fn has_task(&self) -> bool {
        self.task.get().is_some()
    }

    /// Ends the check's task, if it has one, and ignores every later write.
    pub(crate) fn stop(&self) {
        self.set(State::Stopped);
        if let Some(task) = self.task.get() {
            task.abort();
        }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        matches!(*self.state(), State::Stopped)
    }

    pub(crate) fn status(&self, now: Instant) -> CheckStatus {
        self.status_of(&self.state(), now)
    }

    /// The verdict, and the time after which a watcher must look again without being told.
    pub(crate) fn watch(&self, now: Instant) -> (CheckStatus, Option<Duration>) {
        let state = self.state();
        let status = self.status_of(&state, now);
        let deadline = state.deadline();
        if deadline.is_some() && status.failure.is_some() {
            self.seen_lapsed.store(true, Relaxed);
            return (status, None);
        }
        // A check still passes at its deadline.
        let just_after = |deadline: Instant| deadline.duration_since(now) + Duration::from_nanos(1);
        (status, deadline.map(just_after))
    }

    fn status_of(&self, state: &State, now: Instant) -> CheckStatus {
        let failure = state.failure(now).map(|failure| failure.to_string());
        CheckStatus { name: self.name.clone(), failure }
    }
}

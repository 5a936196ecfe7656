//! Holds the markers of etcd's log until they are taken. Equal ones merge, so a flood of them needs
//! no room, pushes nothing out, and never makes the relay wait.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::log::Scanner;
use crate::judge::observation::{Hint, Observation};

#[derive(Clone, Debug, Default)]
pub struct Markers(Arc<(Mutex<State>, Notify)>);

#[derive(Debug, Default)]
struct State {
    waiting: Vec<Observation>,
    said_removed: bool,
}

impl Markers {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads along on one stream.
    pub fn inspector(&self) -> impl FnMut(&[u8]) + Send + use<> {
        let (markers, mut scanner) = (self.clone(), Scanner::default());
        move |piece| scanner.scan(piece).into_iter().for_each(|marker| markers.put(marker))
    }

    fn put(&self, marker: Observation) {
        let mut state = self.state();
        match marker {
            Observation::Hint(Hint::Starting) => state.said_removed = false,
            Observation::Hint(Hint::Removed) => state.said_removed = true,
            _ => {}
        }
        let is_roster = |seen: &Observation| matches!(seen, Observation::Roster(_));
        state.waiting.retain(|old| *old != marker && !(is_roster(old) && is_roster(&marker)));
        state.waiting.push(marker);
        self.0.1.notify_one();
    }

    /// Safe to cancel.
    pub(super) async fn take(&self) -> Vec<Observation> {
        self.0.1.notified().await;
        std::mem::take(&mut self.state().waiting)
    }

    /// Whether the latest etcd has logged that it was removed.
    pub fn said_removed(&self) -> bool {
        self.state().said_removed
    }
}

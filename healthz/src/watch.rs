//! Waiting for a group to change. No task runs for this: a waiting watcher sleeps until a write
//! that matters or the group's earliest deadline, and then looks for itself.

use std::time::{Duration, Instant};

use tokio::time::timeout;

use crate::{CheckStatus, Group, clock};

/// Follows the verdicts of one [`Group`], and keeps that group's checks alive.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let health = healthz::Health::new();
/// let cache = health.readyz().check("cache");
/// let mut watcher = health.readyz().watch();
///
/// tokio::spawn(async move { cache.pass() });
/// while !watcher.is_passing() {
///     watcher.changed().await;
/// }
/// # }
/// ```
#[derive(Debug)]
#[must_use = "a watcher does nothing until it is awaited"]
pub struct Watcher {
    group: Group,
    seen: Vec<CheckStatus>,
}

impl Group {
    /// Starts to follow this group, from its verdicts now.
    pub fn watch(&self) -> Watcher {
        Watcher { group: self.share(), seen: self.statuses() }
    }
}

impl Watcher {
    /// The verdicts as of the last [`changed`](Self::changed), or of [`Group::watch`] before that.
    pub fn statuses(&self) -> &[CheckStatus] {
        &self.seen
    }

    /// Whether all of [`statuses`](Self::statuses) pass.
    pub fn is_passing(&self) -> bool {
        self.seen.iter().all(|check| check.failure.is_none())
    }

    /// Waits until the group differs from [`statuses`](Self::statuses), and gives the new ones.
    ///
    /// A verdict or its reason may have changed, also by time alone, or a check was added or
    /// removed. A repeated report is no change, nor is one undone before the watcher looks.
    /// Cancelling the future loses nothing.
    ///
    /// # Panics
    ///
    /// If a check can run out of time, and this is not in a tokio runtime with time enabled.
    pub async fn changed(&mut self) -> &[CheckStatus] {
        loop {
            // Made before the look, so that it catches a write just after it.
            let written = self.group.watchers().notified();
            let (statuses, patience) = look(&self.group, clock::now());
            if statuses != self.seen {
                self.seen = statuses;
                return &self.seen;
            }
            match patience {
                Some(patience) => timeout(patience, written).await.unwrap_or_default(),
                None => written.await,
            }
        }
    }
}

/// The verdicts, and how long it is until time alone changes one.
fn look(group: &Group, now: Instant) -> (Vec<CheckStatus>, Option<Duration>) {
    let (statuses, waits): (_, Vec<_>) = group.read().iter().map(|entry| entry.watch(now)).unzip();
    (statuses, waits.into_iter().flatten().min())
}

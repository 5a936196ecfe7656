//! etcd's listening sockets, and the descriptors that it needs to accept on them.

use std::time::Duration;

use crate::judge::observation::{Descriptors, Queue, Sockets};

/// etcd keeps this many descriptors from its clients.
const RESERVED: u64 = 150;
/// Files come and go between two looks.
const MARGIN: u64 = 8;

#[derive(Clone, Debug, Default)]
pub struct Ports {
    pub latest: Sockets,
    /// When etcd last closed one.
    pub closed_at: Option<Duration>,
    /// The one whose connections have waited longest with none accepted, and since when.
    standing: Option<(Queue, Duration)>,
}

impl Ports {
    pub fn learn(&mut self, now: Duration, next: &Sockets) {
        let stands = |queue: &&Queue| {
            self.latest.queues.iter().any(|last| {
                (last.address, last.accepted) == (queue.address, queue.accepted)
                    && queue.waiting >= last.waiting
            })
        };
        let standing: Vec<_> = next.queues.iter().filter(stands).collect();
        let goes_on = self.standing.and_then(|(known, since)| {
            Some((**standing.iter().find(|queue| queue.address == known.address)?, since))
        });
        self.standing = goes_on.or(standing.first().map(|&&queue| (queue, now)));
        self.latest = next.clone();
    }

    pub fn standing(&self) -> Option<(Queue, Duration)> {
        self.standing
    }

    /// Whether etcd lacks the descriptors to accept a client, or anyone at all.
    pub fn is_full(&self, for_clients: bool) -> Option<bool> {
        let Descriptors { open, limit, first_limit } = self.latest.descriptors?;
        // etcd sets the number of its clients once, from the limit that it starts with.
        let room =
            if for_clients { limit.min(first_limit).saturating_sub(RESERVED) } else { limit };
        Some(open.saturating_add(MARGIN) >= room)
    }
}

//! `raft`: the member hears raft traffic, or is the only voter and has work, yet does not commit,
//! sync, send or fail to send. A member that hears nobody is live.

use std::time::Duration;

use super::{Clock, Moment, Timeouts};
use crate::judge::observation::{Metrics, Peer};

/// Each of a peer's two streams sends a link heartbeat at most this often, with raft dead or alive.
const LINK_HEARTBEAT_INTERVAL: Duration = Duration::from_millis(1500);

#[derive(Clone, Debug, Default)]
pub(super) struct Raft {
    pub clock: Clock,
    /// Pages since the last sign of life that showed new messages from peers.
    unanswered: u32,
}

impl Raft {
    pub fn compare(&mut self, last: &Metrics, page: &Metrics, apart: Duration) {
        let heartbeat = page.version.as_deref().and_then(link_heartbeat_bytes);
        let unknown = Peer::default();
        let mut peers =
            page.peers.iter().map(|(id, p)| (last.peers.get(id).unwrap_or(&unknown), p));
        let spoke = peers.clone().any(|(before, peer)| {
            peer.send_failures != before.send_failures
                || is_raft_traffic(peer.sent.saturating_sub(before.sent), heartbeat, apart)
        });
        if spoke || page.committed != last.committed || page.wal_syncs != last.wal_syncs {
            *self = Self::default();
        } else if peers.any(|(before, peer)| peer.received > before.received) {
            self.unanswered += 1;
        }
    }

    pub fn tick(&mut self, moment: &Moment<'_>) {
        let facts = moment.facts;
        let Some(page) = facts.fresh_metrics(moment.now) else { return };
        let alone = facts.only_voter();
        let has_work = alone && (facts.read_timed_out || page.proposals_pending > 0);
        // The raft loop waits for the apply loop, and for the locks that bulk work holds. An only
        // voter's work may be a read, which any long step holds up.
        let may_wait = page.backlog() > 0 || moment.bulk || alone;
        if !(has_work || facts.hears_peers(moment.now)) || (may_wait && moment.in_long_step()) {
            *self = Self::default();
        } else if page.backlog() == 0 && moment.could_run() {
            self.clock.advance(moment.observed, moment.on_disk());
            // One page can hold a message whose answer was counted on the page before.
            if has_work || self.unanswered > 1 {
                let stall = moment.timeouts.stall.max(facts.election_timeout() * 3);
                self.clock.fail_if_over(Timeouts { stall, ..moment.timeouts }, || {
                    let cause = if has_work { "has work" } else { "hears its peers" };
                    format!("raft {cause}, and has not committed, synced or sent anything")
                });
            }
        }
    }
}

fn link_heartbeat_bytes(version: &str) -> Option<u64> {
    match version.split('.').take(2).collect::<Vec<_>>()[..] {
        ["3", "4" | "5"] => Some(30),
        ["3", "6"] => Some(20),
        ["3", "7"] => Some(2),
        _ => None,
    }
}

/// Whether link heartbeats cannot explain these bytes. Where their size is unknown, any byte counts.
fn is_raft_traffic(bytes: u64, heartbeat: Option<u64>, apart: Duration) -> bool {
    let Some(heartbeat) = heartbeat else { return bytes > 0 };
    let rounds = 1 + apart.as_millis() / LINK_HEARTBEAT_INTERVAL.as_millis();
    !bytes.is_multiple_of(heartbeat) || u128::from(bytes) > 2 * u128::from(heartbeat) * rounds
}

//! The latest of everything observed about one etcd process, and what follows directly from it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::observation::{
    Alarm, Hint, Member, Metrics, Observation, ReadKind, ReadOutcome, Role, Roster, Storage,
};
use super::workload::Workload;

/// Reads are a second apart, so an older one means that the next is overdue.
const PROOF_LIFETIME: Duration = Duration::from_millis(1250);
/// While anything is in doubt, pages are half a second apart.
const PAGE_LIFETIME: Duration = Duration::from_millis(2500);
/// A page may have been gathered this long before it arrives.
const PAGE_DELAY: Duration = Duration::from_secs(1);
const DEFAULT_ELECTION_TIMEOUT: Duration = Duration::from_secs(1);

/// Whether `moment` lies at most `age` before `now`.
pub(super) fn within(moment: Option<Duration>, age: Duration, now: Duration) -> bool {
    moment.is_some_and(|moment| now.saturating_sub(moment) <= age)
}

#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    pub member: Option<Member>,
    pub workload: Workload,
    pub storage: Storage,

    pub metrics: Option<Metrics>,
    pub metrics_at: Option<Duration>,
    /// When raft traffic from a peer last arrived.
    pub heard_at: Option<Duration>,
    /// Who sent it. A learner hears only the leader.
    pub heard_from: Option<u64>,
    /// Proposals have failed since the last commit.
    pub failing_proposals: bool,

    /// When a linearizable read last succeeded. Forgotten when one fails.
    pub proven_at: Option<Duration>,
    pub local_read_at: Option<Duration>,
    pub read_timed_out: bool,
    /// This etcd has no `/readyz`.
    pub legacy: bool,
    pub alarms: BTreeSet<Alarm>,

    pub roster: Option<Roster>,
    /// The role by etcd's own word, once the roster has proved unavailable.
    pub role_without_roster: Option<Option<Role>>,
    /// etcd's log reaches us at level info, so changes announce themselves.
    pub log_heard: bool,
    pub raft_started: bool,
    pub closing: bool,
    removed_at: Option<Duration>,
    /// The launcher has no way to ask for the metrics.
    unobservable: bool,
    /// When a read last got as far as etcd.
    read_at: Option<Duration>,
    /// The outcome of the comparison with the cluster of `--join`, once there is one.
    pub compared: Option<Option<String>>,
    /// When etcd said or logged that it serves, for which it had to commit an entry.
    ready_at: Option<Duration>,
    sent_ready: bool,
    logged_serving: bool,
}

impl Facts {
    pub fn learn(&mut self, now: Duration, observation: &Observation) {
        match observation {
            Observation::Configured(member) => self.member = Some(member.clone()),
            Observation::Tick(process) => self.workload.add(now, process.clone()),
            Observation::Storage(storage) => {
                self.workload.note_storage(now, &self.storage, storage);
                self.storage = storage.clone();
            }
            Observation::Metrics(metrics) => self.learn_metrics(now, metrics),
            Observation::Read(kind, outcome) => self.learn_read(now, *kind, *outcome),
            Observation::Roster(roster) => self.learn_roster(roster),
            Observation::RosterMissing(role) => self.role_without_roster = Some(*role),
            Observation::Alarms(alarms) => self.alarms = alarms.iter().copied().collect(),
            Observation::Ready => (self.sent_ready, self.ready_at) = (true, Some(now)),
            Observation::Hint(Hint::RaftStarted) => self.raft_started = true,
            Observation::Hint(Hint::Serving) => {
                (self.logged_serving, self.ready_at) = (true, Some(now))
            }
            Observation::Hint(Hint::MembersChanged) => self.log_heard = true,
            Observation::Hint(Hint::Removed) => self.removed_at = Some(now),
            Observation::Closing => self.closing = true,
            // Its gauges would otherwise stand for ever.
            Observation::Unobservable => {
                (self.unobservable, self.metrics, self.metrics_at) = (true, None, None);
            }
            Observation::Compared(outcome) => self.compared = Some(outcome.clone()),
            _ => {}
        }
    }

    fn learn_metrics(&mut self, now: Duration, page: &Metrics) {
        if let Some(last) = &self.metrics {
            let received = |metrics: &Metrics, id| metrics.peers.get(id).map_or(0, |p| p.received);
            if let Some(id) = page.peers.keys().find(|id| received(page, id) > received(last, id)) {
                (self.heard_at, self.heard_from) = (Some(now), Some(*id));
            }
            self.failing_proposals = page.proposals_failed > last.proposals_failed
                || (self.failing_proposals && page.committed == last.committed);
        }
        self.metrics = Some(page.clone());
        self.metrics_at = Some(now);
        (self.raft_started, self.unobservable) = (true, false);
    }

    fn learn_read(&mut self, now: Duration, kind: ReadKind, outcome: ReadOutcome) {
        if kind != ReadKind::RaftWrite && outcome != ReadOutcome::Unsupported {
            self.read_at = Some(now);
        }
        if kind != ReadKind::Serializable {
            let passed = matches!(outcome, ReadOutcome::Answered { linearizable: true, .. });
            self.proven_at = passed.then_some(now);
            self.read_timed_out = outcome == ReadOutcome::TimedOut;
            self.failing_proposals &= !passed;
        }
        match outcome {
            ReadOutcome::Answered { serializable, intact, .. } if kind != ReadKind::RaftWrite => {
                self.local_read_at = serializable.then_some(now);
                if intact {
                    self.alarms.remove(&Alarm::Corrupt);
                } else {
                    self.alarms.insert(Alarm::Corrupt);
                }
            }
            ReadOutcome::Unsupported => self.legacy = true,
            _ => {}
        }
    }

    fn learn_roster(&mut self, roster: &Roster) {
        // Only raft's own log line names the local member.
        self.log_heard |= roster.local.is_some();
        let outranked = roster.provisional && self.roster_logged();
        if !roster.voters.is_empty() && !outranked {
            let local = roster.local.or(self.roster.as_ref().and_then(|known| known.local));
            self.roster = Some(Roster { local, ..roster.clone() });
            self.role_without_roster = None;
        }
    }

    /// What is told only once, and no more. The rest counts as impossible to observe until it is.
    pub fn lasting(&self) -> Self {
        Self {
            member: self.member.clone(),
            compared: self.compared.clone(),
            closing: self.closing,
            sent_ready: self.serving(),
            unobservable: true,
            role_without_roster: Some(None),
            ..Self::default()
        }
    }

    /// The log counts only for an etcd that has no other way to say so.
    pub fn serving(&self) -> bool {
        let notifies = self.member.as_ref().is_some_and(|member| member.notifies);
        self.sent_ready || (self.logged_serving && !notifies)
    }

    pub fn loaded(&self) -> bool {
        self.raft_started || self.serving()
    }

    /// A removed member says that it serves, and exits within a second.
    pub fn seems_removed(&self, now: Duration) -> bool {
        within(self.removed_at, Duration::from_secs(2), now)
    }

    pub fn is_unobserved(&self, now: Duration) -> bool {
        self.unobservable && !within(self.read_at, Duration::from_secs(5), now)
    }

    /// Work in which a single call on the disk may rightly take minutes.
    pub fn in_bulk_work(&self) -> bool {
        !self.serving()
            || self.gauge(|m| m.defragmenting || m.receiving_snapshot || m.applying_snapshot)
    }

    /// The members come from a log that no client can write to.
    pub fn roster_logged(&self) -> bool {
        self.roster.as_ref().is_some_and(|roster| roster.local.is_some())
    }

    /// A linearizable read has just shown that every loop turns.
    pub fn proven(&self, now: Duration) -> bool {
        within(self.proven_at, PROOF_LIFETIME, now)
    }

    /// The metrics page, if it is recent enough to judge by.
    pub fn fresh_metrics(&self, now: Duration) -> Option<&Metrics> {
        self.metrics.as_ref().filter(|_| within(self.metrics_at, PAGE_LIFETIME, now))
    }

    pub fn gauge(&self, gauge: impl Fn(&Metrics) -> bool) -> bool {
        self.metrics.as_ref().is_some_and(gauge)
    }

    pub fn election_timeout(&self) -> Duration {
        let configured = self.member.as_ref().map(|member| member.election_timeout_ms);
        configured.map_or(DEFAULT_ELECTION_TIMEOUT, Duration::from_millis)
    }

    /// A peer without a leader campaigns within two election time-outs.
    pub fn hears_peers(&self, now: Duration) -> bool {
        within(self.heard_at, self.election_timeout() * 2 + Duration::from_secs(1), now)
    }

    /// Whether a leader is known, by the newest of a read, READY and the metrics.
    pub fn has_leader(&self) -> Option<bool> {
        let led_at = self.proven_at.max(self.ready_at);
        if self.metrics_at.is_some_and(|arrived| within(led_at, PAGE_DELAY, arrived)) {
            return Some(true);
        }
        self.metrics.as_ref().map(|metrics| metrics.has_leader)
    }

    pub fn id(&self) -> Option<u64> {
        let logged = self.roster.as_ref().and_then(|roster| roster.local);
        logged.or(self.metrics.as_ref().and_then(|metrics| metrics.id))
    }

    pub fn role(&self) -> Option<Role> {
        let listed = self.roster.as_ref().zip(self.id()).and_then(|(roster, id)| {
            if roster.learners.contains(&id) {
                return Some(Role::Learner);
            }
            (roster.voters.contains(&id) && !roster.provisional).then_some(Role::Voter)
        });
        let by_gauge = self.gauge(|metrics| metrics.is_learner).then_some(Role::Learner);
        listed.or(self.role_without_roster.flatten()).or(by_gauge)
    }

    /// This member needs nobody to commit.
    pub fn only_voter(&self) -> bool {
        match &self.roster {
            Some(roster) => self.id().is_some_and(|id| roster.voters == [id]),
            None => self.gauge(|metrics| metrics.is_leader && metrics.peers.is_empty()),
        }
    }

    /// How many voters there are, and how many of them are this member or connected to it.
    pub fn voters(&self) -> Option<(usize, usize)> {
        let (roster, metrics) = self.roster.as_ref().zip(self.metrics.as_ref())?;
        let reachable = roster.voters.iter().filter(|&&voter| {
            Some(voter) == self.id() || metrics.peers.get(&voter).is_some_and(|p| p.connected)
        });
        Some((roster.voters.len(), reachable.count()))
    }

    /// Whether the cluster has a quorum, as this member sees it.
    pub fn has_quorum(&self, now: Duration) -> Option<bool> {
        if self.proven(now) {
            return Some(true);
        }
        // A learner never campaigns, so it remembers its leader for ever.
        let abandoned = self.role() == Some(Role::Learner)
            && (self.voters().is_some_and(|(voters, reachable)| reachable <= voters / 2)
                || (self.heard_at.is_some() && !self.hears_peers(now)));
        self.has_leader().map(|has_leader| has_leader && !abandoned)
    }
}

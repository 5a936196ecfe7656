//! What the observers should look at next. A healthy member costs one small request a second.

use std::time::Duration;

use super::observation::{ReadKind, Role};
use super::{Judge, Phase};

const IN_DOUBT: Duration = Duration::from_millis(500);
const WITHOUT_READYZ: Duration = Duration::from_secs(1);
const WITHOUT_LOG: Duration = Duration::from_secs(5);
const WITH_LOG: Duration = Duration::from_secs(60);

/// The judge's orders to the observers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// etcd has finished loading.
    pub loaded: bool,
    /// etcd serves.
    pub serving: bool,
    /// It has a quorum as well.
    pub quorum: bool,
    /// Its log is seen, and names the members.
    pub log_heard: bool,
    /// Sample each thread, not only the process.
    pub threads: bool,
    /// Watch the data directory and its device.
    pub storage: bool,
    /// The member is a learner.
    pub learner: bool,
    /// It may be promoted at this moment.
    pub promotable: Option<Candidate>,
    /// The read to make each second.
    pub read: Option<ReadKind>,
    /// When to read the metrics page.
    pub metrics: Cadence,
    /// When to list the members.
    pub roster: Cadence,
    /// When to ask for the alarms.
    pub alarms: Cadence,
}

/// A learner that has applied all that the cluster has committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// Its ID.
    pub id: u64,
    /// The leader's.
    pub leader: Option<u64>,
}

/// How often to look at something.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cadence {
    /// The time between looks; none for only when prompted.
    pub every: Option<Duration>,
    /// Each change of this number asks for a look at once.
    pub prompts: u64,
}

impl Judge {
    /// What the observers should look at now.
    pub fn needs(&self) -> Needs {
        let facts = &self.facts;
        let serving = facts.serving();
        let healthy = facts.proven(self.now) && self.phase() == Phase::Serving;
        let routine = if facts.log_heard { WITH_LOG } else { WITHOUT_LOG };
        let metrics = if healthy && facts.metrics.is_some() && !facts.legacy {
            routine
        } else if facts.legacy && self.phase() == Phase::Serving && !self.suspects_a_stall() {
            WITHOUT_READYZ
        } else {
            IN_DOUBT
        };
        let settled = facts.role() == Some(Role::Voter) || facts.log_heard;
        let roster = if settled { routine } else { Duration::from_secs(1) };
        // Without /readyz, asking costs a raft entry.
        let alarms = match (facts.legacy, facts.log_heard) {
            _ if !serving => None,
            (true, true) => None,
            (true, false) => Some(WITH_LOG),
            (false, _) => Some(routine),
        };
        let started = u64::from(serving);
        Needs {
            loaded: self.loaded(),
            serving,
            quorum: serving && facts.has_quorum(self.now) == Some(true),
            log_heard: facts.log_heard,
            threads: !facts.proven(self.now),
            storage: self.in_bulk_work(),
            learner: facts.role() == Some(Role::Learner),
            promotable: self.candidate(),
            read: self.next_read(),
            metrics: Cadence { every: Some(metrics), prompts: self.changes + started },
            roster: Cadence { every: Some(roster), prompts: started },
            alarms: Cadence { every: alarms, prompts: self.alarm_changes + started },
        }
    }

    /// A linearizable read on a learner ends only once it has applied the leader's commit index.
    fn candidate(&self) -> Option<Candidate> {
        let facts = &self.facts;
        let caught_up = self.phase() == Phase::Learner && facts.proven(self.now);
        Some(Candidate { id: facts.id().filter(|_| caught_up)?, leader: facts.heard_from })
    }

    /// etcd logs every read that fails, so none is made that is bound to.
    fn next_read(&self) -> Option<ReadKind> {
        let facts = &self.facts;
        let blocked = facts.gauge(|m| m.defragmenting || m.applying_snapshot);
        if !facts.serving() || blocked || self.phase() == Phase::Stopping {
            return None;
        }
        let may_pass = facts.has_quorum(self.now) != Some(false);
        if facts.legacy {
            let in_doubt = self.suspects_a_stall()
                || facts.read_timed_out
                || (facts.only_voter() && facts.failing_proposals);
            let needs_proof = self.promotion_wanted && self.phase() == Phase::Learner;
            return (may_pass && (in_doubt || needs_proof)).then_some(ReadKind::RaftWrite);
        }
        Some(if may_pass { ReadKind::Linearizable } else { ReadKind::Serializable })
    }
}

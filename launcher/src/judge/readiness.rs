//! The checks of `/readyz`. Here doubt means unready: each passes only on recent evidence.

use std::time::Duration;

use super::facts::within;
use super::observation::{Alarm, Role};
use super::{Judge, Phase, Verdict, phase};

/// The checks of `/readyz`, in the order shown.
pub const READINESS_CHECKS: [&str; 7] = [
    "serving",
    "serializable_read",
    "linearizable_read",
    "non_learner",
    "data_corruption",
    "defragmentation",
    "shutdown",
];

/// Verdicts are renewed at each tick, so evidence is at most 4 s old when it is served.
const EVIDENCE_LIFETIME: Duration = Duration::from_millis(3500);

type Outcome = Result<(), String>;

fn require(holds: bool, otherwise: &str) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

impl Judge {
    /// The verdict of each check of `/readyz`.
    pub fn readiness(&self) -> [Verdict; READINESS_CHECKS.len()] {
        let facts = &self.facts;
        let outcomes = [
            self.serving(),
            self.serializable_read(),
            self.linearizable_read(),
            self.non_learner(),
            require(!facts.alarms.contains(&Alarm::Corrupt), "the CORRUPT alarm is raised"),
            require(!facts.gauge(|m| m.defragmenting), "the database is being defragmented"),
            require(self.phase() != Phase::Stopping, "the member is stopping"),
        ];
        Verdict::name_each(READINESS_CHECKS, outcomes.map(Result::err))
    }

    fn serving(&self) -> Outcome {
        match self.stuck() {
            Some(reason) => Err(reason),
            None if self.facts.serving() => Ok(()),
            None => Err(format!("{}: {}", self.phase(), self.reason)),
        }
    }

    fn recent(&self, evidence: Option<Duration>) -> Outcome {
        require(self.facts.serving(), "etcd is not serving yet")?;
        let observed = self.facts.metrics.is_some() || self.facts.local_read_at.is_some();
        require(observed, "etcd has not been reached; see the warnings in /status")?;
        require(within(evidence, EVIDENCE_LIFETIME, self.now), "no read has finished lately")
    }

    fn serializable_read(&self) -> Outcome {
        if !self.facts.legacy {
            return self.recent(self.facts.local_read_at);
        }
        self.recent(self.facts.metrics_at)?;
        require(!self.facts.gauge(|m| m.applying_snapshot), "a snapshot is being applied")
    }

    fn linearizable_read(&self) -> Outcome {
        let facts = &self.facts;
        if facts.has_quorum(self.now) == Some(false) {
            return Err(phase::no_leader(facts));
        }
        if !facts.legacy {
            return self.recent(facts.proven_at);
        }
        // Without /readyz a read costs a raft entry, so a leader and no suspicion stand in for it.
        self.recent(facts.metrics_at)?;
        require(!self.suspects_a_stall(), "etcd is not making progress")
    }

    fn non_learner(&self) -> Outcome {
        match self.facts.role() {
            Some(role) => require(role == Role::Voter, "this member is a learner"),
            // A role that nothing can tell must not keep a voter out of service for ever.
            None => require(self.facts.role_without_roster.is_some(), "the role is not known yet"),
        }
    }
}

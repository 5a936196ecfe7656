//! What the observers should look at next. A healthy member costs one small request a second.

use std::time::Duration;

use super::checks::Check::{Apply, Defragmentation, Raft, Responsive, Shutdown};
use super::facts::within;
use super::observation::{ReadKind, Role};
use super::run::Run;
use super::{Judge, Phase, Stop};

const AT_ONCE: Duration = Duration::from_millis(200);
const IN_DOUBT: Duration = Duration::from_millis(500);
const WITHOUT_READYZ: Duration = Duration::from_secs(1);
const WITHOUT_LOG: Duration = Duration::from_secs(5);
const WITH_LOG: Duration = Duration::from_secs(60);

/// The judge's orders to the observers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// Sample each thread, not only the process.
    pub threads: bool,
    /// Look often whether all threads are asleep.
    pub idleness: bool,
    /// Look for a download that moves.
    pub transfers: bool,
    /// Watch the data directory and its device.
    pub storage: bool,
    /// See whether the database is locked.
    pub lock: bool,
    /// The read to make each second.
    pub read: Option<ReadKind>,
    /// When to read the metrics page.
    pub metrics: Cadence,
    /// When to list the members.
    pub roster: Cadence,
    /// When to ask for the alarms.
    pub alarms: Cadence,
    /// When to look at the listening sockets.
    pub listeners: Cadence,
}

/// How often to look at something.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cadence {
    /// The time between looks; none for only when prompted.
    pub every: Option<Duration>,
    /// Each rise of this number asks for a look at once.
    pub prompts: u64,
}

impl Judge {
    /// What the observers should look at now.
    pub fn needs(&self) -> Needs {
        let Run { facts, prompts, checks, .. } = &self.run;
        let serving = facts.serving();
        let healthy = facts.contact.proven(self.now) && self.phase() == Phase::Serving;
        let loop_waits = checks.any_waits(&[Responsive, Raft, Apply, Defragmentation]);
        let routine = if facts.log_heard { WITH_LOG } else { WITHOUT_LOG };
        let metrics = if healthy && facts.metrics().is_some() && !facts.contact.legacy {
            routine
        } else if facts.contact.legacy
            && self.phase() == Phase::Serving
            && !loop_waits
            && !facts.gauge(|m| m.backlog() > 0)
        {
            WITHOUT_READYZ
        } else {
            IN_DOUBT
        };
        // The log announces a change just before etcd makes it.
        let lately = |announced| within(announced, Duration::from_secs(2), self.now);
        let settled =
            facts.role() == Some(Role::Voter) || (facts.log_heard && facts.role().is_some());
        let roster = match settled {
            _ if !facts.loaded() || facts.cluster.is_logged() => None,
            _ if lately(prompts.members_at) => Some(AT_ONCE),
            true => Some(routine),
            false => Some(Duration::from_secs(1)),
        };
        let listeners = match facts.ports.latest.queues[..] {
            _ if lately(prompts.stop_at) => AT_ONCE,
            [] => Duration::from_secs(1),
            _ => IN_DOUBT,
        };
        let may_download = facts.gauge(|m| m.downloads > 0) || facts.contact.is_silent(self.now);
        // Without /readyz, asking costs a raft entry.
        let alarms = match (facts.contact.legacy, facts.log_heard) {
            _ if !serving => None,
            (true, true) => None,
            (true, false) => Some(WITH_LOG),
            (false, _) => Some(routine),
        };
        let started = u64::from(serving);
        Needs {
            threads: !facts.contact.proven(self.now) || self.phase() == Phase::Stopping,
            idleness: loop_waits || checks.any_waits(&[Shutdown]),
            transfers: loop_waits && may_download,
            storage: facts.in_bulk_work(),
            lock: !facts.loaded(),
            read: self.next_read(),
            metrics: Cadence { every: Some(metrics), prompts: prompts.changes + started },
            roster: Cadence { every: roster, prompts: roster.map_or(0, |_| started) },
            alarms: Cadence { every: alarms, prompts: prompts.alarms + started },
            listeners: Cadence { every: serving.then_some(listeners), prompts: 0 },
        }
    }

    /// etcd logs every read that fails, so none is made that is bound to.
    fn next_read(&self) -> Option<ReadKind> {
        let facts = &self.run.facts;
        let blocked = facts.gauge(|m| m.defragmenting || m.applying_snapshot);
        let stopping = self.stop == Stop::Signalled || facts.ports.closed_at.is_some();
        if !facts.serving() || blocked || stopping {
            return None;
        }
        let may_pass = facts.has_quorum(self.now) != Some(false);
        if facts.contact.legacy {
            let in_doubt = self.run.checks.suspect()
                || facts.contact.read_timed_out
                || (facts.only_voter() && facts.raft.failing_proposals);
            let needs_proof = self.promotion_wanted && self.phase() == Phase::Learner;
            return (may_pass && (in_doubt || needs_proof)).then_some(ReadKind::RaftWrite);
        }
        Some(if may_pass { ReadKind::Linearizable } else { ReadKind::Serializable })
    }
}

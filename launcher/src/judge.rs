//! Turns observations into verdicts. It has no I/O and no clock: the same observations at the same
//! times always give the same verdicts.
//!
//! Feed it through [`Judge::observe`]. Every other method answers as of the latest observation.

mod checks;
mod facts;
mod needs;
pub mod observation;
mod phase;
mod readiness;
pub mod status;
mod workload;

use std::collections::BTreeMap;
use std::time::Duration;

use self::checks::Checks;
pub use self::checks::{LIVENESS_CHECKS, Timeouts};
use self::facts::Facts;
pub use self::needs::{Cadence, Candidate, Needs};
use self::observation::{Hint, Observation, Role};
pub use self::phase::Phase;
use self::phase::Timeline;
pub use self::readiness::READINESS_CHECKS;
use self::status::{Cluster, Condition, Etcd, MemberStatus, Status};

/// How often the process is sampled.
pub const TICK: Duration = Duration::from_millis(500);
/// Ticks further apart than this enclose a gap, in which nothing was observed.
const MAX_TICK: Duration = Duration::from_millis(1500);

/// One check's result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// The check's public name.
    pub check: &'static str,
    /// Why it fails, if it does.
    pub failure: Option<String>,
}

impl Verdict {
    fn name_each<const N: usize>(
        names: [&'static str; N],
        mut failures: [Option<String>; N],
    ) -> [Self; N] {
        std::array::from_fn(|i| Self { check: names[i], failure: failures[i].take() })
    }

    /// The names of the checks that fail.
    pub fn failed(verdicts: &[Self]) -> Vec<&'static str> {
        verdicts.iter().filter(|v| v.failure.is_some()).map(|v| v.check).collect()
    }
}

/// All that is known of the member, and what follows from it.
#[derive(Clone, Debug)]
pub struct Judge {
    now: Duration,
    facts: Facts,
    checks: Checks,
    timeline: Timeline,
    reason: String,
    warnings: BTreeMap<String, String>,
    stop_requested: bool,
    /// Seen as a learner, and not only in a replay of its own history.
    was_learner: bool,
    promotion_wanted: bool,
    promotions: u64,
    changes: u64,
    alarm_changes: u64,
}

impl Judge {
    /// A judge that has seen nothing, and so finds the member live and unready.
    pub fn new(timeouts: Timeouts) -> Self {
        Self {
            now: Duration::ZERO,
            facts: Facts::default(),
            checks: Checks::new(timeouts),
            timeline: Timeline::default(),
            reason: "waiting for etcd to start".to_owned(),
            warnings: BTreeMap::new(),
            stop_requested: false,
            was_learner: false,
            promotion_wanted: false,
            promotions: 0,
            changes: 0,
            alarm_changes: 0,
        }
    }

    /// Takes one observation, made `at` this long after the launcher started.
    pub fn observe(&mut self, at: Duration, observation: &Observation) {
        self.now = self.now.max(at);
        self.checks.notice(self.now, &self.facts, observation);
        self.facts.learn(self.now, observation);
        match observation {
            Observation::Preparing { phase, reason } => self.enter(*phase, reason.clone()),
            Observation::Warning { topic, text: Some(text) } => {
                self.warnings.insert(topic.clone(), text.clone());
            }
            Observation::Warning { topic, text: None } => drop(self.warnings.remove(topic)),
            Observation::PromotionWanted => self.promotion_wanted = true,
            Observation::StopRequested => self.stop_requested = true,
            Observation::Hint(Hint::AlarmChanged) => self.alarm_changes += 1,
            Observation::Hint(Hint::Changed) => self.changes += 1,
            Observation::Tick(_) => {
                let (bulk, stopping) = (self.in_bulk_work(), self.phase() == Phase::Stopping);
                self.checks.tick(self.now, &self.facts, bulk, stopping);
            }
            _ => {}
        }
        self.track_promotion();
        if self.stop_requested {
            self.enter(Phase::Stopping, "a stop was requested".to_owned());
        } else if self.facts.pid.is_some() {
            let (phase, reason) = phase::of(&self.facts, self.now);
            self.enter(phase, reason);
        }
    }

    fn enter(&mut self, phase: Phase, reason: String) {
        self.timeline.enter(phase, self.now);
        self.reason = reason;
    }

    fn track_promotion(&mut self) {
        let current = self.facts.serving() || self.facts.member.as_ref().is_some_and(|m| m.fresh);
        match self.facts.role() {
            Some(Role::Learner) => self.was_learner |= current,
            Some(Role::Voter) if self.was_learner => {
                self.was_learner = false;
                self.promotions += 1;
                self.timeline.mark_promotion();
            }
            _ => {}
        }
    }

    /// Work in which a single call on the disk may rightly take minutes.
    fn in_bulk_work(&self) -> bool {
        !self.facts.serving()
            || self.facts.gauge(|m| m.defragmenting || m.receiving_snapshot || m.applying_snapshot)
    }

    fn suspects_a_stall(&self) -> bool {
        self.checks.suspect()
    }

    /// The verdict of each check of `/livez`.
    pub fn liveness(&self) -> [Verdict; LIVENESS_CHECKS.len()] {
        Verdict::name_each(LIVENESS_CHECKS, self.checks.failures())
    }

    /// Why the member is stuck, if it is.
    pub fn stuck(&self) -> Option<String> {
        let failed = |v: Verdict| Some(format!("{}: {}", v.check, v.failure?));
        let reasons: Vec<_> = self.liveness().into_iter().filter_map(failed).collect();
        (!reasons.is_empty()).then(|| format!("stuck: {}", reasons.join("; ")))
    }

    /// Whether the member has had a phase. Until then it counts as loading.
    pub fn has_begun(&self) -> bool {
        self.timeline.has_begun()
    }

    /// What the member is doing.
    pub fn phase(&self) -> Phase {
        self.timeline.current(self.now).0
    }

    /// Why it is in that phase; or why it is stuck.
    pub fn reason(&self) -> String {
        self.stuck().unwrap_or_else(|| self.reason.clone())
    }

    /// Whether etcd has finished loading, with or without a quorum.
    pub fn loaded(&self) -> bool {
        self.facts.raft_started || self.facts.serving()
    }

    /// Whether no check has any evidence of a stall.
    pub fn at_rest(&self) -> bool {
        self.checks.at_rest()
    }

    /// The current warning on a topic.
    pub fn warning(&self, topic: &str) -> Option<&str> {
        self.warnings.get(topic).map(String::as_str)
    }

    /// Whether etcd's log says that the member was removed from the cluster.
    pub fn removed(&self) -> bool {
        self.facts.removed
    }

    /// How often the member was seen to change from learner to voter.
    pub fn promotions(&self) -> u64 {
        self.promotions
    }

    /// The time spent in a phase, up to `now`.
    pub fn time_in(&self, phase: Phase, now: Duration) -> Duration {
        self.timeline.total(phase, now)
    }

    /// The body of `/status`, with durations counted up to `now`.
    pub fn status(&self, now: Duration) -> Status {
        let facts = &self.facts;
        let (phase, phase_time) = self.timeline.current(now);
        let (voters, reachable) = facts.voters().unzip();
        let stuck = self.stuck().is_some();
        // A stuck member's gauges are frozen, and say nothing of the present.
        let condition = match facts.has_quorum(self.now).filter(|_| !stuck) {
            Some(false) => Some(Condition::NoQuorum),
            Some(true) if reachable < voters => Some(Condition::Degraded),
            Some(true) => voters.map(|_| Condition::Ready),
            None => None,
        };
        Status {
            phase,
            phase_seconds: phase_time.as_millis() as f64 / 1000.0,
            reason: self.reason(),
            live: !stuck,
            ready: Verdict::failed(&self.readiness()).is_empty(),
            etcd: Etcd {
                pid: facts.pid,
                version: facts.metrics.as_ref().and_then(|metrics| metrics.version.clone()),
            },
            member: MemberStatus {
                name: facts.member.as_ref().map(|member| member.name.clone()),
                role: facts.role(),
                leader: facts.metrics.as_ref().filter(|_| !stuck).map(|metrics| metrics.is_leader),
            },
            cluster: Cluster { condition, voters, reachable },
            progress: phase::progress(facts, phase),
            alarms: facts.alarms.iter().copied().collect(),
            warnings: self.warnings.values().cloned().collect(),
            timeline: self.timeline.spans(now),
        }
    }
}

//! Feeds the judge, and publishes what it finds: to the health checks, the log, the observers and
//! the supervisor. The clock that times observations is read here and nowhere else.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use healthz::{Check, Health};
use tokio::sync::{mpsc, watch};
use tracing::{error, info, warn};

use crate::judge::observation::Observation;
use crate::judge::{Judge, LIVENESS_CHECKS, Needs, Phase, READINESS_CHECKS, Timeouts, Verdict};
use crate::observe::Feed;
use crate::record::Recorder;
use crate::text::one_line;

/// Far above the few observations a second; a replayed log can name many members at once.
const QUEUE: usize = 4096;
/// Readiness must not outlive observers that have stopped, or a pause of the launcher.
const READINESS_LIFETIME: Duration = Duration::from_secs(2);

/// The judge, for those who only read it.
#[derive(Clone, Debug)]
pub struct Knowledge {
    judge: Arc<Mutex<Judge>>,
    started: Instant,
}

impl Knowledge {
    pub fn judge(&self) -> MutexGuard<'_, Judge> {
        self.judge.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The time since the start, in whole milliseconds as in a recording.
    pub fn now(&self) -> Duration {
        Duration::from_millis(self.started.elapsed().as_millis() as u64)
    }
}

pub struct Monitor {
    pub knowledge: Knowledge,
    pub feed: Feed,
    pub health: Health,
    observations: mpsc::Receiver<Observation>,
    needs: watch::Sender<Needs>,
    recorder: Option<Recorder>,
    liveness: [Check; LIVENESS_CHECKS.len()],
    readiness: [Check; READINESS_CHECKS.len()],
    logged: Logged,
}

/// What the log has been told, so that each change is logged once.
#[derive(Default)]
struct Logged {
    phase: Option<Phase>,
    obstacle: Option<String>,
    stuck_on: Vec<&'static str>,
    ready: bool,
    promotions: u64,
}

impl Monitor {
    pub fn new(timeouts: Timeouts, recorder: Option<Recorder>) -> Self {
        let judge = Judge::new(timeouts);
        let health = Health::new();
        let (sender, observations) = mpsc::channel(QUEUE);
        let (needs, watched_needs) = watch::channel(judge.needs());
        let monitor = Self {
            liveness: LIVENESS_CHECKS.map(|name| health.livez().check(name)),
            readiness: READINESS_CHECKS
                .map(|n| health.readyz().expiring_check(n, READINESS_LIFETIME)),
            knowledge: Knowledge { judge: Arc::new(Mutex::new(judge)), started: Instant::now() },
            feed: Feed { observations: sender, needs: watched_needs },
            logged: Logged::default(),
            health,
            observations,
            needs,
            recorder,
        };
        monitor.publish(&monitor.knowledge.judge());
        monitor
    }

    /// Waits for the next observation and takes it. Safe to cancel.
    pub async fn step(&mut self) {
        let observation = self.observations.recv().await.expect("the monitor holds a sender");
        self.observe(&observation);
    }

    /// Takes the observations that are queued.
    pub fn catch_up(&mut self) {
        while let Ok(observation) = self.observations.try_recv() {
            self.observe(&observation);
        }
    }

    pub fn observe(&mut self, observation: &Observation) {
        let knowledge = self.knowledge.clone();
        let (mut judge, now) = (knowledge.judge(), knowledge.now());
        // The panic hook logs a bug in the judge. It must not end etcd.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            if let Observation::Warning { topic, text } = observation {
                match text {
                    _ if judge.warning(topic) == text.as_deref() => return,
                    Some(text) => warn!("{}", one_line(text)),
                    None => {}
                }
            }
            if let Some(recorder) = &mut self.recorder {
                recorder.add(now, observation, &judge);
            }
            judge.observe(now, observation);
            self.publish(&judge);
            self.log_changes(&judge, now.as_millis() as u64);
        }));
    }

    pub fn flush(&self) {
        if let Some(recorder) = &self.recorder {
            recorder.flush();
        }
    }

    fn publish(&self, judge: &Judge) {
        let verdicts = judge.liveness().into_iter().chain(judge.readiness());
        for (check, verdict) in self.liveness.iter().chain(&self.readiness).zip(verdicts) {
            match verdict.failure {
                Some(reason) => check.fail(reason),
                None => check.pass(),
            }
        }
        let needs = judge.needs();
        self.needs.send_if_modified(|known| std::mem::replace(known, needs) != needs);
    }

    /// kubelet drops the body of a failed probe, so the log is where its reason is found.
    /// `at_ms` is the time that `replay` shows.
    fn log_changes(&mut self, judge: &Judge, at_ms: u64) {
        if !judge.has_begun() {
            return;
        }
        let logged = &mut self.logged;
        let (phase, reason) = (judge.phase(), || one_line(&judge.reason()));
        if judge.promotions() > std::mem::replace(&mut logged.promotions, judge.promotions()) {
            info!(at_ms, "promoted to voter");
        }
        // Before etcd runs, the reason is all that tells what stands in the way.
        let obstacle = matches!(phase, Phase::Initializing | Phase::Joining).then(reason);
        if logged.phase.replace(phase) != Some(phase) {
            info!(%phase, reason = reason(), at_ms, "phase changed");
        } else if obstacle.is_some() && obstacle != logged.obstacle {
            info!(%phase, reason = reason(), at_ms, "still waiting");
        }
        logged.obstacle = obstacle;
        let stuck_on = Verdict::failed(&judge.liveness());
        if stuck_on != logged.stuck_on {
            match &stuck_on[..] {
                [] => info!(at_ms, "live again"),
                checks => error!(checks = checks.join(","), reason = reason(), at_ms, "not live"),
            }
            logged.stuck_on = stuck_on;
        }
        let failure = judge.readiness().into_iter().find_map(|v| Some((v.check, v.failure?)));
        if std::mem::replace(&mut logged.ready, failure.is_none()) != logged.ready {
            match failure {
                None => info!(at_ms, "ready"),
                Some((check, reason)) => {
                    warn!(check, reason = one_line(&reason), at_ms, "not ready")
                }
            }
        }
    }
}

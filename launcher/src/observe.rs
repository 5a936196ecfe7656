//! The observers. They do the I/O and decide nothing: each looks at what the judge needs, and tells
//! it what was seen. One that fails or panics leaves a warning, and etcd runs on.

pub mod log;
pub mod metrics;
pub(crate) mod notify;
pub(crate) mod plan;
mod process;
pub mod procfs;
mod reads;
pub(crate) mod roster;
mod scrape;
mod sockets;
mod storage;

use std::time::Duration;

use nix::unistd::Pid;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use self::notify::NotifySocket;
use self::plan::{Listener, Plan};
use self::procfs::Proc;
use crate::judge::observation::{Member, Observation};
use crate::judge::{Cadence, Needs, Phase, TICK};

/// An observer's line to the judge.
#[derive(Clone, Debug)]
pub(crate) struct Feed {
    pub observations: mpsc::Sender<Observation>,
    pub needs: watch::Receiver<Needs>,
}

impl Feed {
    /// Never waits: with the queue full, the judge is too far behind for this to be of use.
    pub fn tell(&self, observation: Observation) {
        let _ = self.observations.try_send(observation);
    }

    pub fn warn(&self, topic: &str, text: impl Into<Option<String>>) {
        self.tell(Observation::Warning { topic: topic.to_owned(), text: text.into() });
    }

    pub fn preparing(&self, phase: Phase, reason: String) {
        self.tell(Observation::Preparing { phase, reason });
    }

    pub fn needs(&self) -> Needs {
        *self.needs.borrow()
    }

    pub async fn until(&mut self, condition: impl FnMut(&Needs) -> bool) {
        if self.needs.wait_for(condition).await.is_err() {
            std::future::pending().await
        }
    }
}

/// Times one observer's looks by a cadence that the judge may change at any moment.
struct Pacer {
    feed: Feed,
    cadence: fn(&Needs) -> Cadence,
    last: Option<Instant>,
    prompts: u64,
}

impl Pacer {
    /// A storm of prompts must not become a storm of requests.
    const CLOSEST: Duration = Duration::from_millis(250);

    fn new(feed: &Feed, cadence: fn(&Needs) -> Cadence) -> Self {
        Self { feed: feed.clone(), cadence, last: None, prompts: 0 }
    }

    async fn next(&mut self) {
        loop {
            let select = self.cadence;
            let cadence = select(&self.feed.needs());
            let pause =
                if cadence.prompts == self.prompts { cadence.every } else { Some(Self::CLOSEST) };
            let due = pause.map(|pause| self.last.map_or_else(Instant::now, |last| last + pause));
            tokio::select! {
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                    (self.last, self.prompts) = (Some(Instant::now()), cadence.prompts);
                    return;
                }
                () = self.feed.until(|needs| select(needs) != cadence) => {}
            }
        }
    }
}

/// Observes the child for as long as it runs. `plans` starts with one if the child is etcd itself,
/// and gets one when a script has become etcd.
///
/// A script may start etcd without exec'ing it. That etcd names itself by sending READY, and is
/// observed in the script's place until it ends.
pub(crate) async fn follow(
    child: Pid,
    plans: watch::Sender<Option<Plan>>,
    notify: Option<NotifySocket>,
    feed: Feed,
) {
    let mut subject = child;
    let mut observers = start(subject, &plans, &feed);
    let turn_to = |pid: Pid| {
        feed.tell(Observation::Spawned { pid: pid.as_raw() });
        plans.send_replace(None);
        (pid, start(pid, &plans, &feed))
    };
    loop {
        tokio::select! {
            Some(sender) = async { Some(notify.as_ref()?.ready_from_group(child).await) } => {
                if sender != subject {
                    (subject, observers) = turn_to(sender);
                }
                feed.tell(Observation::Ready);
            }
            () = sleep(TICK), if subject != child => {
                if nix::sys::signal::kill(subject, None).is_err() {
                    (subject, observers) = turn_to(child);
                }
            }
            Some(ended) = observers.join_next() => if ended.is_err() {
                feed.warn("observer", "an observer has crashed; stalls may go unnoticed".to_owned());
            },
            else => return,
        }
    }
}

fn start(pid: Pid, plans: &watch::Sender<Option<Plan>>, feed: &Feed) -> JoinSet<()> {
    let proc = Proc::of(pid);
    let problem = proc.as_ref().err();
    feed.warn(
        "proc",
        problem.map(|e| format!("cannot read /proc ({e}); no stall can be detected")),
    );
    let proc = proc.ok();
    let mut observers = JoinSet::new();
    observers.spawn(process::watch(proc.clone(), feed.clone()));
    observers.spawn(watch_etcd(proc, plans.clone(), feed.clone()));
    observers
}

async fn watch_etcd(proc: Option<Proc>, plans: watch::Sender<Option<Plan>>, feed: Feed) {
    let known = plans.borrow().clone();
    let plan = match (known, &proc) {
        (Some(plan), _) => plan,
        (None, Some(proc)) => await_etcd(proc, &feed).await,
        (None, None) => return,
    };
    plans.send_replace(Some(plan.clone()));
    feed.warn("command", None);
    for (n, warning) in plan.warnings.iter().enumerate() {
        feed.warn(&format!("settings {n}"), warning.clone());
    }
    let Some(settings) = &plan.settings else { return };
    feed.tell(Observation::Configured(Member {
        name: settings.name.clone(),
        election_timeout_ms: settings.election_timeout.as_millis() as u64,
        fresh: plan.fresh,
    }));
    let listener = async {
        let endpoint = match (&plan.listener, &proc) {
            (Listener::Metrics(endpoint), _) => Some(endpoint.clone()),
            (Listener::Added(_), Some(proc)) => Some(sockets::find_added(proc, settings).await),
            (Listener::Client(endpoint), _) => {
                feed.clone().until(|needs| needs.serving).await;
                Some(endpoint.clone())
            }
            _ => None,
        };
        let polling = async {
            let Some(endpoint) = &endpoint else { return };
            tokio::join!(
                scrape::watch(endpoint, &feed),
                reads::watch(endpoint, &feed),
                reads::watch_alarms(endpoint, &feed),
            );
        };
        tokio::join!(polling, roster::watch(settings, &plan.cwd, endpoint.as_ref(), &feed));
    };
    tokio::join!(listener, storage::watch(settings, &feed));
}

/// Waits until a script has become etcd, and reads the settings that it really has.
async fn await_etcd(proc: &Proc, feed: &Feed) -> Plan {
    let mut round = 0u64;
    loop {
        let (proc, serving) = (proc.clone(), feed.needs().serving);
        let look = move || {
            let (invocation, cwd) = proc.invocation().ok()?;
            let is_etcd = serving || plan::is_etcd_name(&invocation.program);
            is_etcd.then(|| Plan::of_running(&invocation, &cwd))
        };
        if let Ok(Some(plan)) = tokio::task::spawn_blocking(look).await {
            return plan;
        }
        if round == 20 {
            let text = "the command has not become etcd; only its process is observed";
            feed.warn("command", text.to_owned());
        }
        sleep(if round < 20 { Duration::from_millis(100) } else { TICK }).await;
        round += 1;
    }
}

//! A check that asks on a schedule. Its task writes the verdict to memory as any owner would.

mod runner;
mod schedule;
mod tally;

use std::fmt::Display;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::time::sleep;

use self::runner::Runner;
pub use self::schedule::{InvalidSchedule, Schedule};
use self::tally::Tally;
use crate::entry::Entry;
use crate::state::{STOPPED, State};
use crate::{Group, clock};

/// The handle of a [periodic check](Group::periodic_check). Dropping it leaves the check running.
#[derive(Clone, Debug)]
pub struct Periodic {
    entry: Arc<Entry>,
}

impl Periodic {
    /// The name that the check was registered with.
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    /// Cancels the attempt under way and makes no more. The check stays in its group, and fails
    /// with "stopped" from now on.
    pub fn stop(&self) {
        self.entry.stop();
    }
}

impl Group {
    /// Registers a check that calls `attempt` at once, and then by `schedule`. Probes still get
    /// their answer from memory. The check fails until it has had its first successes.
    ///
    /// An attempt fails if it gives `Err`, panics or outlasts the time-out. Its code runs on
    /// tokio's blocking pool, so it holds up nothing else even if it blocks. A blocked thread
    /// cannot be cancelled, though: later attempts wait for it and time out, and dropping the
    /// runtime waits for it as for any `spawn_blocking`.
    ///
    /// The attempts end when the check is [removed](Self::remove) or [stopped](Periodic::stop),
    /// when the group and its watchers are dropped, or with the runtime. Dropping the handle does
    /// not end them. If a stalled runtime gives no results, a pass expires after
    /// `failure_threshold + 1` times the sum of `interval` and `timeout`.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), healthz::InvalidSchedule> {
    /// # async fn ping_database() -> std::io::Result<()> { Ok(()) }
    /// let health = healthz::Health::new();
    /// health.readyz().periodic_check("database", Default::default(), ping_database)?;
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If a field of `schedule` is zero. Nothing is registered then.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime, and for a name that [`Group`] refuses.
    #[track_caller]
    pub fn periodic_check<F, T, E>(
        &self,
        name: impl Into<String>,
        schedule: Schedule,
        attempt: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<Periodic, InvalidSchedule>
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        E: Display,
    {
        schedule.validate()?;
        let runtime = Handle::current();
        let runner = Runner::new(move || {
            let result = attempt();
            Box::pin(async { result.await.map(drop).map_err(|error| error.to_string()) })
        });
        let entry = self.register(name.into(), State::Unreported);
        let task = runtime.spawn(repeat(StopOnDrop(Arc::clone(&entry)), runner, schedule));
        entry.attach(task.abort_handle());
        Ok(Periodic { entry })
    }
}

async fn repeat(check: StopOnDrop, runner: Arc<Runner>, schedule: Schedule) {
    let mut tally = Tally::new(schedule);
    // An abort misses a check that was removed before its task was attached.
    while !check.0.is_stopped() {
        let outcome = runner.attempt(schedule.timeout).await;
        if let Some(state) = tally.record(outcome, clock::now()) {
            check.0.set(state);
        }
        sleep(schedule.interval).await;
    }
}

/// However the task ends, its last pass must not outlive it.
struct StopOnDrop(Arc<Entry>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.set(State::Stopped);
    }
}

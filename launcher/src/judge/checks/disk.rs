//! `disk`: a thread has stayed in one call on the data files, or in state D, without running once.

use std::time::Duration;

use super::Moment;
use crate::judge::observation::DiskCall;

#[derive(Clone, Debug, Default)]
pub(super) struct Disk {
    /// Each call has its own clock: slow calls that overlap are not one long one.
    calls: Vec<(DiskCall, Duration)>,
    timeout: Duration,
}

impl Disk {
    pub fn tick(&mut self, moment: &Moment<'_>) {
        let excused = moment.bulk && moment.storage_moving();
        let threads = moment.facts.workload.threads().filter(|_| !excused);
        // A stopped process leaves its threads in their calls, through no fault of the disk.
        let stopped = threads.is_some_and(|threads| threads.stopped);
        let calls = threads.into_iter().flat_map(|threads| &threads.disk_calls);
        let held_for = |call: &DiskCall| {
            let known = self.calls.iter().find(|(known, _)| known == call);
            known.map_or(Duration::ZERO, |(_, held)| *held + moment.observed)
        };
        self.calls = calls
            // Without its run count, a thread's next call cannot be told from its last.
            .filter(|call| call.runs.is_some() && (call.uninterruptible || !stopped))
            .map(|call| (call.clone(), held_for(call)))
            .collect();
        self.timeout = moment.timeouts.disk_stall;
    }

    pub fn longest(&self) -> Duration {
        self.calls.iter().map(|(_, held)| *held).max().unwrap_or_default()
    }

    pub fn failure(&self) -> Option<String> {
        let (call, held) = self.calls.iter().max_by_key(|(_, held)| *held)?;
        (*held >= self.timeout).then(|| {
            let name = call.call.as_deref().unwrap_or("an uninterruptible wait");
            let file = call.file.as_ref().map(|file| format!(" on {file}")).unwrap_or_default();
            format!("a thread has been in {name}{file} for {}s", held.as_secs())
        })
    }
}

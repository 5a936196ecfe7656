//! `process`: etcd is stopped, and has not run.

use super::{Clock, Moment};
use crate::judge::observation::Process;

pub(super) fn tick(clock: &mut Clock, moment: &Moment<'_>) {
    let workload = &moment.facts.workload;
    // A throttler may have etcd stopped at every sample. Its counters still move in between.
    let counters = |process: &Process| {
        let threads = process.threads.as_ref().filter(|threads| threads.stopped)?;
        Some((process.cpu_ms, threads.runs))
    };
    match (workload.previous().map(counters), workload.latest().and_then(counters)) {
        (Some(Some(before)), Some(now)) if before == now => {
            clock.advance(moment.observed, false);
            clock.fail_if_over(moment.timeouts, || "etcd has been stopped".to_owned());
        }
        // After a gap there is nothing to compare with.
        (None, Some(_)) => {}
        _ => clock.reset(),
    }
}

//! `responsive`: the metrics listener used to answer and does not, and etcd is neither working nor
//! starved. Any answer resets it, and so does a closed listener: etcd closes that only to stop.

use std::time::Duration;

use super::{Clock, Moment};
use crate::judge::facts::within;

/// The observer repeats that it is waiting twice a second.
const SILENCE_LIFETIME: Duration = Duration::from_millis(1500);

#[derive(Clone, Debug, Default)]
pub(super) struct Responsive {
    pub clock: Clock,
    pub silent_at: Option<Duration>,
}

impl Responsive {
    pub fn tick(&mut self, moment: &Moment<'_>) {
        let used_to_answer = moment.facts.metrics.is_some();
        let silent = used_to_answer && within(self.silent_at, SILENCE_LIFETIME, moment.now);
        if moment.facts.workload.working_hard() || moment.storage_moving() {
            self.clock.reset();
        } else if silent && moment.could_run() {
            self.clock.advance(moment.observed, moment.on_disk());
            self.clock.fail_if_over(moment.timeouts, || {
                "etcd is idle, and its metrics listener has not answered".to_owned()
            });
        }
    }
}

//! `apply`: committed entries wait, none is applied, and etcd is neither working hard nor starved.

use super::{Clock, Moment};
use crate::judge::observation::Metrics;

/// The applied index moves once a batch, so a database commit within a batch counts as well.
pub(super) fn compare(clock: &mut Clock, last: &Metrics, page: &Metrics) {
    if page.backlog() == 0 || page.applied != last.applied || page.db_commits != last.db_commits {
        clock.reset();
    }
}

pub(super) fn tick(clock: &mut Clock, moment: &Moment<'_>) {
    let waiting = moment.facts.fresh_metrics(moment.now).map_or(0, Metrics::backlog);
    if moment.in_long_step() {
        clock.reset();
    } else if waiting > 0 && moment.could_run() {
        clock.advance(moment.observed, moment.on_disk());
        clock.fail_if_over(moment.timeouts, || {
            format!("{waiting} committed entries wait, and an idle etcd has applied none")
        });
    }
}

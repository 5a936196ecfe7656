//! Logs each change between two reports. kubelet drops the body of a failed probe, so the log is
//! where its reason is found. `at_ms` is the time that `replay` shows.

use tracing::{error, info, warn};

use crate::judge::{Phase, Report, Verdict};
use crate::text::one_line;

pub fn log(before: &Report, after: &Report) {
    let (old, new) = (&before.status, &after.status);
    for warning in new.warnings.iter().filter(|warning| !old.warnings.contains(warning)) {
        warn!("{}", one_line(warning));
    }
    if !after.has_begun() {
        return;
    }
    let (phase, reason, at_ms) = (new.phase, || one_line(&new.reason), after.at.as_millis() as u64);
    if after.promotions > before.promotions {
        info!(at_ms, "promoted to voter");
    }
    if old.phase != phase || !before.has_begun() {
        info!(%phase, reason = reason(), at_ms, "phase changed");
    } else if matches!(phase, Phase::Initializing | Phase::Joining) && old.reason != new.reason {
        // Before etcd runs, the reason is all that tells what stands in the way.
        info!(%phase, reason = reason(), at_ms, "still waiting");
    }
    for (check, state, reason) in after.changed_checks(before) {
        info!(check, %state, reason = one_line(reason), at_ms, "check changed");
    }
    match Verdict::failed(&after.liveness) {
        checks if checks == Verdict::failed(&before.liveness) => {}
        checks if checks.is_empty() => info!(at_ms, "live again"),
        checks => error!(checks = checks.join(","), reason = reason(), at_ms, "not live"),
    }
    if old.ready != new.ready {
        match after.readiness.iter().find_map(|v| Some((v.check, v.failure.as_ref()?))) {
            None => info!(at_ms, "ready"),
            Some((check, reason)) => warn!(check, reason = one_line(reason), at_ms, "not ready"),
        }
    }
}

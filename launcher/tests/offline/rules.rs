//! Each stall is caught by its check, on time, and clears on recovery. These are the controls for
//! `invariants`: the same model can fail.

use std::time::Duration;

use etcd_launcher::judge::Verdict;
use etcd_launcher::judge::observation::Observation;

use crate::model::{Condition, Model, TIMEOUTS};

pub const STALLS: [(Condition, &str, Duration); 6] = [
    (Condition::Stopped, "process", TIMEOUTS.stall),
    (Condition::Mute, "responsive", TIMEOUTS.stall),
    (Condition::RaftDead, "raft", TIMEOUTS.stall),
    (Condition::ApplyDead, "apply", TIMEOUTS.stall),
    (Condition::SyncHeld, "disk", TIMEOUTS.disk_stall),
    (Condition::DefragmentationOnFrozenDisk, "disk", TIMEOUTS.disk_stall),
];
const MARGIN: Duration = Duration::from_secs(3);

#[test]
fn a_stall_shows_within_3s_of_its_timeout_and_clears_within_3s() {
    for (condition, check, timeout) in STALLS {
        let mut model = Model::serving(1000);
        if condition == Condition::DefragmentationOnFrozenDisk {
            model.live_through(Condition::DefragmentationInOneLongSync, 4);
        }
        let took = model.run(condition, 200).unwrap_or_else(|| panic!("{condition:?} was missed"));
        assert!((timeout..=timeout + MARGIN).contains(&took), "{condition:?} took {took:?}");
        (1..=4).for_each(|tick| model.step(condition, tick));
        assert!(model.failed().contains(&check), "{condition:?}: {:?}", model.failed());
        assert!(Verdict::failed(&model.judge.report().readiness).contains(&"serving"));

        (1..=6).for_each(|tick| model.step(Condition::Healthy, tick));
        let status = model.judge.report().status;
        assert!(status.live && status.ready, "{condition:?}: {status:?}");
    }
}

#[test]
fn raft_waits_three_election_timeouts() {
    let took = Model::serving(5000).run(Condition::RaftDead, 200).unwrap();
    assert!((15..=18).contains(&took.as_secs()), "{took:?}");
}

#[test]
fn only_process_and_disk_fail_a_stopping_member() {
    for stop in [Observation::StopRequested, Observation::Closing] {
        for (condition, check, _) in STALLS {
            let mut model = Model::serving(1000);
            model.show(stop.clone());
            let caught = model.run(condition, 200).is_some();
            assert_eq!(caught, ["process", "disk"].contains(&check), "{condition:?}");
        }
    }
}

#[test]
fn nothing_fails_without_proc() {
    let mut model = Model::serving(1000);
    for _ in 0..200 {
        model.now += etcd_launcher::judge::TICK;
        model.show(Observation::Tick(None));
        model.show(Observation::MetricsSilent);
    }
    assert_eq!(model.failed(), [""; 0]);
}

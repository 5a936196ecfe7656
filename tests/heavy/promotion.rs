//! A learner that takes a large snapshot is promoted only after it has applied it.

use etcd_launcher_tests::{Member, PATIENCE, ensure, poll_until};

use crate::{large, learner};

/// Waits until the leader lists no learner, and says whether the former learner served by then,
/// for which it must have applied its snapshot.
fn serves_when_promoted(leader: &Member, learner: &Member, mut meanwhile: impl FnMut()) -> bool {
    poll_until("the promotion", PATIENCE * 6, || {
        meanwhile();
        let promoted = leader.status()["cluster"]["voters"] == 2;
        ensure(promoted, learner.status())
    });
    learner.answers("/readyz/serving", 200).is_ok()
}

#[test]
fn the_launcher_waits_for_the_snapshot_to_be_applied() {
    let leader = large::serving();
    let mut learner = learner::behind_slow_link(&leader);
    crate::wait_progress(learner.switch("promote").start(), "bytes_received");
    assert!(serves_when_promoted(&leader, &learner, || ()));
    leader.put_bytes(10).expect("the two voters have a quorum at once");
}

#[test]
fn etcd_alone_accepts_the_promotion_before_that() {
    let leader = large::serving();
    let mut learner = learner::behind_slow_link(&leader);
    crate::wait_progress(learner.start(), "bytes_received");
    let id = leader.listed_id(&learner);
    let promote = || drop(leader.etcdctl(&["member", "promote", &id]));
    assert!(!serves_when_promoted(&leader, &learner, promote));
}

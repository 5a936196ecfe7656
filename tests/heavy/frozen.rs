//! A frozen file system is a stall as soon as something is blocked on it, and no sooner.

use std::time::Instant;

use etcd_launcher_tests::{Busy, Cluster, DISK_STALL_TIMEOUT, Member, secs};

use crate::volume::{Frozen, Volume, in_own_mounts};
use crate::{begin, database, large, learner, live_until_ready, member, wait_progress};

/// Sees `member` fail `disk`, and pass again after the thaw.
#[track_caller]
fn stuck_until_thawed(case: &str, member: &Member, frozen: Frozen, phase: Option<&str>) {
    let status = member.expect_stuck(case, "disk");
    assert!(phase.is_none_or(|phase| status["phase"] == phase), "{status}");
    drop(frozen);
    member.wait_answer("/livez", 200);
}

/// Freezes the volume of `victim`, and then blocks it with a write through `entrance`.
#[track_caller]
fn block_a_write(case: &str, victim: &Member, volume: &Volume, entrance: &Member) {
    let frozen = volume.freeze();
    let _write = begin(entrance, &["put", "blocked", case]);
    stuck_until_thawed(case, victim, frozen, None);
    entrance.etcdctl_ok(&["put", "thawed", case]);
}

fn serving_on_a_volume() -> (Member, Volume) {
    let mut member = member("a");
    let volume = Volume::under(&member);
    member.start().wait_ready();
    (member, volume)
}

#[test]
fn an_only_member_is_live_while_idle_and_stuck_once_a_write_blocks() {
    in_own_mounts(|| {
        let (member, volume) = serving_on_a_volume();
        // etcd commits what its start wrote within 100 ms.
        member.stays_ready(secs(1));
        let frozen = volume.freeze();
        member.expect_missed("Frozen disk, idle", DISK_STALL_TIMEOUT + secs(4));
        let _write = begin(&member, &["put", "blocked", "write"]);
        stuck_until_thawed("Frozen disk, only member", &member, frozen, None);
        member.wait_ready().etcdctl_ok(&["put", "thawed", "write"]);
    });
}

#[test]
fn a_follower_and_a_leader_are_stuck_and_their_peers_are_not() {
    in_own_mounts(|| {
        let mut cluster = Cluster::new(3);
        let volumes: Vec<Volume> = cluster.iter().map(Volume::under).collect();
        cluster.each(Member::watched).start().wait_ready();
        for (case, offset, busy) in [
            ("Frozen disk, follower", 1, false),
            ("Frozen disk, leader", 0, false),
            ("Busy: frozen disk, follower", 1, true),
            ("Busy: frozen disk, leader", 0, true),
        ] {
            let leader = cluster.wait_ready().leader();
            let victim = (leader + offset) % 3;
            let busy = busy.then(|| Busy::on(&cluster[victim], &cluster));
            busy.iter().for_each(|busy| _ = busy.wait_served());
            let stalls = || cluster.iter().map(|member| member.stalls().len()).collect::<Vec<_>>();
            let before = stalls();
            block_a_write(case, &cluster[victim], &volumes[victim], &cluster[leader]);
            let after = stalls();
            let failed: Vec<usize> = (0..3).filter(|&n| after[n] > before[n]).collect();
            assert_eq!(failed, [victim], "{case}");
        }
        cluster.wait_ready();
    });
}

#[test]
fn a_learner_is_stuck() {
    in_own_mounts(|| {
        let mut cluster = Cluster::serving(1);
        let learner = cluster.add_learner().watched();
        let volume = Volume::under(learner);
        learner.start().wait_phase("learner");
        block_a_write("Frozen disk, learner", &cluster[1], &volume, &cluster[0]);
        cluster[1].wait_phase("learner");
        assert!(cluster[0].stalls().is_empty(), "{:?}", cluster[0].stalls());
    });
}

#[test]
fn a_load_and_a_defragmentation_are_stuck() {
    in_own_mounts(|| {
        let mut member = member("a");
        let volume = Volume::under(&member);
        database::give_large_database(&member);
        volume.sync();
        wait_progress(member.start(), "bytes_read");
        stuck_until_thawed("Frozen disk, loading", &member, volume.freeze(), Some("loading"));
        live_until_ready(&member);

        let mut defrag = begin(&member, &["defrag"]);
        wait_progress(&member, "bytes_copied");
        let case = "Frozen disk, defragmenting";
        stuck_until_thawed(case, &member, volume.freeze(), Some("defragmenting"));
        member.expect_live_until("", || !defrag.is_running());
        defrag.wait().success();
    });
}

#[test]
fn a_snapshot_is_stuck() {
    in_own_mounts(|| {
        let leader = large::serving();
        let mut learner = learner::behind_slow_link(&leader);
        let volume = Volume::under(&learner);
        wait_progress(learner.start(), "bytes_received");
        let case = "Frozen disk, taking a snapshot";
        stuck_until_thawed(case, &learner, volume.freeze(), Some("catching-up"));
        assert!(leader.stalls().is_empty(), "{:?}", leader.stalls());
    });
}

#[test]
fn a_stop_ends_with_124_although_sigkill_does_not_finish() {
    in_own_mounts(|| {
        let (mut member, volume) = serving_on_a_volume();
        let etcd = member.etcd();
        let _frozen = volume.freeze();
        member.etcdctl(&["put", "blocked", "write", "--command-timeout=2s"]).ok().unwrap_err();
        // The wait for the exit has a deadline, and the volume stays frozen past it.
        let start = Instant::now();
        let outcome = member.stop();
        eprintln!("a stop on a frozen disk took {:.1?}", start.elapsed());
        assert_eq!(outcome.code, 124);
        assert!(outcome.stderr.contains("has not ended even after SIGKILL"), "{}", outcome.stderr);
        assert!(etcd.now().is_some(), "SIGKILL did finish");
    });
}

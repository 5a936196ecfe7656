//! What is stuck on a quiet member is stuck on a busy one.

use etcd_launcher_tests::*;
use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};

use crate::{ROLES, VICTIM, assert_peers_were_live, cluster, while_busy};

#[test]
fn a_stopped_process_and_a_wedged_network_poller() {
    let cluster = cluster(as_is, |_| {});
    for role in ROLES {
        while_busy(&cluster, role, |member, _| {
            member.etcd().signal(SIGSTOP);
            member.expect_stuck(&format!("Busy: SIGSTOP; {role}"), "process");
            member.etcd().signal(SIGCONT);
        });
        while_busy(&cluster, role, |member, _| {
            let _held = member.delay_calls("accept4,read", None, FOR_EVER);
            member.expect_stuck(&format!("Busy: no request is ever read; {role}"), "responsive");
        });
    }
    assert_peers_were_live(&cluster);
}

#[test]
fn a_held_sync() {
    let cluster = cluster(as_is, |_| {});
    let files = [("WAL", cluster[VICTIM].first_wal()), ("database", cluster[VICTIM].database())];
    for role in ROLES {
        for (what, file) in &files {
            while_busy(&cluster, role, |member, _| {
                let _held = member.delay_calls("fdatasync", Some(file), FOR_EVER);
                member.expect_stuck(&format!("Busy: {what} sync held; {role}"), "disk");
            });
        }
    }
    assert_peers_were_live(&cluster);
}

#[test]
fn a_parked_raft_loop() {
    for role in ROLES {
        let mut cluster = cluster(as_is, |_| {});
        cluster.bring_raft_near_parking(VICTIM);
        role.give_to(&cluster, VICTIM);
        let busy = Busy::on(&cluster[VICTIM], &cluster);
        busy.wait_served();
        cluster.park_raft();
        cluster[VICTIM].expect_stuck(&format!("Busy: raft loop parked; {role}"), "raft");
        assert_peers_were_live(&cluster);
    }
}

#[test]
fn a_defragmentation_behind_a_stopped_download() {
    let cluster = cluster(as_is, |_| {});
    cluster[VICTIM].store_ballast();
    for role in ROLES {
        while_busy(&cluster, role, |member, _| {
            let download = Download::stopped(member);
            let defragmentation = member.begin_defragmentation();
            let case = format!("Busy: defragmentation behind a stopped download; {role}");
            member.expect_stuck_in(&case, &["defragmentation", "apply", "responsive"]);
            assert!(defragmentation.is_running());
            drop(download);
            defragmentation.wait();
        });
    }
    assert_peers_were_live(&cluster);
}

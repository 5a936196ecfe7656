//! The work of clients does not excuse an apply loop that is blocked.

use etcd_launcher_tests::*;

use crate::{ROLES, VICTIM, assert_peers_were_live, cluster, while_busy};

/// What blocks the apply loop may hold a lock that `/metrics` needs.
const CHECKS: &[&str] = &["apply", "responsive"];

fn with_piped_log() -> (Cluster, Log) {
    let mut log = None;
    let cluster = cluster(as_is, |victim| log = Some(victim.log_to_pipe()));
    (cluster, log.unwrap())
}

#[track_caller]
fn expect_stuck_on_log(case: &str, log: &Log, member: &Member, peer: &Member) {
    log.block_apply(peer);
    member.expect_stuck_in(case, CHECKS);
    member.wait_held_up();
    log.release();
}

/// Sees `case` through while the member's WAL gets 2 MB a second.
#[track_caller]
fn under_large_writes(member: &Member, peer: &Member, case: impl FnOnce()) {
    let before = member.etcd().bytes_written();
    let _writes = [(); 2].map(|()| peer.keep_writing(120_000));
    case();
    let written = member.etcd().bytes_written() - before;
    assert!(written > 3_000_000, "it wrote only {written} bytes");
}

#[test]
fn a_blocked_log() {
    let (cluster, log) = with_piped_log();
    for role in ROLES {
        while_busy(&cluster, role, |member, peer| {
            expect_stuck_on_log(&format!("Busy: apply loop dead; {role}"), &log, member, peer);
        });
    }
    while_busy(&cluster, Role::Follower, |member, peer| {
        let case = "Busy: apply loop dead, 2 MB/s to the WAL; follower";
        under_large_writes(member, peer, || expect_stuck_on_log(case, &log, member, peer));
    });
    assert_peers_were_live(&cluster);
}

#[test]
fn a_blocked_log_beside_large_lists() {
    let (cluster, log) = with_piped_log();
    cluster[VICTIM].store_many_keys();
    for role in ROLES {
        while_busy(&cluster, role, |member, peer| {
            let _lists = member.keep_calling(STALL_TIMEOUT / 2, "kv/range", &Member::large_list());
            let case = format!("Busy: apply loop dead, large lists; {role}");
            expect_stuck_on_log(&case, &log, member, peer);
        });
    }
    assert_peers_were_live(&cluster);
}

/// A cluster serves once: the map stays large, and NOSPACE is raised.
fn before_a_remap(role: Role, case: impl FnOnce(&Member, &Member)) {
    let cluster = cluster(Member::with_large_requests, |victim| _ = victim.with_small_map());
    cluster[VICTIM].store_ballast();
    while_busy(&cluster, role, case);
    assert_peers_were_live(&cluster);
}

#[test]
fn a_remap_behind_a_stopped_download() {
    for role in ROLES {
        before_a_remap(role, |member, peer| {
            let _download = Download::stopped(member);
            let _lists = member.keep_calling(STALL_TIMEOUT / 2, "kv/range", &Member::large_list());
            peer.outgrow_small_map();
            let case = format!("Busy: remap behind a stopped download; {role}");
            member.expect_stuck_in(&case, CHECKS);
            member.wait_held_up();
        });
    }
}

#[test]
fn a_remap_behind_a_stopped_download_under_large_writes() {
    before_a_remap(Role::Follower, |member, peer| {
        let _download = Download::stopped(member);
        peer.outgrow_small_map();
        under_large_writes(member, peer, || {
            let case = "Busy: remap behind a stopped download, 2 MB/s to the WAL; follower";
            member.expect_stuck_in(case, CHECKS);
            member.wait_held_up();
        });
    });
}

#[test]
fn a_remap_behind_a_download_that_moves_is_live() {
    before_a_remap(Role::Leader, |member, peer| {
        let download = Download::crawling(member);
        peer.outgrow_small_map();
        member.wait_held_up();
        member.expect_live("Busy: remap behind a download that moves", WATCH);
        member.wait_held_up();
        download.wait_moving();
    });
}

//! A busy member that works, or waits for others, is live.

use std::time::{Duration, Instant};

use etcd_launcher_tests::*;
use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};
use serde_json::json;

use crate::{ROLES, VICTIM, assert_peers_were_live, cluster, while_busy};

#[test]
fn health_and_frozen_peers() {
    let cluster = cluster(as_is, |_| {});
    while_busy(&cluster, Role::Leader, |member, _| member.expect_live("Busy: healthy", WATCH));
    assert_peers_were_live(&cluster);
    let signal = |signal| cluster[VICTIM + 1..].iter().for_each(|peer| peer.etcd().signal(signal));
    for role in ROLES {
        while_busy(&cluster, role, |member, _| {
            signal(SIGSTOP);
            member.expect_live(&format!("Busy: peers frozen; {role}"), WATCH);
            member.wait_held_up();
            signal(SIGCONT);
        });
    }
    assert!(cluster[VICTIM].stalls().is_empty(), "{:?}", cluster[VICTIM].stalls());
}

#[test]
fn slow_syncs() {
    let cluster = cluster(as_is, |_| {});
    for role in ROLES {
        while_busy(&cluster, role, |member, _| {
            let synced = || member.etcd_metrics().value("etcd_disk_wal_fsync_duration_seconds_sum");
            let before = synced();
            let slow = member.delay_calls("fdatasync", None, SLOW_SYNC);
            member.expect_live(&format!("Busy: each sync takes 4.5 s; {role}"), SLOW_SYNC * 2);
            drop(slow);
            assert!(synced() - before >= SLOW_SYNC.as_secs_f64(), "no sync was slow");
        });
    }
    assert!(cluster[VICTIM].stalls().is_empty(), "{:?}", cluster[VICTIM].stalls());
    assert_peers_were_live(&cluster);
}

/// Sees a busy member live until `call` has succeeded, which must take longer than a stall.
#[track_caller]
fn expect_live_through(case: &str, member: &Member, call: Call) {
    let start = Instant::now();
    member.expect_live_until(case, || !call.is_running());
    call.wait();
    assert_outlasts(case, start.elapsed());
}

#[test]
fn hashes_and_a_compaction() {
    // etcd pauses for 10 ms after each batch.
    let prefix = if etcd_version() < (3, 6, 0) { "experimental-" } else { "" };
    let cluster = serving(1, |member| member.flag(&format!("{prefix}compaction-batch-limit"), 60));
    let member = &cluster[0];
    member.store_many_keys();
    let busy = Busy::on(member, &cluster);
    busy.wait_served();

    let start = Instant::now();
    member.expect_live_until("Busy: HashKV, again and again", || {
        member.etcdctl(&["endpoint", "hashkv", "--command-timeout=45s"]).success();
        start.elapsed() > WATCH
    });
    let compaction = member.begin_call("kv/compaction", &member.compaction());
    expect_live_through("Busy: a long compaction", member, compaction);
    busy.wait_served();
}

/// On an only member, because 3.4 hashes in the apply loop of each.
#[test]
fn bcrypt_at_a_high_cost() {
    let cluster = serving(1, |member| member.flag("bcrypt-cost", 17));
    let (member, busy) = (&cluster[0], Busy::on(&cluster[0], &cluster));
    busy.wait_served();
    let start = Instant::now();
    // etcd may give up on the request before it has applied it.
    let _add = member.begin_call("auth/user/add", &json!({"name": "slow", "password": "secret"}));
    let get = || member.begin_call("auth/user/get", &json!({"name": "slow"}));
    let mut asking = Some(get());
    member.expect_live_until("Busy: bcrypt at cost 17", || {
        let answered = asking.take_if(|call| !call.is_running());
        let exists = answered.is_some_and(|call| call.outcome().is_ok());
        asking.get_or_insert_with(get);
        exists
    });
    assert_outlasts("bcrypt", start.elapsed());
    busy.wait_served();
}

#[test]
fn a_defragmentation_behind_a_download_that_crawls_and_pauses() {
    let cluster = cluster(as_is, |_| {});
    cluster[VICTIM].store_ballast();
    for role in ROLES {
        while_busy(&cluster, role, |member, _| {
            let download = Download::crawling(member);
            let defragmentation = member.begin_defragmentation();
            member.wait_held_up();
            let case = format!("Busy: defragmentation behind a download that moves; {role}");
            member.expect_live(&case, WATCH);
            download.pause(true);
            member.expect_live("", Duration::from_millis(1200));
            download.pause(false);
            member.expect_live("", STALL_TIMEOUT);
            assert!(defragmentation.is_running());
            drop(download);
            defragmentation.wait();
        });
    }
    assert!(cluster[VICTIM].stalls().is_empty(), "{:?}", cluster[VICTIM].stalls());
    assert_peers_were_live(&cluster);
}

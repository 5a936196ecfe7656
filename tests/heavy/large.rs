//! Long work on a large database is live, also while busy, and shows how far it has got.

use std::time::Instant;

use etcd_launcher_tests::{Busy, Member, WATCH, http};

use crate::database::{self, KEYS, PREFIX, WAL_KEYS};
use crate::progress::Progress;
use crate::{assert_outlasts, begin, learner, live_until_ready, member, wait_progress};

/// The only member of a cluster with the large database, ready.
pub fn serving() -> Member {
    let mut member = member("a");
    database::give_large_database(&member);
    live_until_ready(member.start());
    member
}

fn has_key(member: &Member, index: usize) -> bool {
    let key = database::key(index);
    member.etcdctl_ok(&["get", &key, "--keys-only", "--consistency=s"]).contains(&key)
}

fn load(case: &str, prepare: impl Fn(&Member)) -> Member {
    let mut member = member("a");
    database::give_large_database(&member);
    prepare(&member);
    let mut read = Progress::of("loading", "bytes_read", "MB read");
    let mut last_refusal = Instant::now();
    let start = last_refusal;
    let busy = Busy::on(member.start(), &[]);
    member.expect_live_until(case, || {
        read.look(&member);
        if http::get(&member.metrics_address(), "/metrics").is_err() {
            last_refusal = Instant::now();
        }
        member.readyz().code == 200
    });
    assert_outlasts(&format!("{case}: etcd's silence"), last_refusal - start);
    read.assert_grew_to(database::size(&member) / 2);
    assert!(has_key(&member, KEYS - 1));
    busy.wait_served();
    member
}

#[test]
fn loading_and_then_losing_the_page_cache_is_live() {
    let member = load("Busy: loading a 1 GB database", |_| {});
    let busy = Busy::on(&member, &[]);
    busy.wait_served();
    database::page_out(&member);
    let mut hash = begin(&member, &["endpoint", "hashkv"]);
    let start = Instant::now();
    member.expect_live_until("Busy: HashKV of a 1 GB database whose pages were evicted", || {
        !hash.is_running() && start.elapsed() > WATCH
    });
    hash.wait().success();
    busy.wait_served();
}

#[test]
fn loading_from_a_cold_page_cache_is_live() {
    load("Busy: loading a 1 GB database, cold cache", database::evict);
}

#[test]
fn replaying_a_long_wal_is_live() {
    let mut member = member("a");
    database::give_long_wal(&member);
    let mut left = Progress::of("loading", "entries_left", "entries to apply");
    member.start();
    member.expect_live_until("Replaying a long WAL", || {
        left.look(&member);
        member.readyz().code == 200
    });
    assert_outlasts("the replay", left.lasted());
    left.assert_fell();
    assert!(has_key(&member, WAL_KEYS - 1));
}

#[test]
fn defragmenting_is_live_and_unready_with_writes_queued_behind_it() {
    let member = serving();
    let busy = Busy::on(&member, &[]);
    busy.wait_served();
    let mut defrag = begin(&member, &["defrag"]);
    wait_progress(&member, "bytes_copied");
    let write = begin(&member, &["put", "queued", "behind"]);
    let mut copied = Progress::of("defragmenting", "bytes_copied", "MB copied");
    // An answer that waited for etcd would come after the work, and so would not name it.
    let body = member.answers("/readyz", 503).expect("it is unready");
    assert!(body.contains("[-]defragmentation failed"), "{body}");
    let start = Instant::now();
    let mut last_queued = start;
    member.expect_live_until("Busy: defragmenting a 1 GB database", || {
        copied.look(&member);
        if write.is_running() {
            last_queued = Instant::now();
        }
        !defrag.is_running()
    });
    defrag.wait().success();
    assert_outlasts("the defragmentation", copied.lasted());
    assert_outlasts("the queued write", last_queued - start);
    copied.assert_grew_to(database::size(&member) / 2);
    live_until_ready(&member);
    assert_eq!(member.etcdctl_ok(&["get", "queued", "--print-value-only"]), "behind\n");
}

#[test]
fn deleting_every_key_is_live() {
    let member = serving();
    // No readers: each that has queued up copies the delete's buffer, and together they exhaust the memory.
    let _writes = [(); 4].map(|()| member.keep_writing(100));
    let start = Instant::now();
    let _delete = begin(&member, &["del", "--prefix", PREFIX]);
    // etcd gives up on the request long before it has applied it. A read waits for the end.
    let last = database::key(KEYS - 1);
    let read = || begin(&member, &["get", &last, "--keys-only"]);
    let mut reading = read();
    member.expect_live_until("Deleting 2 million keys at once, under writes", || {
        if reading.is_running() {
            return false;
        }
        let gone = reading.wait().ok().is_ok_and(|keys| keys.is_empty());
        reading = read();
        gone
    });
    assert_outlasts("the delete", start.elapsed());
    live_until_ready(&member);
    assert!(!has_key(&member, 0));
}

#[test]
fn a_learner_taking_a_snapshot_is_live() {
    let leader = serving();
    let mut learner = learner::behind_slow_link(&leader);
    let mut received = Progress::of("catching-up", "bytes_received", "MB received");
    let mut applying = Progress::of("catching-up", "bytes_read", "MB read");
    learner.start();
    learner.expect_live_until("A learner taking a 1 GB snapshot", || {
        received.look(&learner);
        applying.look(&learner);
        learner.status()["phase"] == "learner" && !applying.lasted().is_zero()
    });
    assert_outlasts("receiving", received.lasted());
    assert_outlasts("applying", applying.lasted());
    received.assert_grew_to(database::size(&leader) / 2);
    assert!(has_key(&learner, KEYS - 1));
    assert_eq!(learner.readyz().code, 503);
    assert!(leader.stalls().is_empty(), "sending it: {:?}", leader.stalls());
}

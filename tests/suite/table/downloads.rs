//! Waiting behind a download is live for as long as the download moves.

use super::*;

#[test]
fn a_defragmentation_is_stuck_only_once_the_download_stops() {
    let cluster = serving(1, as_is);
    let member = &cluster[0];
    member.store_ballast();
    let download = Download::crawling(member);
    let defragmentation = member.begin_defragmentation();
    member.wait_held_up();
    member.expect_live("Defragmentation behind a download that moves", WATCH);
    member.answers("/readyz", 503).unwrap();

    download.pause(true);
    member.expect_stuck("Defragmentation behind a stopped download", "defragmentation");
    assert!(defragmentation.is_running());
    drop(download);
    defragmentation.wait();
    wait_recovery(member);
}

#[test]
fn a_stopped_download_that_holds_up_nothing_is_live() {
    let cluster = serving(1, as_is);
    let member = &cluster[0];
    member.store_ballast();
    let (download, _writes) = (Download::stopped(member), member.keep_writing(100));
    member.expect_live("A stopped download that holds up nothing", WATCH);
    member.wait_ready();
    download.pause(false);
    download.wait_moving();
}

#[test]
fn a_compaction_behind_a_defragmentation_behind_a_download_is_live() {
    let cluster = serving(1, as_is);
    let member = &cluster[0];
    member.store_ballast();
    let compaction = member.compaction();
    let download = Download::crawling(member);
    let defragmentation = member.begin_defragmentation();
    member.wait_held_up();
    let _compaction = member.begin_call("kv/compaction", &compaction);
    member.expect_live("Compaction behind a defragmentation behind a download that moves", WATCH);
    if etcd_version() < (3, 5, 10) {
        http::request_within(secs(1), "GET", &member.metrics_address(), "/metrics").unwrap_err();
    }
    assert!(defragmentation.is_running());
    drop(download);
    defragmentation.wait();
    assert!(member.wait_ready().stalls().is_empty(), "{:?}", member.stalls());
}

#[test]
fn a_remap_behind_a_download_that_moves_is_live() {
    let mut cluster = Cluster::new(3);
    cluster.each(Member::watched).each(Member::with_large_requests)[0].with_small_map();
    cluster.start().wait_ready();
    let (member, peer) = (&cluster[0], &cluster[1]);
    member.store_ballast();
    let download = Download::crawling(member);
    peer.outgrow_small_map();
    let _writes = peer.keep_writing(100);
    member.wait_held_up();
    member.expect_live("Remap behind a download that moves", WATCH);
    member.wait_held_up();
    download.wait_moving();
    drop(download);
    assert!(member.wait_ready().stalls().is_empty(), "{:?}", member.stalls());
}

#[test]
fn a_defragmentation_that_never_gets_its_file_lock_is_stuck() {
    let cluster = serving(1, as_is);
    let member = &cluster[0];
    let held = member.delay_calls("flock", None, FOR_EVER);
    let defragmentation = member.begin_defragmentation();
    member.expect_stuck_in("Defragmentation held at a file lock", &["defragmentation", "disk"]);
    assert!(defragmentation.is_running());
    drop(held);
    defragmentation.wait();
    wait_recovery(member);
}

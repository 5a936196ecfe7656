//! Throttling, pauses, a wrong clock and a stalled log reader are not stalls of etcd.

use std::path::Path;
use std::{env, fs};

use serde_json::json;

use super::*;

#[test]
fn a_throttled_member_under_writes() {
    let cluster = serving(1, as_is);
    let (member, etcd) = (&cluster[0], cluster[0].etcd());
    let committed = || member.etcd_metrics().value("etcd_server_proposals_committed_total");
    let before = committed();
    let writes = member.keep_writing(10_000);
    let throttle = Repeating::every(Duration::from_millis(30), move || {
        etcd.try_signal(SIGSTOP);
        thread::sleep(Duration::from_millis(900));
        etcd.try_signal(SIGCONT);
    });
    member.expect_live("Stopped 97% of the time, under writes", DISK_WATCH);
    drop((throttle, writes));
    assert!(committed() > before);
    member.wait_ready();
    expect_stuck_while_stopped(member, "serving");
}

#[test]
fn a_pause_of_launcher_and_etcd_together() {
    let cluster = serving(1, as_is);
    let member = &cluster[0];
    let (launcher, etcd) = (member.launcher(), member.etcd());
    etcd.signal(SIGSTOP);
    launcher.signal(SIGSTOP);
    thread::sleep(DISK_STALL_TIMEOUT + secs(1));
    // The worse order: the launcher wakes to an etcd that is still stopped.
    launcher.signal(SIGCONT);
    member.expect_live("", secs(1));
    etcd.signal(SIGCONT);
    member.expect_live("Resumed after a pause of the whole container", WATCH);
    assert!(member.wait_ready().stalls().is_empty());
}

fn libfaketime() -> String {
    let debian = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    let places =
        [&debian, "/usr/lib64", "/usr/lib"].map(|p| format!("{p}/faketime/libfaketimeMT.so.1"));
    places.into_iter().find(|path| Path::new(path).exists()).expect("the tests need libfaketime")
}

/// Only the launcher is fooled: Go does not ask the C library for the time.
#[test]
fn jumps_of_the_wall_clock() {
    let mut member = Member::new("a");
    let offset = member.write_file("offset", "+0");
    member.watched().wrap(&[
        "env",
        &format!("LD_PRELOAD={}", libfaketime()),
        &format!("FAKETIME_TIMESTAMP_FILE={offset}"),
        "FAKETIME_NO_CACHE=1",
        "FAKETIME_DONT_FAKE_MONOTONIC=1",
    ]);
    member.start().wait_ready();
    let jump = |to| fs::rename(member.write_file("next", to), &offset).unwrap();
    let year =
        || member.launcher_log().last().unwrap()["timestamp"].as_str().unwrap()[..4].to_owned();
    let this_year = year();

    // A stall clock is running when the jump comes.
    member.etcd().signal(SIGSTOP);
    member.expect_live("", secs(1));
    jump("+800d");
    member.expect_live("", Duration::from_millis(600));
    member.etcd().signal(SIGCONT);
    member.wait_ready().stays_ready(secs(2));

    jump("-800d");
    member.stays_ready(secs(2));
    member.etcd().signal(SIGSTOP);
    member.expect_stuck("", "process");
    poll_until("a line by the false clock", PATIENCE, || ensure(year() < this_year, year()));
    // libfaketime removes its shared memory only at an orderly exit.
    member.stop();
}

/// Has etcd log 2 MB, to a pipe that nobody reads.
fn flood_a_stalled_log(member: &mut Member) -> (Pipe, Check) {
    let log = Pipe::new(&member.work_dir().join("log"));
    member.wrap(&["sh", "-c", r#"exec "$@" >log 2>&1"#, "sh"]).start().wait_etcd();
    log.fill();
    let served = (0..70).try_for_each(|serial| {
        let name = format!("{serial}{}", "x".repeat(30_000));
        member.call("auth/role/add", &json!({"name": name})).map(drop)
    });
    (log, served)
}

#[test]
fn a_log_that_nobody_reads() {
    let mut member = Member::new("a");
    let (_log, served) = flood_a_stalled_log(member.watched());
    served.unwrap();
    member.expect_live("Nobody reads the log", WATCH);
    member.wait_ready().put_bytes(100).unwrap();
    assert!(member.metrics().value("etcd_launcher_dropped_log_lines_total") > 0.0);
}

#[test]
fn control_a_log_that_nobody_reads_stalls_a_bare_etcd() {
    let mut member = Member::new("a");
    flood_a_stalled_log(member.bare(true)).1.unwrap_err();
}

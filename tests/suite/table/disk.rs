//! A sync that never returns is stuck. One that is only slow is not.

use super::*;

for_each_role!(a_held_sync_is_stuck);

fn a_held_sync_is_stuck(role: Role) {
    let cluster = role.cluster(as_is);
    // The steady writes keep the device busy, which must not excuse the database's sync.
    for (what, bytes) in [("Database", 50_000), ("WAL", 100)] {
        let (victim, other) = role.cast(&cluster);
        let (member, other) = (&cluster[victim], &cluster[other]);
        let file = if what == "WAL" { member.first_wal() } else { member.database() };
        let held = member.delay_calls("fdatasync", Some(&file), FOR_EVER);
        let writes = other.keep_writing(bytes);
        thread::scope(|scope| {
            if role == Role::Leader {
                let case = format!("{what} sync held on the leader; a follower");
                scope.spawn(move || other.expect_live(&case, DISK_STALL_TIMEOUT + secs(3)));
            }
            let status = member.expect_stuck(&format!("{what} sync held; {role}"), "disk");
            assert!(member.livez().body.contains("fdatasync"), "{status}");
        });
        drop((held, writes));
        cluster.iter().for_each(wait_recovery);
    }
}

#[test]
fn a_held_sync_is_found_without_root_or_capabilities() {
    let cluster = serving(1, Member::unprivileged);
    let member = &cluster[0];
    let identity = member.launcher().file("status");
    assert!(identity.contains("CapEff:\t0000000000000000"), "{identity}");
    assert!(!identity.contains("Uid:\t0\t"), "{identity}");
    let _held = member.delay_calls("fdatasync", Some(&member.first_wal()), FOR_EVER);
    let _writes = member.keep_writing(100);
    member.expect_stuck("", "disk");
}

for_each_role!(slow_syncs_are_live);

fn slow_syncs_are_live(role: Role) {
    let cluster = role.cluster(as_is);
    let (member, other) = role.cast(&cluster);
    let (member, writes) = (&cluster[member], cluster[other].keep_writing(100));
    let sync_seconds = || member.etcd_metrics().value("etcd_disk_wal_fsync_duration_seconds_sum");
    let slow = member.delay_calls("fdatasync", None, SLOW_SYNC);
    member.expect_live(&format!("Each sync takes 4.5 s; {role}"), SLOW_SYNC * 4);
    drop((slow, writes));
    wait_recovery(member);
    assert!(sync_seconds() >= SLOW_SYNC.as_secs_f64(), "no sync was slow");
}

#[test]
fn a_slow_defragmentation_is_live_and_unready() {
    let cluster = serving(1, as_is);
    let member = &cluster[0];
    let slow = member.delay_calls("fdatasync", None, SLOW_SYNC);
    thread::scope(|scope| {
        let defrag = scope.spawn(|| member.etcdctl(&["defrag", "--command-timeout=2m"]));
        member.wait_phase("defragmenting");
        member.expect_live("Defragmenting on a slow disk", DISK_STALL_TIMEOUT + secs(3));
        let body = member.answers("/readyz", 503).unwrap();
        assert!(body.contains("[-]defragmentation failed: "), "{body}");
        assert_eq!(member.status()["phase"], "defragmenting");

        member.etcd().signal(SIGSTOP);
        drop(slow);
        expect_stuck_while_stopped(member, "defragmenting");
        defrag.join().unwrap().success();
    });
    member.wait_ready().wait_phase("serving");
}

//! A dead loop is stuck, although the process runs and no thread waits for the disk.

use serde_json::json;

use super::*;

/// etcd moves to its next WAL file at 64,000,000 bytes.
const NEARLY_FULL: usize = 63_500_000;

for_each_role!(a_parked_raft_loop_is_stuck, a_dead_apply_loop_is_stuck);

fn a_parked_raft_loop_is_stuck(role: Role) {
    let mut cluster = role.cluster(as_is);
    let (victim, _) = role.cast(&cluster);
    cluster[victim].park_raft_at_next_wal();
    cluster.iter().for_each(wait_recovery);
    let member = &cluster[victim];
    poll_until("a WAL that is nearly full", PATIENCE * 2, || {
        let written = member.etcd_metrics().value("etcd_disk_wal_write_bytes_total") as usize;
        let (room, leader) = (NEARLY_FULL.saturating_sub(written), &cluster[cluster.leader()]);
        // Half at a time, because the member may lag behind the leader.
        let size = (room / 2).min(1_000_000);
        (0..room / 2 / size.max(1)).try_for_each(|_| leader.put_bytes(size))?;
        ensure(room < 300_000, written)
    });
    // The load may have caused elections.
    role.give_to(&cluster, victim);
    let leader = &cluster[cluster.leader()];
    thread::scope(|scope| {
        scope.spawn(|| leader.put_bytes(1_000_000));
        let _writes = leader.keep_writing(100);
        member.expect_stuck(&format!("Raft loop parked; {role}"), "raft");
    });
    for other in cluster.iter().filter(|other| other.name() != member.name()) {
        assert!(other.stalls().is_empty(), "{:?}", other.stalls());
    }
}

/// etcd logs synchronously, from the apply loop too. This log goes to a pipe of etcd's own, which
/// the launcher does not drain.
fn a_dead_apply_loop_is_stuck(role: Role) {
    let mut cluster = role.cluster(as_is);
    let (victim, other) = role.cast(&cluster);
    let log = Pipe::new(&cluster[victim].work_dir().join("log"));
    cluster[victim].flag("logger", "zap").flag("log-outputs", &log.path).start();
    cluster.iter().for_each(wait_recovery);
    let (member, other) = (&cluster[victim], &cluster[other]);
    role.give_to(&cluster, victim);

    log.fill();
    thread::scope(|scope| {
        scope.spawn(|| other.call("auth/role/add", &json!({"name": "logged"})));
        let _writes = other.keep_writing(100);
        member.expect_stuck(&format!("Apply loop dead; {role}"), "apply");
    });
    let _reader = Repeating::every(Duration::from_millis(50), move || log.drain());
    wait_recovery(member);
}

#[test]
fn a_wedged_network_poller_is_stuck() {
    let cluster = serving(1, as_is);
    let member = &cluster[0];
    let held = member.delay_calls("accept4,read", None, FOR_EVER);
    member.expect_stuck("No request is ever read", "responsive");
    drop(held);
    wait_recovery(member);
}

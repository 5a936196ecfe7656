//! The shipped pods on a real kubelet, with their own timings, beside stock etcd.

use std::thread;
use std::time::{Duration, Instant};

use etcd_launcher_tests::{ensure, holds_for, poll_until, secs};
use serde_json::{Value, json};

use crate::node::{Node, SLOWLY, address, pod, stock_pod};

pub fn founder(ordinal: usize) -> Value {
    pod(ordinal)
}

fn seconds(value: &Value) -> Duration {
    secs(value.as_u64().expect("a number of seconds"))
}

/// How long the liveness probe may fail, and one period more.
pub fn probe_budget() -> Duration {
    let probe = &founder(0)["spec"]["containers"][0]["livenessProbe"];
    let failures = probe["failureThreshold"].as_u64().expect("a threshold") as u32;
    seconds(&probe["periodSeconds"]) * (failures + 1)
}

/// Runs a case and its control at once, since both mostly wait.
pub fn beside(ours: impl FnOnce(), control: impl FnOnce() + Send) {
    thread::scope(|scope| {
        scope.spawn(control);
        ours();
    });
}

/// A script that prints the PID of a member's etcd.
fn find_etcd(ordinal: usize) -> String {
    format!("pgrep -f '^[^ ]*etcd .*--name=etcd-{ordinal}'")
}

#[test]
fn the_survivor_of_three_is_not_restarted() {
    let lose_two = |node: &Node| {
        node.etcdctl(0, "put key kept");
        node.remove("etcd-1");
        node.remove("etcd-2");
    };
    let ours = || {
        let node = Node::with_cluster(founder);
        lose_two(&node);
        holds_for("the survivor's first run", probe_budget() * 2, || {
            node.never_restarted("etcd-0")
        });
        assert_eq!(node.phase(0).as_deref(), Ok("waiting-for-quorum"));
        assert_eq!(node.status("etcd-0").unwrap()["ready"], false);
        (1..3).for_each(|ordinal| node.add(&founder(ordinal)));
        for ordinal in 0..3 {
            node.wait_ready(&format!("etcd-{ordinal}"));
            assert_eq!(node.etcdctl(ordinal, "get key --print-value-only"), "kept\n");
        }
        node.never_restarted("etcd-0").unwrap();
    };
    beside(ours, || {
        let node = Node::with_cluster(|ordinal| stock_pod(ordinal, 2379, "/health"));
        lose_two(&node);
        node.wait_condemned("etcd-0");
        node.wait_restart("etcd-0");
    });
}

/// Starts a cluster, and starts etcd-2 again with each read of its WAL delayed.
fn with_slow_load(pod: impl Fn(usize) -> Value) -> Node {
    let node = Node::with_cluster(&pod);
    // etcd reads its WAL twice, 4 KiB at a time: that makes over 60 reads, and 30 s.
    for _ in 0..32 {
        node.etcdctl(2, &format!("put key {}", "x".repeat(4000)));
    }
    node.etcdctl(2, "get key --keys-only");
    node.remove("etcd-2");
    // The lock on the database holds etcd back until strace has attached.
    let script = format!(
        "exec 9</volumes/etcd-2/data/member/snap/db; flock 9
         (until pid=$({}); do sleep .1; done
          strace -f -p $pid -o /dev/null --trace=read --inject=read:delay_enter=500ms \
            -P /var/lib/etcd/data/member/wal/0000000000000000-0000000000000000.wal 9<&- &
          until grep -q 'TracerPid:.[1-9]' /proc/$pid/status; do sleep .1; done
         ) </dev/null >/dev/null 2>&1 &",
        find_etcd(2)
    );
    node.0.sh(&script).success();
    node.add(&pod(2));
    node
}

#[test]
fn a_load_longer_than_the_probe_budget_is_not_restarted() {
    let ours = || {
        let node = with_slow_load(founder);
        let loading = || node.phase(2).and_then(|phase| ensure(phase == "loading", phase));
        poll_until("the load to begin", SLOWLY, loading);
        let start = Instant::now();
        node.wait_ready("etcd-2");
        eprintln!("the load took {:.0?}", start.elapsed());
        assert!(start.elapsed() > probe_budget(), "the load was too quick to show anything");
        node.never_restarted("etcd-2").unwrap();
        let metrics = node.0.sh(&format!("curl -sf {}:9095/metrics", address(2))).success();
        let prefix = r#"etcd_launcher_phase_seconds_total{phase="loading"} "#;
        let spent = metrics.lines().find_map(|line| line.strip_prefix(prefix)?.parse::<f64>().ok());
        assert!(spent > Some(probe_budget().as_secs_f64()), "{metrics}");
    };
    beside(ours, || {
        let node = with_slow_load(|ordinal| stock_pod(ordinal, 2381, "/livez"));
        node.wait_condemned("etcd-2");
        node.wait_restart("etcd-2");
    });
}

/// Freezes a member. Returns how it ended, and how long after kubelet's decision it was restarted.
fn freeze(pod: impl Fn(usize) -> Value) -> (Value, Duration) {
    let node = Node::with_cluster(pod);
    node.etcdctl(0, "put key kept");
    node.0.sh(&format!("kill -STOP $({})", find_etcd(0))).success();
    let frozen = Instant::now();
    node.wait_condemned("etcd-0");
    let condemned = Instant::now();
    let ended = node.wait_restart("etcd-0");
    let stop = condemned.elapsed();
    eprintln!("restarted after {:.0?}, {stop:.0?} of it to stop: {ended}", frozen.elapsed());
    assert_eq!(node.etcdctl(0, "get key --print-value-only"), "kept\n");
    (ended, stop)
}

#[test]
fn a_frozen_etcd_is_restarted_without_the_grace_period() {
    let half_the_grace = seconds(&founder(0)["spec"]["terminationGracePeriodSeconds"]) / 2;
    let ours = || {
        let (ended, stop) = freeze(founder);
        assert_eq!(ended["exitCode"], 124, "{ended}");
        let message = ended["message"].as_str().unwrap_or_default();
        assert!(message.starts_with("etcd was ended as stuck: "), "{ended}");
        assert!(stop < half_the_grace, "{stop:?}");
    };
    beside(ours, || {
        let (ended, stop) = freeze(|ordinal| stock_pod(ordinal, 2381, "/livez"));
        assert_eq!((&ended["exitCode"], &ended["message"]), (&json!(137), &Value::Null));
        assert!(stop > half_the_grace, "{stop:?}");
    });
}

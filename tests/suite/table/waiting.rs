//! A start that waits for something else is live, unless etcd is stopped.

use std::net::TcpListener;

use super::*;

fn watched() -> Member {
    let mut member = Member::new("a");
    member.watched();
    member
}

/// A server that takes connections and never answers, and its URL.
fn silent_server(member: &Member) -> (TcpListener, String) {
    let listener = TcpListener::bind((member.ip(), 0)).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

#[track_caller]
fn expect_waiting(member: &mut Member, case: &str, phase: &str) {
    member.start().wait_phase(phase);
    member.expect_live(case, WATCH);
    member.answers("/readyz", 503).unwrap();
    assert_eq!(member.status()["phase"], phase);
}

#[test]
fn for_dns() {
    // No name server can be reached from there.
    in_own_network(|| {
        let mut member = watched();
        let cluster =
            format!("a={}", member.peer_url().replace(&member.ip().to_string(), "a.invalid"));
        expect_waiting(member.flag("initial-cluster", cluster), "Waiting for DNS", "loading");
        // Anew, because etcd gives up after 30 s.
        member.start().wait_log("resolv");
        expect_stuck_while_stopped(&member, "loading");
    });
}

#[test]
fn for_discovery() {
    let (mut service, mut member) = (Member::new("service"), watched());
    member.flag("initial-cluster", "");
    // 3.6 cannot serve the v2 protocol, and brings one of its own.
    let is_v2 = etcd_version() < (3, 6, 0);
    if is_v2 {
        service.bare(true).flag("enable-v2", true).start().wait_etcd();
        let address = service.client_url().trim_start_matches("http://");
        let size = http::request("PUT", address, "/v2/keys/token/_config/size?value=3").unwrap();
        size.with_code(201).unwrap();
        member.flag("discovery", format!("{}/v2/keys/token", service.client_url()));
    } else {
        service.bare(true).start().etcdctl_ok(&["put", "/_etcd/registry/token/_config/size", "3"]);
        member.flag("discovery-token", "token").flag("discovery-endpoints", service.client_url());
    }
    expect_waiting(&mut member, "Waiting for discovery", "loading");
    let registered = if is_v2 {
        service.etcd_get("/v2/keys/token").unwrap().body
    } else {
        service.etcdctl_ok(&["get", "--prefix", "/_etcd/registry"])
    };
    assert!(registered.contains(member.peer_url()), "{registered}");
}

#[test]
fn for_a_peer() {
    let mut member = watched();
    // etcd gives each 10 s.
    let [(_b, b), (_c, c), (_d, d), (_e, e)] = [(); 4].map(|()| silent_server(&member));
    let cluster = format!("a={},b={b},c={c},d={d},e={e}", member.peer_url());
    member.flag("initial-cluster", cluster).flag("initial-cluster-state", "existing");
    expect_waiting(&mut member, "Waiting for a peer's member list", "loading");
}

#[test]
fn for_quorum() {
    let mut cluster = Cluster::new(3);
    expect_waiting(cluster[0].watched(), "A cold start alone", "waiting-for-quorum");
    expect_stuck_while_stopped(&cluster[0], "waiting-for-quorum");
}

#[test]
fn for_the_database_lock() {
    let mut member = watched();
    let _lock = member.lock_database();
    expect_waiting(&mut member, "Waiting for the database lock", "waiting-for-lock");
    expect_stuck_while_stopped(&member, "waiting-for-lock");
}

#[test]
fn for_a_snapshot() {
    // A leader that has cut its log sends a new member a snapshot.
    let mut cluster = serving(1, |member| member.flag("snapshot-count", 5));
    (0..10).for_each(|_| drop(cluster[0].etcdctl_ok(&["put", "key", "value"])));
    let learner = cluster.add_learner().watched();
    let lock = learner.lock_database();
    learner.start().wait_phase("waiting-for-lock");
    let slow = learner.delay_calls("fsync", None, secs(4));
    drop(lock);
    learner.expect_live_until("", || learner.status()["reason"] == "receiving a snapshot");
    learner.answers("/readyz", 503).unwrap();

    learner.etcd().signal(SIGSTOP);
    drop(slow);
    expect_stuck_while_stopped(learner, "catching-up");
    learner.wait_phase("learner");
}

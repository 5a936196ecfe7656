//! `/readyz` needs no credentials, follows quorum, and costs the cluster nothing.

use etcd_launcher_tests::*;
use serde_json::Value;

/// Takes quorum away from the first member, and gives it back.
#[track_caller]
fn assert_follows_quorum(cluster: &mut Cluster) {
    cluster.kill_all_but(0);
    poll_until("the loss of quorum", secs(5), || cluster[0].answers("/readyz", 503));
    cluster[0].wait_phase("waiting-for-quorum");
    cluster[1].start();
    cluster[0].etcdctl_ok(&["put", "quorum", "back"]);
    poll_until("the return of quorum", secs(5), || cluster[0].answers("/readyz", 200));
}

#[test]
fn follows_quorum_within_5_seconds() {
    assert_follows_quorum(&mut Cluster::serving(3));
}

#[test]
fn stays_ready_when_one_of_three_is_lost() {
    let mut cluster = Cluster::serving(3);
    let leader = cluster.leader();
    cluster[(leader + 1) % 3].kill();
    cluster[leader].stays_ready(secs(5));
}

#[test]
fn needs_no_certificate_with_mutual_tls() {
    let mut cluster = Cluster::with_mutual_tls(3);
    cluster.start().wait_ready();
    cluster[0].wait_etcd();
    let control = cluster[0].etcdctl(&["--cert=", "--key=", "--command-timeout=1s", "get", "k"]);
    assert_ne!(control.code, 0, "etcd must refuse a client without a certificate");
    assert_follows_quorum(&mut cluster);
}

#[test]
fn needs_no_user_with_auth_on() {
    let mut cluster = Cluster::new(3);
    cluster.each(|member| member.flag("bcrypt-cost", 4)).start().wait_ready();
    cluster[0].enable_auth();
    let control = cluster[0].etcdctl(&["get", "k"]);
    assert!(control.stderr.contains("user name is empty"), "etcd must refuse: {control:?}");
    // Longer than evidence from before auth may count.
    cluster[0].stays_ready(secs(5));
    cluster[0].etcdctl_flag("user", "root:secret");
    assert_follows_quorum(&mut cluster);
    cluster[1].wait_ready();
}

#[test]
fn an_idle_cluster_gets_no_raft_entry() {
    let mut cluster = Cluster::new(3);
    // An election would add an entry, so a busy machine must not cause one.
    cluster.each(|member| member.flag("election-timeout", 3000)).start().wait_ready();
    let leader = &cluster[cluster.leader()];
    // A new cluster's last entries publish its members and agree on its version.
    let (major, minor, _) = etcd_version();
    poll_until("the cluster's version", PATIENCE, || {
        let body = leader.etcd_get("/version")?.body;
        ensure(body.contains(&format!(r#""etcdcluster":"{major}.{minor}."#)), body)
    });
    let committed = || leader.etcd_metrics().value("etcd_server_proposals_committed_total");
    let mut before = committed();
    if (major, minor) >= (3, 6) {
        // From 3.6 the storage version follows, at the next round of etcd's 4 s monitor.
        leader.stays_ready(secs(5));
        before = committed();
    }

    for member in cluster.iter() {
        member.stays_ready(secs(3));
    }
    assert_eq!(committed(), before);

    leader.etcdctl_ok(&["alarm", "list"]);
    assert!(committed() > before, "control: asking for alarms is a raft entry");
}

#[test]
fn a_lost_quorum_floods_no_log() {
    let (mut watched, mut bare) = (Cluster::serving(3), Cluster::new(3));
    bare.each(|member| member.bare(true)).start()[0].wait_etcd();
    bare.kill_all_but(0);
    watched.kill_all_but(0);
    let (watched, bare) = (&watched[0], &bare[0]);
    watched.wait_phase("waiting-for-quorum");
    poll_until("the control to lose its leader", PATIENCE, || {
        ensure(bare.etcd_metrics().value("etcd_server_has_leader") == 0.0, "a leader")
    });

    let logged_before = watched.launcher_log().len();
    // Elections come at random times, and do not depend on who is watching.
    let etcds_lines = |member: &Member| -> Vec<String> {
        let left_out = ["election", "candidate", "Vote", r#""target":"etcd_launcher"#];
        let counts = |line: &&str| !left_out.iter().any(|word| line.contains(word));
        member.log().lines().filter(counts).map(Into::into).collect()
    };
    // The one read that was in flight is retried by etcd, with two lines a second, until its 7 s
    // time-out. After that nothing may be added; the margin is for etcd's bursts of four lines.
    for (period, extra_lines) in [(secs(8), 30), (secs(10), 6)] {
        let before = [watched, bare].map(|member| etcds_lines(member).len());
        watched.stays_live_and_unready("waiting-for-quorum", period);
        let (in_all, alone) =
            (&etcds_lines(watched)[before[0]..], etcds_lines(bare).len() - before[1]);
        eprintln!("in {period:?} etcd wrote {} lines, and {alone} alone", in_all.len());
        assert!(in_all.len() <= alone + extra_lines, "{}", in_all.join("\n"));
    }

    // Which changes the loss brings is a matter of timing, and a wait may log three new reasons.
    // What is logged at each look at a peer, or more often, comes six times.
    let own = &watched.launcher_log()[logged_before..];
    let news = |line: &Value| ["message", "peer", "check", "state"].map(|key| line[key].clone());
    for line in own {
        let times = own.iter().filter(|other| news(other) == news(line)).count();
        assert!(times <= 3, "the launcher wrote this {times} times: {line}");
    }
}

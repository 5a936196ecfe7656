//! Nothing that a peer does, or fails to do, fails liveness.

use super::*;

/// Each survivor stays live, under writes that cannot succeed, and becomes unready.
fn expect_survival(fault: &str, survivors: &[(&Member, Role)], duration: Duration) {
    let _writes: Vec<_> = survivors.iter().map(|(member, _)| member.keep_writing(100)).collect();
    let cases: Vec<_> =
        survivors.iter().map(|(m, role)| (*m, format!("{fault}; {role}"))).collect();
    expect_all_live(&cases, duration);
    for (member, _) in survivors {
        member.wait_answer("/readyz", 503);
    }
}

/// The indexes of the voters but one, once that one has this role.
fn all_but(cluster: &Cluster, role: Role) -> (usize, [usize; 2]) {
    let survivor = (cluster.leader() + usize::from(role == Role::Follower)) % 3;
    (survivor, [1, 2].map(|step| (survivor + step) % 3))
}

#[test]
fn frozen_peers() {
    let cluster = serving(3, as_is);
    for role in [Role::Leader, Role::Follower] {
        let (survivor, others) = all_but(&cluster, role);
        let signal = |signal| others.iter().for_each(|&other| cluster[other].etcd().signal(signal));
        signal(SIGSTOP);
        expect_survival("Peers frozen", &[(&cluster[survivor], role)], WATCH);
        signal(SIGCONT);
        cluster.wait_ready();
    }
}

#[test]
fn killed_peers() {
    let mut cluster = serving(3, as_is);
    for role in [Role::Leader, Role::Follower] {
        let (survivor, others) = all_but(&cluster, role);
        cluster.kill_all_but(survivor);
        expect_survival("Peers killed", &[(&cluster[survivor], role)], WATCH);
        for other in others {
            cluster[other].start();
        }
        cluster.wait_ready();
    }
}

#[test]
fn links_that_drop_packets_silently() {
    in_own_network(|| {
        let cluster = with_learner(serving(3, as_is), as_is);
        let port = cluster[0].peer_url().rsplit(':').next().unwrap();
        // Dropping only the answers lets members hear peers that do not hear them.
        for (fault, direction) in [("Peers cut off", "dport"), ("Links cut one way", "sport")] {
            let (leader, [follower, third]) = all_but(&cluster, Role::Leader);
            drop_packets(Some(&format!("tcp {direction} {port}")));
            let roles = [(leader, Role::Leader), (follower, Role::Follower), (3, Role::Learner)];
            expect_survival(
                fault,
                &roles.map(|(index, role)| (&cluster[index], role)),
                WATCH + secs(3),
            );
            assert!(cluster[third].stalls().is_empty());
            drop_packets(None);
            cluster.iter().for_each(wait_recovery);
        }
    });
}

#[test]
fn a_long_election() {
    let mut cluster =
        serving(3, |member| member.flag("heartbeat-interval", 500).flag("election-timeout", 5000));
    let (leader, [survivor, other]) = all_but(&cluster, Role::Leader);
    cluster[leader].kill();
    let member = &cluster[survivor];
    member.expect_live_until("A 5 s election time-out; leader killed", || {
        member.put_bytes(100).is_ok()
    });
    cluster[other].kill();
    // `raft` waits for three election time-outs.
    cluster[survivor].expect_live("A 5 s election time-out; no quorum", secs(19));
    cluster[survivor].answers("/readyz", 503).unwrap();
    assert!(cluster[other].stalls().is_empty());
}

#[test]
fn a_learner_with_and_without_its_voter() {
    // Its own gauge forgets that it is a learner once it restarts from a snapshot.
    let mut cluster = Role::Learner.cluster(|member| member.flag("snapshot-count", 5));
    let writes = cluster[0].keep_writing(100);
    cluster[1].expect_live("A learner in step", WATCH);
    drop(writes);
    expect_stuck_while_stopped(&cluster[1], "learner");

    cluster[0].etcd().signal(SIGSTOP);
    expect_survival("Peers frozen", &[(&cluster[1], Role::Learner)], WATCH);
    cluster[0].kill();
    expect_survival("Peers killed", &[(&cluster[1], Role::Learner)], WATCH);

    cluster[1].start().wait_status("its role", |status| status["member"]["role"] == "learner");
    expect_survival("Restarted alone", &[(&cluster[1], Role::Learner)], WATCH);
    cluster[0].start();
    assert_eq!(cluster[1].wait_phase("learner")["member"]["role"], "learner");
}

#[test]
fn a_frozen_peer_whose_socket_is_full() {
    let cluster = serving(2, as_is);
    let (member, peer) = Role::Leader.cast(&cluster);
    let (member, peer) = (&cluster[member], &cluster[peer]);
    member.put_bytes(100).unwrap();
    peer.etcd().signal(SIGSTOP);
    // All at once, before the leader steps down.
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| member.put_bytes(1_000_000).unwrap_err());
        }
    });
    member.expect_live("One of two voters, its frozen peer's socket full", DISK_WATCH);
    member.answers("/readyz", 503).unwrap();
    peer.etcd().signal(SIGCONT);
    assert!(member.wait_ready().stalls().is_empty());
}

/// The member hears its peer, and nothing that it sends is ever counted as sent.
#[test]
fn a_peer_that_is_heard_but_cannot_be_reached() {
    let mut cluster = Cluster::new(2);
    let proxies: Vec<_> = cluster.iter_mut().map(Proxy::before).collect();
    let list = cluster.initial_cluster();
    cluster.each(|member| member.watched().flag("initial-cluster", &list)).start();
    for role in [Role::Leader, Role::Follower] {
        let (member, peer) = role.cast(cluster.wait_ready());
        let id = cluster[peer].id();
        let series = format!(r#"etcd_network_peer_received_bytes_total{{From="{id:x}"}}"#);
        let heard = || cluster[member].etcd_metrics().value(&series);
        poll_until("both streams", PATIENCE, || {
            let streams = cluster[member].log().matches("established").count();
            ensure(streams >= 4, streams)
        });
        proxies[peer].set(Passage::Mute);
        proxies[member].set(Passage::Reset);
        let survivor = [(&cluster[member], role)];
        expect_survival("A peer is heard, but its proxy is mute", &survivor, WATCH + secs(3));
        let before = heard();
        poll_until("the old stream", PATIENCE, || ensure(heard() > before, "it is silent"));
        proxies.iter().for_each(|proxy| proxy.set(Passage::Open));
    }
}

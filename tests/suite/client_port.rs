//! A member is ready if, and only if, a new client would be served.

use std::net::TcpStream;

use etcd_launcher_tests::*;

fn idle_clients(member: &Member, count: usize) -> Vec<TcpStream> {
    (0..count).map(|_| TcpStream::connect(member.client_address()).unwrap()).collect()
}

#[track_caller]
fn assert_no_read(member: &Member) {
    let read = member.etcdctl(&["--dial-timeout=1s", "--command-timeout=1s", "get", "key"]);
    assert_ne!(read.code, 0, "control: a new client must get no answer");
}

#[test]
fn few_descriptors_are_a_risk_and_none_is_unready() {
    let mut member = Member::new("a");
    // etcd keeps 150 for itself, which leaves 200.
    member.behind(&["prlimit", "--nofile=350:350"]).start().wait_ready();
    member.expect_no_risk("descriptors");
    let many = idle_clients(&member, 165);
    member.expect_risk("descriptors", "descriptors").wait_ready();
    let too_many = idle_clients(&member, 60);
    assert_no_read(member.expect_unready("client_port", "descriptor"));
    drop((many, too_many));
    member.wait_ready().expect_no_risk("descriptors");
}

#[test]
fn no_descriptor_is_unready_without_a_certificate_that_a_client_may_use() {
    let (authority, mut member) = (Certificates::authority(), Member::new("a"));
    member.mutual_tls(&authority).flag("enable-grpc-gateway", false);
    authority.issue_for("serverAuth", "a", member.ip());
    member.behind(&["prlimit", "--nofile=256:256"]).start().wait_ready();
    let clients = idle_clients(&member, 130);
    member.expect_unready("client_port", "descriptor");
    drop(clients);
    member.wait_ready();
}

fn port(url: &str) -> &str {
    url.rsplit(':').next().unwrap()
}

#[test]
fn dropped_packets_are_unready() {
    expect_unready_and_live_while_packets_drop(as_is);
}

#[test]
fn dropped_packets_are_no_stall_where_the_client_port_is_all_that_is_observed() {
    expect_unready_and_live_while_packets_drop(|member| member.switch("no-metrics-listener"));
}

fn expect_unready_and_live_while_packets_drop(set_up: fn(&mut Member) -> &mut Member) {
    in_own_network(|| {
        let mut member = Member::new("a");
        set_up(&mut member).start().wait_ready();
        drop_packets(Some(&format!("tcp dport {}", port(member.client_url()))));
        assert_no_read(member.expect_unready("client_port", "no connection"));
        member.expect_live("", WATCH);
        assert!(member.stalls().is_empty());
        drop_packets(None);
        member.wait_ready();
    });
}

#[test]
fn a_follower_that_cannot_send_to_its_peers_is_unready() {
    in_own_network(|| {
        let mut cluster = Cluster::new(3);
        // A busy machine must not cause an election.
        cluster.each(|member| member.flag("election-timeout", 3000)).start().wait_ready();
        let leader = cluster.leader();
        let follower = &cluster[(leader + 1) % 3];
        // A member sends on the streams that its peers opened, and hears on those that it opened.
        let sent = format!("ip saddr {} tcp sport {}", follower.ip(), port(follower.peer_url()));
        drop_packets(Some(&sent));
        assert_no_read(follower.expect_unready("linearizable_read", "linearizable read"));
        assert_eq!(follower.etcd_metrics().value("etcd_server_has_leader"), 1.0);
        cluster[leader].wait_ready();
        drop_packets(None);
        follower.wait_ready();
    });
}

#[test]
fn a_jwt_key_that_can_only_verify_is_ready() {
    let (keys, mut member) = (Certificates::authority(), Member::new("a"));
    member.flag("auth-token", format!("jwt,pub-key={},sign-method=ES256", keys.ca()));
    member.flag("bcrypt-cost", 4).start().wait_ready().enable_auth();
    let login = member.etcdctl(&["--user=root:secret", "get", "key"]);
    assert_ne!(login.code, 0, "control: this member must be unable to sign a token");
    // A restart leaves no evidence from before auth.
    member.start().wait_ready().stays_ready(secs(5));
}

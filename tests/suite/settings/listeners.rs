//! Listeners of every kind.

use super::*;

#[test]
fn no_settings_at_all() {
    in_own_network(|| {
        let mut member = Member::new("default");
        member.command(&[etcd()]).etcdctl_flag("endpoints", "http://localhost:2379");
        assert_unchanged_and_observed(&mut member, 1);
    });
}

#[test]
fn ipv6_only() {
    in_own_network(|| {
        let mut member = member();
        member.clients_on("http://[::1]:2379").peers_on("http://[::1]:2380");
        assert_unchanged_and_observed(member.option("listen", "[::1]:9095"), 1);
        assert_unchanged_and_observed(
            member.wipe().flag("listen-metrics-urls", "http://[::1]:81"),
            0,
        );
    });
}

#[test]
fn a_host_with_no_ipv4_address() {
    in_own_network(|| {
        let mut member = member();
        let remove = ["ip", "address", "del", "127.0.0.1/8", "dev", "lo"];
        Process::spawn(&remove, &[], &member.work_dir()).wait().success();
        member.clients_on("http://[::1]:2379").peers_on("http://[::1]:2380");
        compare_with_bare_etcd(member.option("listen", "[::1]:9095"));
        member.wait_ready();
    });
}

#[test]
fn wildcards() {
    in_own_network(|| {
        for host in ["0.0.0.0", "[::]"] {
            let mut member = member();
            member.flag("listen-client-urls", format!("http://{host}:22379"));
            member.flag("listen-peer-urls", format!("http://{host}:22380"));
            member.flag("listen-metrics-urls", format!("http://{host}:22381"));
            assert_unchanged_and_observed(&mut member, 0);
        }
    });
}

#[test]
fn a_unix_client_listener() {
    // The one form that every version takes: a file of this name in the working directory.
    assert_unchanged_and_observed(member().clients_on("unix://localhost:1"), 1);
}

#[test]
fn a_unix_metrics_listener_is_kept() {
    let mut member = member();
    member.flag("listen-metrics-urls", "unix://localhost:2");
    assert!(compare_with_bare_etcd(&mut member) <= 1);
    assert!(member.wait_ready().work_dir().join("localhost:2").exists());
}

#[test]
fn an_https_metrics_listener_is_kept() {
    let (mut member, authority) = (member(), Certificates::authority());
    let url = member.mutual_tls(&authority).url(22381);
    assert_unchanged_and_observed(member.flag("listen-metrics-urls", url), 1);
}

#[test]
fn no_metrics_listener_uses_the_client_port() {
    assert_unchanged_and_observed(member().switch("no-metrics-listener"), 0);
}

#[test]
fn listen_client_http_urls() {
    let mut member = member();
    let url = member.url(22382);
    member.flag("listen-client-http-urls", url);
    let version = etcd_version();
    if version < (3, 4, 25) || ((3, 5, 0)..(3, 5, 8)).contains(&version) {
        return assert_refused_alike(&mut member, "listen-client-http-urls");
    }
    assert_unchanged_and_observed(&mut member, 1);
    // The client port now speaks only gRPC, so the launcher must turn to the HTTP one.
    assert_unchanged_and_observed(member.wipe().switch("no-metrics-listener"), 0);
}

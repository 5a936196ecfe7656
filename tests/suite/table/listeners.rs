//! A listener that will never accept again is stuck. One that cannot accept for now is not.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

const DESCRIPTORS: usize = 256;

fn limited(member: &mut Member) -> &mut Member {
    member.behind(&[tool("prlimit"), format!("--nofile={DESCRIPTORS}")])
}

fn connections(address: &str, count: usize) -> Vec<TcpStream> {
    (0..count).map(|_| TcpStream::connect(address).unwrap()).collect()
}

/// Whether a new connection gets any reaction. A TLS port reacts by closing it.
fn accepts(address: &str) -> bool {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(secs(1))).unwrap();
    stream.write_all(b"GET /version HTTP/1.0\r\nHost: etcd\r\n\r\n").unwrap();
    !stream.read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

#[test]
fn a_dead_accept_loop_is_stuck() {
    let mut cluster = Cluster::with_mutual_tls(1);
    cluster.each(Member::watched).each(limited).start().wait_ready();
    let member = &cluster[0];
    let address = member.peer_url().trim_start_matches("https://");
    assert!(accepts(address));
    // The loop ends at its first error, and closes the connections that it had accepted.
    let held = connections(address, DESCRIPTORS + 20);
    poll_until("the loop to end", PATIENCE, || ensure(!accepts(address), "it accepts"));
    drop(held);
    member.expect_stuck("A TLS listener's accept loop is dead", "listener");
    assert!(member.etcd().descriptors() < DESCRIPTORS / 2);
    assert!(!accepts(address));
}

#[track_caller]
fn expect_live_until_closed(case: &str, member: &Member, held: Vec<TcpStream>) {
    member.expect_live(case, WATCH);
    assert!(!accepts(&member.client_address()), "{case}: a new client got in");
    drop(held);
    poll_until("room", PATIENCE, || ensure(accepts(&member.client_address()), "none"));
    assert!(member.wait_ready().stalls().is_empty(), "{:?}", member.stalls());
}

#[test]
fn a_full_client_port_is_live() {
    let cluster = serving(1, limited);
    // etcd keeps 150 descriptors from its clients.
    let held = connections(&cluster[0].client_address(), 130);
    expect_live_until_closed("The client port is full", &cluster[0], held);
}

#[test]
fn a_member_out_of_descriptors_is_live() {
    let cluster = serving(1, limited);
    // This port has no limit of its own, and never closes an idle connection.
    let (held, etcd) = (connections(&cluster[0].metrics_address(), DESCRIPTORS), cluster[0].etcd());
    poll_until("the limit", PATIENCE, || {
        ensure(etcd.descriptors() >= DESCRIPTORS, etcd.descriptors())
    });
    expect_live_until_closed("Out of descriptors", &cluster[0], held);
}

#[test]
fn a_storm_of_connections_is_live() {
    let cluster = serving(1, as_is);
    let member = &cluster[0];
    // Slow to accept, so that the queues are never seen empty.
    let slow = member.delay_calls("accept4", None, Duration::from_millis(20));
    let made = Arc::new(AtomicUsize::new(0));
    let peer_address = member.peer_url().trim_start_matches("http://").to_owned();
    let storms = [member.client_address(), peer_address].map(|address| {
        let made = made.clone();
        Repeating::every(Duration::from_millis(5), move || {
            made.fetch_add(TcpStream::connect(&address).is_ok().into(), Ordering::Relaxed);
        })
    });
    member.expect_live("More connections than etcd can accept", WATCH);
    assert!(!accepts(&member.client_address()), "no queue after {made:?} connections");
    drop((storms, slow));
    assert!(member.wait_ready().stalls().is_empty(), "{:?}", member.stalls());
}

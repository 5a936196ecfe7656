//! The standalone server, on loopback.

mod common;

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use common::{LAST_PROBE, expect_ok, in_time, send, until_closed};
use healthz::{Handler, Health, Limits, Response, Server, text_response};
use hyper::{Request, StatusCode, body::Incoming};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::sleep;

const PROBE: &str = "GET /livez HTTP/1.1\r\n\r\n";
const HALF_SENT: &str = "GET /livez HTTP/1.1\r\n";
const LARGE: &str = "GET /large HTTP/1.1\r\n\r\n";
/// More than the kernel buffers between the server and a client that does not read.
const LARGE_BYTES: usize = 2 << 20;
const SHORT: Duration = Duration::from_millis(200);

/// Limits that never time out, so that each test shows the one mechanism that it turns on.
fn patient(max_connections: usize) -> Limits {
    Limits {
        max_connections,
        header_timeout: Duration::MAX,
        idle_timeout: Duration::MAX,
        shutdown_timeout: Duration::MAX,
        ..Limits::default()
    }
}

fn routes(request: &Request<Incoming>, peer: SocketAddr) -> Response {
    match request.uri().path() {
        "/large" => text_response(StatusCode::OK, vec![b'x'; LARGE_BYTES]),
        "/peer" => text_response(StatusCode::OK, peer.to_string()),
        "/panic" => panic!("a handler's bug"),
        _ => Health::new().handle(request, peer),
    }
}

async fn bind(limits: Limits) -> (Server, SocketAddr) {
    let server = Server::bind("127.0.0.1:0").await.unwrap().limits(limits);
    let address = server.local_addr().unwrap();
    (server, address)
}

async fn start(limits: Limits) -> SocketAddr {
    let (server, address) = bind(limits).await;
    tokio::spawn(server.serve(routes, pending::<()>()));
    address
}

async fn start_stoppable(limits: Limits) -> (SocketAddr, oneshot::Sender<()>, JoinHandle<()>) {
    let (server, address) = bind(limits).await;
    let (stop, stopped) = oneshot::channel();
    (address, stop, tokio::spawn(server.serve(routes, stopped)))
}

/// One request and its answer on a connection that stays open.
async fn probe_on(stream: &mut TcpStream) {
    stream.write_all(PROBE.as_bytes()).await.unwrap();
    let mut answer = Vec::new();
    while !answer.ends_with(b"\r\n\r\nok\n") {
        assert_ne!(in_time(stream.read_buf(&mut answer)).await.unwrap(), 0, "closed");
    }
}

/// A client whose large answer has begun and cannot finish until it reads.
async fn not_reading(address: SocketAddr) -> TcpStream {
    let stream = send(address, LARGE);
    in_time(stream.peek(&mut [0])).await.unwrap();
    stream
}

#[tokio::test]
async fn answers_arrive_whole_even_after_a_half_close() {
    let address = start(patient(8)).await;
    for (request, start, end) in [
        ("GET /livez HTTP/1.0\r\n\r\n", "HTTP/1.0 200", "\r\n\r\nok\n"),
        ("HEAD /livez HTTP/1.1\r\n\r\n", "HTTP/1.1 200", "\r\n\r\n"),
        ("GET /other HTTP/1.1\r\n\r\n", "HTTP/1.1 404", "not found\n"),
        ("POST /livez HTTP/1.1\r\ncontent-length: 1\r\n\r\nx", "HTTP/1.1 405", "allowed\n"),
        ("\x16\x03\x01 not HTTP", "HTTP/1.1 400", "\r\n\r\n"),
    ] {
        let mut stream = send(address, request);
        stream.shutdown().await.unwrap();
        let answer = until_closed(&mut stream).await;
        assert!(answer.starts_with(start) && answer.ends_with(end), "{request:?}: {answer:?}");
    }
}

#[tokio::test]
async fn the_handler_sees_the_peer_and_its_panic_closes_one_connection() {
    let address = start(patient(8)).await;
    assert_eq!(until_closed(&mut send(address, "GET /panic HTTP/1.1\r\n\r\n")).await, "");
    let mut stream = send(address, "GET /peer HTTP/1.0\r\n\r\n");
    assert!(until_closed(&mut stream).await.ends_with(&stream.local_addr().unwrap().to_string()));
}

#[tokio::test]
async fn a_head_past_the_limit_gets_431() {
    for (limit, size, status) in [
        (8192, 8192, "200"),
        (8192, 8193, "431"),
        (8192, 20_000, "431"),
        (100, 100, "200"),
        (100, 101, "431"),
    ] {
        let address = start(Limits { max_head_bytes: limit, ..patient(8) }).await;
        let head = format!("{:x<1$}\r\n\r\n", "GET /livez HTTP/1.0\r\npad: ", size - 4);
        let answer = until_closed(&mut send(address, &head)).await;
        assert_eq!(answer.split(' ').nth(1), Some(status), "{size} of {limit}");
    }
}

#[tokio::test]
async fn the_header_timeout_closes_silent_and_trickling_clients() {
    let address = start(Limits { header_timeout: SHORT, ..patient(8) }).await;
    let mut answered = send(address, PROBE);
    let (mut silent, mut trickling) = (send(address, ""), send(address, HALF_SENT));
    in_time(async {
        while trickling.write_all(b"x").await.is_ok() {
            sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
    assert_eq!(until_closed(&mut silent).await, "");
    probe_on(&mut answered).await;
}

#[tokio::test]
async fn the_idle_timeout_runs_from_the_last_request() {
    let address = start(Limits { idle_timeout: SHORT, ..patient(8) }).await;
    let mut silent = send(address, "");
    let mut blocked = not_reading(address).await;
    let mut idle = send(address, "");
    let first_request = Instant::now();
    let mut last_request = first_request;
    while last_request - first_request < 2 * SHORT {
        last_request = Instant::now();
        probe_on(&mut idle).await;
    }
    assert_eq!(until_closed(&mut idle).await, "");
    assert!(last_request.elapsed() >= SHORT);
    assert!(until_closed(&mut blocked).await.len() < LARGE_BYTES);
    probe_on(&mut silent).await;
}

#[tokio::test]
async fn the_quietest_connection_is_shed_whatever_it_is_doing() {
    let address = start(patient(5)).await;
    let mut oldest_but_active = send(address, "");
    let silent = send(address, "");
    let half_sent = send(address, HALF_SENT);
    let blocked = not_reading(address).await;
    let mut idle = send(address, "");
    probe_on(&mut idle).await;
    probe_on(&mut oldest_but_active).await;

    let mut newcomers = Vec::new();
    for mut victim in [silent, half_sent, blocked, idle] {
        let mut newcomer = send(address, "");
        probe_on(&mut newcomer).await;
        newcomers.push(newcomer);
        assert!(until_closed(&mut victim).await.len() < LARGE_BYTES);
    }
    for survivor in newcomers.iter_mut().chain([&mut oldest_but_active]) {
        probe_on(survivor).await;
    }
}

async fn probes_survive_a_burst(grace: Duration) {
    let address = start(Limits { grace, ..patient(16) }).await;
    // All of these wait in the backlog, which tokio's default of 128 would not hold.
    let requests = ["", LAST_PROBE, HALF_SENT, ""].repeat(50);
    let mut clients: Vec<_> = requests.iter().map(|request| send(address, request)).collect();
    for probe in clients.iter_mut().skip(1).step_by(4) {
        expect_ok(probe).await;
    }
    assert_eq!(until_closed(&mut clients[0]).await, "");
}

#[tokio::test]
async fn a_request_that_has_arrived_is_read_before_shedding_even_with_no_grace() {
    probes_survive_a_burst(Duration::ZERO).await;
}

#[tokio::test]
async fn every_probe_in_a_burst_is_answered() {
    probes_survive_a_burst(Limits::default().grace).await;
}

#[tokio::test]
async fn a_request_may_follow_its_connection_by_the_grace() {
    let address = start(Limits { grace: Duration::MAX, ..patient(1) }).await;
    let mut late = send(address, "");
    let mut next = send(address, LAST_PROBE);
    sleep(SHORT).await;
    assert!(next.try_read(&mut [0]).is_err(), "admitted past the limit");
    probe_on(&mut late).await;
    drop(late);
    expect_ok(&mut next).await;
}

#[tokio::test]
async fn a_pipelining_client_takes_turns() {
    let (server, address) = bind(patient(8)).await;
    let peers = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&peers);
    let handler = move |request: &Request<Incoming>, peer: SocketAddr| {
        log.lock().unwrap().push(peer);
        routes(request, peer)
    };
    tokio::spawn(server.serve(handler, pending::<()>()));
    let mut pipelining = send(address, &(PROBE.repeat(200) + LAST_PROBE));
    let mut probe = send(address, LAST_PROBE);
    expect_ok(&mut probe).await;
    assert_eq!(until_closed(&mut pipelining).await.matches("\r\n\r\nok\n").count(), 201);
    let place = peers.lock().unwrap().iter().position(|p| *p == probe.local_addr().unwrap());
    assert!(place.unwrap() <= 2, "answered after {place:?} others");
}

#[tokio::test]
async fn a_wrap_is_part_of_its_connection() {
    let handshake = |mut stream: TcpStream| async move {
        match stream.read_u8().await? {
            b'!' => Ok(stream),
            _ => Err(io::Error::other("bad handshake")),
        }
    };
    // A stalled handshake ends by shedding, then by the time limit.
    for limits in [patient(1), Limits { header_timeout: SHORT, ..patient(8) }] {
        let (server, address) = bind(limits).await;
        tokio::spawn(server.serve_with(handshake, Health::new(), pending::<()>()));
        let mut stalled = send(address, "");
        assert_eq!(until_closed(&mut send(address, LAST_PROBE)).await, "");
        expect_ok(&mut send(address, &format!("!{LAST_PROBE}"))).await;
        assert_eq!(until_closed(&mut stalled).await, "");
    }
}

#[tokio::test]
async fn shutdown_closes_idle_connections_and_finishes_answers() {
    let (address, stop, serving) = start_stoppable(patient(8)).await;
    let (mut silent, mut idle) = (send(address, ""), send(address, ""));
    let mut half_sent = send(address, HALF_SENT);
    probe_on(&mut idle).await;
    let mut blocked = not_reading(address).await;

    stop.send(()).unwrap();
    assert_eq!(until_closed(&mut silent).await, "");
    assert_eq!(until_closed(&mut idle).await, "");
    assert!(!serving.is_finished());
    half_sent.write_all(b"\r\n").await.unwrap();
    expect_ok(&mut half_sent).await;
    assert!(until_closed(&mut blocked).await.len() > LARGE_BYTES);
    in_time(serving).await.unwrap();
}

#[tokio::test]
async fn shutdown_is_bounded() {
    let (address, stop, serving) =
        start_stoppable(Limits { shutdown_timeout: SHORT, ..patient(8) }).await;
    let mut blocked = not_reading(address).await;
    stop.send(()).unwrap();
    in_time(serving).await.unwrap();
    assert!(until_closed(&mut blocked).await.len() < LARGE_BYTES);
}

#[test]
fn the_server_runs_as_the_main_future_of_its_own_thread() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let serving = runtime();
    let (server, address) = serving.block_on(bind(patient(4)));
    let (stop, stopped) = oneshot::channel::<()>();
    let thread = std::thread::spawn(move || serving.block_on(server.serve(Health::new(), stopped)));
    runtime().block_on(async { expect_ok(&mut send(address, LAST_PROBE)).await });
    drop(stop);
    thread.join().unwrap();
}

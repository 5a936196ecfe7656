//! Whatever sits on a peer's launcher port is held to limits, and never touches `/livez`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use etcd_launcher_tests::*;
use nix::sys::signal::Signal::SIGSTOP;
use serde_json::json;

/// What to do with a connection whose request has been read.
type Conduct = Box<dyn Fn(&mut TcpStream) + Send + Sync>;

/// Also returns how many requests it has had.
fn impostor(address: &str, conduct: Conduct) -> (Repeating, Arc<Mutex<u32>>) {
    let listener = TcpListener::bind(address).unwrap();
    listener.set_nonblocking(true).unwrap();
    let (conduct, requests) = (Arc::new(conduct), Arc::new(Mutex::new(0)));
    let counted = requests.clone();
    let accepting = Repeating::every(Duration::from_millis(20), move || {
        while let Ok((mut stream, _)) = listener.accept() {
            let (conduct, counted) = (conduct.clone(), counted.clone());
            thread::spawn(move || {
                _ = stream.read(&mut [0; 1024]);
                *counted.lock().unwrap() += 1;
                conduct(&mut stream);
            });
        }
    });
    (accepting, requests)
}

fn answering(body: serde_json::Value) -> Conduct {
    Box::new(move |stream| _ = write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}"))
}

fn with_a_bare_member() -> Cluster {
    let mut cluster = Cluster::new(3);
    cluster[0].bare(true);
    cluster.start()[1].wait_tolerance(1);
    cluster
}

#[test]
fn an_endless_silent_or_foreign_answer_vouches_for_nobody() {
    let cluster = with_a_bare_member();
    let endless: Conduct = Box::new(|stream| {
        _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
        while stream.write_all(&[b' '; 4096]).is_ok() {}
    });
    let silent: Conduct = Box::new(|stream| _ = stream.read(&mut [0]));
    let foreign = answering(json!({"id": format!("{:x}", cluster[2].id()), "read_ms": 0}));
    cluster[0].etcd().signal(SIGSTOP);
    for conduct in [endless, silent, foreign] {
        let (serving, requests) = impostor(cluster[0].listen(), conduct);
        poll_until("requests", PATIENCE, || ensure(*requests.lock().unwrap() >= 2, "too few"));
        assert_eq!(cluster[1].safe_to_stop(Duration::ZERO).code, 1);
        drop(serving);
        poll_until("the port", PATIENCE, || {
            TcpListener::bind(cluster[0].listen()).map_err(|e| e.to_string())
        });
    }
    assert!(cluster[1].wait_ready().stalls().is_empty());
    assert!(cluster[1].launcher().resident_kib() < 64 << 10);
}

#[test]
fn a_peers_words_stay_short_text() {
    let cluster = with_a_bare_member();
    let obstacle = format!("one\ntwo\x1b[2J{}", "x".repeat(8000));
    let told = json!({"id": format!("{:x}", cluster[0].id()), "obstacle": obstacle, "steady_ms": u64::MAX});
    let _impostor = impostor(cluster[0].listen(), answering(told));
    let status = cluster[1].wait_tolerance(0);
    assert_eq!(peer(&status, "a")["reason"], obstacle[..200]);
    let said = cluster[1].safe_to_stop(Duration::ZERO).stdout;
    let shown = run_launcher(&["status", "--listen", cluster[1].listen()]).success();
    for text in [said, shown] {
        assert!(text.contains(r"one\ntwo\u{1b}[2J") && !text.contains('\x1b'), "{text}");
    }
}

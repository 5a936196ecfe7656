//! A server whose process runs out of descriptors. The limit is the whole process's, so this file
//! holds one test.
#![cfg(unix)]

mod common;

use std::cell::Cell;
use std::fs::File;
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::time::{Duration, Instant};

use common::{LAST_PROBE, expect_ok, send, until_closed};
use healthz::{Health, Limits, Server};
use nix::sys::resource::{Resource, setrlimit};

#[tokio::test]
async fn without_descriptors_the_server_waits_and_with_a_few_it_sheds() {
    setrlimit(Resource::RLIMIT_NOFILE, 100, 100).unwrap();
    assert_eq!(Limits::default().max_connections, 36);
    let limits = Limits { header_timeout: Duration::MAX, ..Limits::default() };
    let server = Server::bind("127.0.0.1:0").await.unwrap().limits(limits);
    let address = server.local_addr().unwrap();
    let mut silent: Vec<_> = (0..10).map(|_| send(address, "")).collect();
    let mut probe = send(address, LAST_PROBE);
    let mut files: Vec<_> = (0..100).map_while(|_| File::open("/dev/null").ok()).collect();

    let polls = Cell::new(0);
    let mut serving = pin!(server.serve(Health::new(), pending::<()>()));
    let counted = poll_fn(|cx| {
        polls.set(polls.get() + 1);
        serving.as_mut().poll(cx)
    });
    let client = async {
        let start = Instant::now();
        tokio::time::sleep(Duration::from_millis(200)).await;
        assert!(probe.try_read(&mut [0]).is_err(), "answered with no descriptor free");
        assert!(polls.get() < start.elapsed().as_millis() / 5, "spun {} times", polls.get());

        files.truncate(files.len() - 3);
        expect_ok(&mut probe).await;
        assert_eq!(until_closed(&mut silent[0]).await, "");
    };
    tokio::select! {
        () = counted => panic!("the server stopped"),
        () = client => {}
    }
}

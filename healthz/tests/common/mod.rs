//! A loopback client for servers that the tests start.

use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

pub const LAST_PROBE: &str = "GET /livez HTTP/1.1\r\nconnection: close\r\n\r\n";

/// Connects and sends without yielding, so that a server on the same thread sees nothing yet.
pub fn send(address: SocketAddr, request: &str) -> TcpStream {
    let mut stream = std::net::TcpStream::connect_timeout(&address, DEADLINE).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream.set_nonblocking(true).unwrap();
    TcpStream::from_std(stream).unwrap()
}

const DEADLINE: Duration = Duration::from_secs(30);

pub async fn in_time<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future).await.expect("the deadline passed")
}

/// Everything that arrives before the server closes or resets the connection.
pub async fn until_closed(stream: &mut TcpStream) -> String {
    let mut received = Vec::new();
    let _ = in_time(stream.read_to_end(&mut received)).await;
    String::from_utf8(received).unwrap()
}

pub async fn expect_ok(stream: &mut TcpStream) {
    let answer = until_closed(stream).await;
    assert!(answer.starts_with("HTTP/1.1 200") && answer.ends_with("\r\n\r\nok\n"), "{answer:?}");
}

//! A blocking HTTP client that is just enough for probes.

use std::fmt;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use crate::binaries::{command, tool};
use crate::{Check, Outcome, ensure, secs};

/// A complete answer.
#[derive(Debug)]
pub struct Response {
    /// The status code.
    pub code: u16,
    /// Everything after the headers.
    pub body: String,
}

impl Response {
    /// The body, if the status code is `code`.
    pub fn with_code(self, code: u16) -> Check<String> {
        ensure(self.code == code, &self).map(|()| self.body)
    }
}

impl fmt::Display for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.code, self.body)
    }
}

/// Sends a GET request to `IP:PORT`.
pub fn get(address: &str, path: &str) -> Check<Response> {
    request("GET", address, path)
}

/// Sends a GET request over TLS, and verifies the server only if a CA is given.
pub fn get_securely(address: &str, path: &str, ca: Option<&str>) -> Check<Response> {
    let mut curl = command(tool("curl"));
    curl.args(["--silent", "--show-error", "--include", "--max-time", "15", "--noproxy", "*"]);
    curl.args(ca.map_or(vec!["--insecure"], |ca| vec!["--cacert", ca]));
    let text = Outcome::of(curl.arg(format!("https://{address}{path}"))).ok()?;
    parse(&text).ok_or(text)
}

/// Sends a request without a body to `IP:PORT`.
pub fn request(method: &str, address: &str, path: &str) -> Check<Response> {
    // Longer than etcd's own request time-out, so that its failures are seen as answers.
    request_within(secs(15), method, address, path)
}

/// Like [`request`], with a time-out for connecting and for each read.
pub fn request_within(
    timeout: Duration,
    method: &str,
    address: &str,
    path: &str,
) -> Check<Response> {
    send(timeout, method, address, path, "")
}

/// Sends a POST request to `IP:PORT`.
pub fn post(timeout: Duration, address: &str, path: &str, body: &str) -> Check<Response> {
    send(timeout, "POST", address, path, body)
}

fn send(timeout: Duration, method: &str, address: &str, path: &str, body: &str) -> Check<Response> {
    // HTTP/1.0 rules out chunks and keep-alive.
    let length =
        if body.is_empty() { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
    let request = format!("{method} {path} HTTP/1.0\r\nHost: {address}\r\n{length}\r\n{body}");
    let describe = |problem: String| format!("{method} {address}{path}: {problem}");
    let text = exchange(timeout, address, &request).map_err(|error| describe(error.to_string()))?;
    parse(&text).ok_or_else(|| describe(format!("not HTTP: {text:?}")))
}

fn exchange(timeout: Duration, address: &str, request: &str) -> io::Result<String> {
    let socket: SocketAddr = address.parse().map_err(io::Error::other)?;
    let mut stream = TcpStream::connect_timeout(&socket, timeout)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))?;
    stream.write_all(request.as_bytes())?;
    let mut text = String::new();
    stream.read_to_string(&mut text)?;
    Ok(text)
}

fn parse(text: &str) -> Option<Response> {
    let (head, body) = text.split_once("\r\n\r\n")?;
    Some(Response { code: head.split(' ').nth(1)?.parse().ok()?, body: body.to_owned() })
}

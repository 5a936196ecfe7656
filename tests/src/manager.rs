//! A mock of systemd's notification socket.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use crate::{Check, Member, PATIENCE, Repeating, ensure, holds_for, poll_until, secs};

/// Stands in for systemd, with a watchdog of 2 s.
pub struct Manager {
    lines: Receiver<String>,
    _reader: Repeating,
    /// The value of `NOTIFY_SOCKET`.
    pub name: String,
}

impl Manager {
    /// Listens to `member` on a socket in its working directory.
    pub fn at_path(member: &mut Member) -> Self {
        let path = member.work_dir().join("notify");
        Self::new(member, UnixDatagram::bind(&path).expect("a socket"), path.display().to_string())
    }

    /// Listens to `member` on an abstract socket.
    pub fn at_abstract_name(member: &mut Member) -> Self {
        let name = member.work_dir().display().to_string();
        let address = SocketAddr::from_abstract_name(&name).expect("a short name");
        Self::new(member, UnixDatagram::bind_addr(&address).expect("a socket"), format!("@{name}"))
    }

    fn new(member: &mut Member, socket: UnixDatagram, name: String) -> Self {
        socket.set_nonblocking(true).expect("the socket is ours");
        member.env("NOTIFY_SOCKET", &name).env("WATCHDOG_USEC", 2_000_000);
        // The kernel queues as few as ten datagrams, and a line that was lost would go unheard.
        let (heard, lines) = mpsc::channel();
        let reader = Repeating::every(Duration::from_millis(10), move || {
            let mut buffer = [0; 4096];
            while let Ok(length) = socket.recv(&mut buffer) {
                for line in String::from_utf8_lossy(&buffer[..length]).lines() {
                    let _ = heard.send(line.to_owned());
                }
            }
        });
        Self { lines, _reader: reader, name }
    }

    /// The lines that have come since the last call.
    pub fn news(&self) -> Vec<String> {
        self.lines.try_iter().collect()
    }

    /// The lines before the next one that starts with `prefix`.
    #[track_caller]
    pub fn until(&self, prefix: &str) -> Vec<String> {
        let mut lines = Vec::new();
        poll_until(prefix, PATIENCE, || {
            lines.extend(self.news());
            let at = lines.iter().position(|line| line.starts_with(prefix));
            at.map(|at| lines[..at].to_vec()).ok_or_else(|| format!("{lines:?}"))
        })
    }

    /// Sees that no line starts with one of `prefixes`, of those that have come and for 3 s more.
    #[track_caller]
    pub fn hears_no(&self, prefixes: &[&str]) {
        holds_for(&format!("no {prefixes:?}"), secs(3), || self.heard_no(prefixes));
    }

    /// Checks that none of the lines that have come starts with one of `prefixes`.
    pub fn heard_no(&self, prefixes: &[&str]) -> Check {
        let lines = self.news();
        let heard = lines.iter().any(|line| prefixes.iter().any(|prefix| line.starts_with(prefix)));
        ensure(!heard, format!("{lines:?}"))
    }
}

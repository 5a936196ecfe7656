//! What the launcher tells systemd, as a mock of its socket hears it.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Instant;

use etcd_launcher_tests::*;
use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};

const PING: &str = "WATCHDOG=1";
const EXTEND: &str = "EXTEND_TIMEOUT_USEC=";

struct Manager {
    socket: UnixDatagram,
    name: String,
}

impl Manager {
    fn at_path(member: &mut Member) -> Self {
        let path = member.work_dir().join("notify");
        Self::new(member, UnixDatagram::bind(&path).unwrap(), path.display().to_string())
    }

    fn at_abstract_name(member: &mut Member) -> Self {
        let name = member.work_dir().display().to_string();
        let address = SocketAddr::from_abstract_name(&name).unwrap();
        Self::new(member, UnixDatagram::bind_addr(&address).unwrap(), format!("@{name}"))
    }

    fn new(member: &mut Member, socket: UnixDatagram, name: String) -> Self {
        socket.set_nonblocking(true).unwrap();
        member.env("NOTIFY_SOCKET", &name).env("WATCHDOG_USEC", 2_000_000);
        Self { socket, name }
    }

    /// The lines that have come since the last call.
    fn news(&self) -> Vec<String> {
        let (mut lines, mut buffer) = (Vec::new(), [0; 4096]);
        while let Ok(length) = self.socket.recv(&mut buffer) {
            lines.extend(String::from_utf8_lossy(&buffer[..length]).lines().map(String::from));
        }
        lines
    }

    /// The lines before the next one that starts with `prefix`.
    #[track_caller]
    fn until(&self, prefix: &str) -> Vec<String> {
        let mut lines = Vec::new();
        poll_until(prefix, PATIENCE, || {
            lines.extend(self.news());
            let at = lines.iter().position(|line| line.starts_with(prefix));
            at.map(|at| lines[..at].to_vec()).ok_or_else(|| format!("{lines:?}"))
        })
    }

    #[track_caller]
    fn hears_no(&self, prefixes: &[&str]) {
        holds_for(&format!("no {prefixes:?}"), secs(3), || {
            let lines = self.news();
            ensure(prefixes.iter().all(|prefix| count(&lines, prefix) == 0), format!("{lines:?}"))
        });
    }
}

fn count(lines: &[String], prefix: &str) -> usize {
    lines.iter().filter(|line| line.starts_with(prefix)).count()
}

#[test]
fn a_slow_load_gets_more_time_and_no_ping_before_ready() {
    let mut member = Member::new("a");
    let manager = Manager::at_path(member.slow_load());
    member.start();
    let start = Instant::now();
    let before = manager.until("READY=1");
    assert!(start.elapsed() > secs(10), "the load was not slow");
    assert!(count(&before, EXTEND) >= 8, "{before:?}");
    assert!(count(&before, "STATUS=loading: ") > 0, "{before:?}");
    assert_eq!(count(&before, PING), 0, "{before:?}");
    manager.until(PING);
    manager.hears_no(&[EXTEND, "READY"]);
}

#[test]
fn the_watchdog_is_fed_only_while_live_and_a_stop_is_announced() {
    let mut member = Member::new("a");
    let manager = Manager::at_abstract_name(&mut member);
    member.start();
    manager.until(PING);
    member.etcd().signal(SIGSTOP);
    manager.until("STATUS=serving: stuck: ");
    manager.hears_no(&[PING, EXTEND]);
    member.etcd().signal(SIGCONT);
    assert_eq!(count(&manager.until(PING), "STOPPING"), 0);
    member.wait_ready();
    manager.news();
    assert_eq!(member.stop().code, 0);
    manager.until("STOPPING=1");
}

#[test]
fn a_start_gets_more_time_only_while_live() {
    let mut cluster = Cluster::new(3);
    let member = &mut cluster[0];
    let manager = Manager::at_path(member);
    member.start();
    manager.until("STATUS=waiting-for-quorum: ");
    manager.hears_no(&["READY", PING]);
    member.etcd().signal(SIGSTOP);
    manager.until("STATUS=waiting-for-quorum: stuck: ");
    manager.hears_no(&["READY", PING, EXTEND]);
    member.etcd().signal(SIGCONT);
    manager.until(EXTEND);
}

#[test]
fn etcd_sees_neither_the_socket_nor_the_watchdog_of_the_launcher() {
    let mut member = Member::new("a");
    let manager = Manager::at_path(&mut member);
    member.wrap(&["sh", "-c", r#"export WATCHDOG_PID=$$; exec "$@""#, "sh"]).start();
    manager.until(PING);
    let [ours, etcds] = [member.launcher(), member.etcd()].map(|process| process.file("environ"));
    for text in [&format!("NOTIFY_SOCKET={}", manager.name), "WATCHDOG_USEC=", "WATCHDOG_PID="] {
        assert!(ours.contains(text) && !etcds.contains(text), "{text} in {etcds:?}");
    }
}

#[test]
fn the_watchdog_of_another_process_is_not_fed() {
    let mut member = Member::new("a");
    let manager = Manager::at_path(&mut member);
    member.env("WATCHDOG_PID", std::process::id()).start();
    manager.until("READY=1");
    manager.hears_no(&[PING]);
}

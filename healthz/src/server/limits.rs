//! What a server allows its clients.

use std::time::Duration;

/// Each connection can hold some 20 KiB, mostly in hyper's buffers.
const CONNECTION_CAP: u64 = 128;
const CONNECTION_FLOOR: u64 = 4;
/// File descriptors left to the host program.
const RESERVED_FILES: u64 = 64;

/// Bounds on the memory, time and file descriptors that clients can take from a
/// [`Server`](crate::Server).
///
/// ```
/// let limits = healthz::Limits { max_connections: 32, ..Default::default() };
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Open connections. A further one replaces the one that has gone longest without a request.
    ///
    /// Default: 128, or what `RLIMIT_NOFILE` leaves after 64 for the host program if that is
    /// less, but at least 4. Zero counts as 1.
    pub max_connections: usize,
    /// Bytes in a request's line and headers. More, or over 100 headers, get 431. Default: 8 KiB.
    pub max_head_bytes: usize,
    /// Time from accepting a connection to the end of its first request head, including any
    /// handshake. Default: 10 s.
    pub header_timeout: Duration,
    /// Time from one request head to the end of the next, including the time that the client takes
    /// to read the answer. Default: 90 s, so that a scrape every minute keeps its connection.
    pub idle_timeout: Duration,
    /// Time for which a new connection cannot be shed. Raise it for handshakes over a slow
    /// network, knowing that a full server admits only `max_connections` silent clients in each
    /// such period. Default: 20 ms.
    pub grace: Duration,
    /// Time that requests under way get to finish at shutdown. Default: 1 s.
    pub shutdown_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_connections: connections_within(open_file_limit()),
            max_head_bytes: 8 * 1024,
            header_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(90),
            grace: Duration::from_millis(20),
            shutdown_timeout: Duration::from_secs(1),
        }
    }
}

fn connections_within(open_files: u64) -> usize {
    open_files.saturating_sub(RESERVED_FILES).clamp(CONNECTION_FLOOR, CONNECTION_CAP) as usize
}

#[cfg(unix)]
#[allow(clippy::unnecessary_cast, reason = "the type of a limit differs between platforms")]
fn open_file_limit() -> u64 {
    use nix::sys::resource::{Resource, getrlimit};
    getrlimit(Resource::RLIMIT_NOFILE).map_or(u64::MAX, |(soft, _hard)| soft as u64)
}

#[cfg(not(unix))]
fn open_file_limit() -> u64 {
    u64::MAX
}

#[cfg(test)]
mod tests {
    #[test]
    fn connections_leave_files_for_the_host() {
        let limits = [0, 64, 100, 192, 1024, u64::MAX].map(super::connections_within);
        assert_eq!(limits, [4, 4, 36, 128, 128, 128]);
    }
}

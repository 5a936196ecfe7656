//! Decides how etcd is stopped, and with which status the launcher exits. No I/O and no clock.
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::process::ExitStatus;
use std::time::Duration;

use crate::exit;

/// How long a stuck etcd gets to print its goroutines.
const DUMP_PATIENCE: Duration = Duration::from_secs(2);
/// On a frozen disk not even SIGKILL finishes.
const KILL_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Ask etcd to stop. It has no deadline while it is not stuck.
    Terminate,
    DumpGoroutines,
    Kill,
    /// Exit without etcd, which cannot be killed.
    Abandon,
}

/// Whether the member of an etcd that ended by itself was removed from its cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    No,
    /// etcd believed it, and nothing confirms that.
    Believed,
    Certain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Running,
    Draining { until: Duration },
    Terminating,
    Dumping { until: Duration },
    Killing { until: Duration },
}

#[derive(Debug)]
pub struct Lifecycle {
    state: State,
    shutdown_delay: Duration,
    exit_on_stuck: bool,
    stops_by_itself: bool,
}

impl Lifecycle {
    pub fn new(shutdown_delay: Duration, exit_on_stuck: bool) -> Self {
        Self { state: State::Running, shutdown_delay, exit_on_stuck, stops_by_itself: false }
    }

    /// A second request cuts the delay short.
    pub fn request_stop(&mut self, now: Duration) {
        match self.state {
            State::Running => self.state = State::Draining { until: now + self.shutdown_delay },
            State::Draining { .. } => self.state = State::Draining { until: now },
            _ => {}
        }
    }

    /// etcd has begun to stop by itself, so nobody will come to end it if that hangs.
    pub fn note_own_stop(&mut self, stopping: bool) {
        self.stops_by_itself = stopping;
    }

    /// What to do now. Call it after every event, and at the deadline.
    pub fn poll(&mut self, now: Duration, stuck: bool) -> Option<Action> {
        let dump = (State::Dumping { until: now + DUMP_PATIENCE }, Action::DumpGoroutines);
        let (state, action) = match self.state {
            State::Running if stuck && (self.exit_on_stuck || self.stops_by_itself) => dump,
            State::Draining { .. } | State::Terminating if stuck => dump,
            State::Draining { until } if now >= until => (State::Terminating, Action::Terminate),
            State::Dumping { until } if now >= until => {
                (State::Killing { until: now + KILL_PATIENCE }, Action::Kill)
            }
            State::Killing { until } if now >= until => (self.state, Action::Abandon),
            _ => return None,
        };
        self.state = state;
        Some(action)
    }

    pub fn deadline(&self) -> Option<Duration> {
        match self.state {
            State::Running | State::Terminating => None,
            State::Draining { until } | State::Dumping { until } | State::Killing { until } => {
                Some(until)
            }
        }
    }

    /// Whether etcd has been signalled to end.
    pub fn signalled(&self) -> bool {
        !matches!(self.state, State::Running | State::Draining { .. })
    }

    pub fn exit_status(&self, child: ExitStatus, removal: Removal) -> u8 {
        const BY_SIGINT: u8 = 128 + libc::SIGINT as u8;
        const BY_SIGTERM: u8 = 128 + libc::SIGTERM as u8;
        match (self.state, exit::of_child(child)) {
            _ if removal == Removal::Certain => exit::NOT_A_MEMBER,
            _ if removal == Removal::Believed => exit::BELIEVED_REMOVED,
            (State::Dumping { .. } | State::Killing { .. }, _) => exit::STUCK,
            // After a clean stop, etcd raises the signal on itself again.
            (State::Draining { .. } | State::Terminating, BY_SIGINT | BY_SIGTERM) => 0,
            (_, status) => status,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    fn at(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    #[test]
    fn a_healthy_stop_waits_out_the_delay_and_then_has_no_deadline() {
        let mut lifecycle = Lifecycle::new(at(5), false);
        let by_sigterm = ExitStatus::from_raw(libc::SIGTERM);
        assert_eq!(lifecycle.exit_status(by_sigterm, Removal::No), 143);
        lifecycle.request_stop(at(10));
        assert_eq!(lifecycle.poll(at(14), false), None);
        assert_eq!(lifecycle.poll(at(15), false), Some(Action::Terminate));
        assert_eq!(lifecycle.poll(at(9999), false), None);
        assert_eq!(lifecycle.exit_status(by_sigterm, Removal::No), 0);
        assert_eq!(lifecycle.exit_status(ExitStatus::from_raw(libc::SIGKILL), Removal::No), 137);
    }

    #[test]
    fn a_stuck_member_is_left_alone_until_a_stop_and_then_gets_no_delay() {
        let mut lifecycle = Lifecycle::new(at(60), false);
        assert_eq!(lifecycle.poll(at(1), true), None);
        lifecycle.request_stop(at(2));
        assert_eq!(lifecycle.poll(at(2), true), Some(Action::DumpGoroutines));
        assert_eq!(lifecycle.poll(at(4), false), Some(Action::Kill));
        assert_eq!(lifecycle.poll(at(9), false), Some(Action::Abandon));
        assert_eq!(lifecycle.exit_status(ExitStatus::from_raw(2 << 8), Removal::No), 124);
    }
}

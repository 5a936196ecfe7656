//! Decides what systemd is told, and when. No I/O and no clock.
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::time::Duration;

use healthz::one_line;

const PERIOD: Duration = Duration::from_secs(1);
/// How far ahead a live start keeps its deadline. A stuck one times out this much later.
const EXTENSION: Duration = Duration::from_secs(30);
/// systemd drops a message of over 4096 bytes whole, READY included.
const STATUS_CHARS: usize = 500;

/// The service as it is now.
#[derive(Clone, Debug, Default)]
pub struct Service {
    pub status: String,
    pub live: bool,
    /// It has come as far as `--notify-ready` asks.
    pub started: bool,
    pub stopping: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Messages {
    watchdog: Option<Duration>,
    status: String,
    ready: bool,
    stopping: bool,
    vouched_at: Option<Duration>,
}

impl Messages {
    pub fn new(watchdog: Option<Duration>) -> Self {
        Self { watchdog, ..Self::default() }
    }

    pub fn period(&self) -> Duration {
        self.watchdog.map_or(PERIOD, |watchdog| PERIOD.min(watchdog / 4))
    }

    pub fn next(&mut self, now: Duration, service: &Service) -> Option<String> {
        let mut lines = Vec::new();
        if service.stopping && !std::mem::replace(&mut self.stopping, true) {
            lines.push("STOPPING=1".to_owned());
        } else if service.started && !self.stopping && !std::mem::replace(&mut self.ready, true) {
            lines.push("READY=1".to_owned());
            self.vouched_at = None;
        }
        if service.status != self.status {
            self.status.clone_from(&service.status);
            let status: String = one_line(&service.status).chars().take(STATUS_CHARS).collect();
            lines.push(format!("STATUS={status}"));
        }
        if service.live && self.vouched_at.is_none_or(|last| now >= last + self.period()) {
            self.vouched_at = Some(now);
            // A ping before READY would arm the watchdog early. The deadline of a stop is the unit's.
            if self.ready && self.watchdog.is_some() {
                lines.push("WATCHDOG=1".to_owned());
            } else if !self.ready && !self.stopping {
                lines.push(format!("EXTEND_TIMEOUT_USEC={}", EXTENSION.as_micros()));
            }
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_live_service_gets_more_time() {
        let mut messages = Messages::new(Some(Duration::from_secs(10)));
        let mut at = |second, live, started, stopping| {
            let service = Service { live, started, stopping, status: String::new() };
            messages.next(Duration::from_secs(second), &service).unwrap_or_default()
        };
        assert_eq!(at(0, true, false, false), "EXTEND_TIMEOUT_USEC=30000000");
        assert_eq!(at(0, true, false, false), "");
        assert_eq!(at(1, false, false, false), "");
        assert_eq!(at(2, true, true, false), "READY=1\nWATCHDOG=1");
        assert_eq!(at(3, false, true, false), "");
        assert_eq!(at(4, true, true, false), "WATCHDOG=1");
        assert_eq!(at(4, true, true, true), "STOPPING=1");
    }

    #[test]
    fn a_status_cannot_forge_a_message() {
        let service = Service { status: "a\nREADY=1".into(), ..Service::default() };
        let text = Messages::new(None).next(Duration::ZERO, &service);
        assert_eq!(text.as_deref(), Some(r"STATUS=a\nREADY=1"));
    }
}

//! Tries the stock probes beside the launcher, when `SCORECARD` names a file for the rows.

use std::fs::File;
use std::io::Write;
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::{Member, http, secs};

// kubelet's time-out and threshold. Its period of 10 s is cut as the launcher's time-outs are.
const TIMEOUT: Duration = secs(1);
const PERIOD: Duration = secs(1);
const FAILURE_THRESHOLD: u32 = 3;

/// One case under way. It does nothing unless it is scored.
pub(crate) struct Trial {
    case: String,
    file: Option<PathBuf>,
    began: Instant,
    over: Arc<AtomicBool>,
    /// Each says whether its probe would have had the member restarted.
    probes: Vec<thread::JoinHandle<bool>>,
}

impl Trial {
    pub fn begin(member: &Member, case: &str) -> Self {
        let file = env::var_os("SCORECARD").filter(|_| !case.is_empty()).map(PathBuf::from);
        let (began, over) = (Instant::now(), Arc::default());
        let mut trial = Self { case: case.into(), file, began, over, probes: Vec::new() };
        if trial.file.is_some() {
            for path in ["/livez", "/health"] {
                let address = member.metrics_address();
                trial.probe(move || {
                    http::request_within(TIMEOUT, "GET", &address, path)
                        .is_ok_and(|response| response.code == 200)
                });
            }
            let client = member.client_url().rsplit('/').next().and_then(|a| a.parse().ok());
            let client = client.expect("a client URL with an IP address");
            trial.probe(move || TcpStream::connect_timeout(&client, TIMEOUT).is_ok());
        }
        trial
    }

    fn probe(&mut self, passes: impl Fn() -> bool + Send + 'static) {
        let over = Arc::clone(&self.over);
        self.probes.push(thread::spawn(move || {
            let mut failures = 0;
            while failures < FAILURE_THRESHOLD && !over.load(Ordering::Relaxed) {
                let start = Instant::now();
                failures = if passes() { 0 } else { failures + 1 };
                thread::sleep(PERIOD.saturating_sub(start.elapsed()));
            }
            failures == FAILURE_THRESHOLD
        }));
    }

    pub fn end_live(self, launcher_passed: bool) {
        self.write(false, !launcher_passed, "");
    }

    pub fn end_stuck(self, check: &str, delay: Option<Duration>, timeout: Duration) {
        if self.file.is_some() {
            // The others get all the time that the launcher is allowed.
            thread::sleep((timeout + secs(3)).saturating_sub(self.began.elapsed()));
        }
        let note = delay.map(|delay| format!("`{check}`, {delay:.1?} ({timeout:?})"));
        self.write(true, delay.is_some(), &note.unwrap_or_default());
    }

    fn write(mut self, stuck: bool, launcher_failed: bool, note: &str) {
        let Some(file) = self.file.take() else { return };
        self.over.store(true, Ordering::Relaxed);
        let stock = self.probes.drain(..).map(|probe| probe.join().expect("probes do not panic"));
        let failed = [launcher_failed].into_iter().chain(stock);
        let marks: Vec<_> = failed.map(|f| if f == stuck { "right" } else { "wrong" }).collect();
        let truth = if stuck { "stuck" } else { "live" };
        let row = format!("{}\t{truth}\t{}\t{note}\n", self.case, marks.join("\t"));
        let file = File::options().create(true).append(true).open(file);
        // One write, so that the rows of concurrent tests do not mix.
        file.and_then(|mut file| file.write_all(row.as_bytes())).expect("SCORECARD is writable");
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        self.over.store(true, Ordering::Relaxed);
    }
}

//! Follows what a member says of its long work.

use std::time::{Duration, Instant};

use etcd_launcher_tests::{Member, run_launcher};

/// One count of `progress` in one phase, as `/status` and the `status` command gave it over time.
pub struct Progress {
    phase: &'static str,
    key: &'static str,
    /// What follows the number in the command's output.
    unit: &'static str,
    counts: Vec<(Instant, u64)>,
    printed: Vec<String>,
}

impl Progress {
    pub fn of(phase: &'static str, key: &'static str, unit: &'static str) -> Self {
        Self { phase, key, unit, counts: Vec::new(), printed: Vec::new() }
    }

    /// Takes one look. A member in this phase must be unready.
    #[track_caller]
    pub fn look(&mut self, member: &Member) {
        let status = member.status();
        if status["phase"] != self.phase {
            return;
        }
        assert_eq!(status["ready"], false, "{status}");
        self.counts.extend(status["progress"][self.key].as_u64().map(|n| (Instant::now(), n)));
        if self.printed.len() < 2 {
            let text = run_launcher(&["status", "--listen", member.listen()]).success();
            let row = text.lines().find_map(|line| line.strip_prefix("progress"));
            let count = row.and_then(|row| row.split(',').find(|part| part.ends_with(self.unit)));
            self.printed.extend(count.map(|count| count.trim().to_owned()));
            self.printed.dedup();
        }
    }

    /// The time from the first count to the last.
    pub fn lasted(&self) -> Duration {
        let ends = self.counts.first().zip(self.counts.last());
        ends.map(|(first, last)| last.0 - first.0).unwrap_or_default()
    }

    /// Asserts that the count rose in steps, to at least `reached`.
    #[track_caller]
    pub fn assert_grew_to(&self, reached: u64) {
        let counts = self.assert_moved(|before, after| after > before);
        assert!(counts.iter().any(|&count| count >= reached), "{}: {counts:?}", self.key);
    }

    /// Asserts that the count fell in steps.
    #[track_caller]
    pub fn assert_fell(&self) {
        self.assert_moved(|before, after| after < before);
    }

    #[track_caller]
    fn assert_moved(&self, forward: fn(u64, u64) -> bool) -> Vec<u64> {
        let mut counts: Vec<u64> = self.counts.iter().map(|&(_, count)| count).collect();
        counts.dedup();
        let steps = counts.windows(2).filter(|pair| forward(pair[0], pair[1])).count();
        assert!(steps >= 2, "{} while {}: {counts:?}", self.key, self.phase);
        assert_eq!(self.printed.len(), 2, "`status` printed only {:?}", self.printed);
        counts
    }
}

//! From the results of attempts to a verdict. Nothing here does I/O or reads a clock.

use std::time::Instant;

use super::Schedule;
use crate::state::State;

pub(super) struct Tally {
    schedule: Schedule,
    /// When the last result came, if the check passed then.
    passing_at: Option<Instant>,
    /// Results in a row that contradict the verdict.
    streak: u32,
}

impl Tally {
    pub(super) fn new(schedule: Schedule) -> Self {
        Self { schedule, passing_at: None, streak: 0 }
    }

    /// Counts a result, and gives the check's new state, or `None` to leave it as it is.
    pub(super) fn record(&mut self, result: Result<(), String>, now: Instant) -> Option<State> {
        let Schedule { failure_threshold, success_threshold, .. } = self.schedule;
        let ttl = self.schedule.lifetime_of_a_pass();
        // An expired pass has been seen to fail, so it must recover like any other failure.
        if self.passing_at.take_if(|at| now.saturating_duration_since(*at) > ttl).is_some() {
            self.streak = 0;
        }

        let mut passing = self.passing_at.is_some();
        self.streak = if result.is_ok() == passing { 0 } else { self.streak + 1 };
        if self.streak >= if passing { failure_threshold } else { success_threshold } {
            (passing, self.streak) = (!passing, 0);
        }

        self.passing_at = passing.then_some(now);
        if passing {
            Some(State::Fresh { since: now, ttl })
        } else {
            result.err().map(State::Failing)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// One character a step: `+` and `-` are results or verdicts, and `.` is an hour of silence.
    fn verdicts(failure_threshold: u32, success_threshold: u32, results: &str) -> String {
        let schedule = Schedule { failure_threshold, success_threshold, ..Schedule::default() };
        let (mut tally, mut state, mut now) =
            (Tally::new(schedule), State::Unreported, Instant::now());
        let step = |result| {
            now += if result == '.' { Duration::from_secs(3600) } else { schedule.interval };
            let new = match result {
                '+' => tally.record(Ok(()), now),
                '-' => tally.record(Err("down".into()), now),
                _ => None,
            };
            if let Some(new) = new {
                state = new;
            }
            if state.failure(now).is_none() { '+' } else { '-' }
        };
        results.chars().map(step).collect()
    }

    #[test]
    fn thresholds_of_one_follow_each_result() {
        assert_eq!(verdicts(1, 1, "-+-++-"), "-+-++-");
    }

    #[test]
    fn only_failures_in_a_row_fail() {
        assert_eq!(verdicts(3, 1, "+--+---+"), "++++++-+");
    }

    #[test]
    fn only_successes_in_a_row_recover() {
        assert_eq!(verdicts(1, 2, "++-+-++"), "-+----+");
    }

    #[test]
    fn a_new_check_gets_no_tolerance() {
        assert_eq!(verdicts(3, 1, "--+"), "--+");
    }

    #[test]
    fn silence_fails_and_only_a_recovery_ends_that() {
        assert_eq!(verdicts(3, 2, "++.-++"), "-+---+");
        assert_eq!(verdicts(3, 2, "++-.++"), "-++--+");
    }

    #[test]
    fn the_largest_thresholds_do_not_overflow() {
        assert_eq!(verdicts(u32::MAX, 1, "+-.-"), "++++");
    }
}

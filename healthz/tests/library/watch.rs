//! Awaiting a change of a group, on paused time.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use healthz::{Health, Watcher};
use tokio::time::{Instant, advance, timeout};

use crate::{SECOND, in_time, summary};

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// Whether `write` wakes the task of a watcher that is already waiting.
fn wakes(watcher: &mut Watcher, write: impl FnOnce()) -> bool {
    let woken = Arc::new(Woken::default());
    let waker = Waker::from(Arc::clone(&woken));
    let mut changed = pin!(watcher.changed());
    assert!(changed.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    write();
    woken.0.load(Relaxed)
}

/// The seconds until the next change, and the verdicts then.
async fn next(watcher: &mut Watcher) -> String {
    let start = Instant::now();
    let verdicts = summary(in_time(watcher.changed()).await);
    format!("{}s {verdicts}", start.elapsed().as_secs())
}

#[tokio::test(start_paused = true)]
async fn verdicts_reasons_additions_and_removals_are_changes() {
    let health = Health::new();
    let (group, check) = (health.readyz(), health.readyz().check("a"));
    let mut watcher = group.watch();
    let steps: [(&dyn Fn(), &str); 5] = [
        (&|| check.pass(), "0s a ok"),
        (&|| check.fail("down"), "0s a down"),
        (&|| check.fail("worse"), "0s a worse"),
        (&|| drop(group.check("b")), "0s a worse, b not reported yet"),
        (&|| assert!(group.remove("a")), "0s b not reported yet"),
    ];
    for (write, expected) in steps {
        assert!(wakes(&mut watcher, write), "{expected}");
        assert_eq!(next(&mut watcher).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_repeated_report_does_not_even_wake_the_task() {
    let health = Health::new();
    let group = health.readyz();
    let (plain, failing) = (group.check("a"), group.check("b"));
    let expiring = group.expiring_check("c", 10 * SECOND);
    let progress = group.progress_check("d", 10 * SECOND);
    let repeat = || {
        plain.pass();
        failing.fail("down");
        expiring.pass();
        progress.advance();
    };
    repeat();
    let mut watcher = group.watch();
    for _ in 0..10 {
        assert!(timeout(3 * SECOND, watcher.changed()).await.is_err());
        assert!(!wakes(&mut watcher, repeat));
    }
    assert!(!wakes(&mut watcher, || drop(health.livez().check("elsewhere"))));
    assert!(wakes(&mut watcher, || failing.pass()));
}

#[tokio::test(start_paused = true)]
async fn an_expiry_is_a_change_and_so_is_the_pass_after_it() {
    let health = Health::new();
    let check = health.livez().expiring_check("a", 10 * SECOND);
    check.pass();
    let mut watcher = health.livez().watch();
    assert_eq!(next(&mut watcher).await, "10s a not refreshed within 10s");
    assert!(!watcher.is_passing());
    assert!(wakes(&mut watcher, || check.pass()));
    assert_eq!(next(&mut watcher).await, "0s a ok");
    assert!(!wakes(&mut watcher, || check.pass()));
}

#[tokio::test(start_paused = true)]
async fn a_pass_on_older_evidence_brings_the_expiry_forward() {
    let health = Health::new();
    let check = health.livez().expiring_check("a", 10 * SECOND);
    let earlier = Instant::now().into_std();
    advance(7 * SECOND).await;
    check.pass();
    let mut watcher = health.livez().watch();
    assert!(wakes(&mut watcher, || check.pass_at(earlier)));
    assert_eq!(next(&mut watcher).await, "3s a not refreshed within 10s");
}

#[tokio::test(start_paused = true)]
async fn a_stall_is_a_change_and_idleness_ends_it() {
    let health = Health::new();
    let progress = health.livez().progress_check("a", 5 * SECOND);
    progress.idle();
    let mut watcher = health.livez().watch();
    assert!(timeout(100 * SECOND, watcher.changed()).await.is_err());
    assert!(wakes(&mut watcher, || progress.busy()));
    assert_eq!(next(&mut watcher).await, "5s a no progress within 5s");
    assert!(wakes(&mut watcher, || progress.idle()));
    assert_eq!(next(&mut watcher).await, "0s a ok");
}

#[tokio::test(start_paused = true)]
async fn each_watcher_gets_a_change_made_while_it_was_not_waiting() {
    let health = Health::new();
    let check = health.livez().expiring_check("a", Duration::MAX);
    let watchers = [health.livez().watch(), health.livez().watch()];
    check.pass();
    for mut watcher in watchers {
        assert_eq!(summary(watcher.statuses()), "a not reported yet");
        assert_eq!(next(&mut watcher).await, "0s a ok");
        assert!(timeout(100 * SECOND, watcher.changed()).await.is_err());
    }
}

//! Runs a check's own code where it cannot hold up anything else.
//!
//! Making, polling and dropping its future all happen on tokio's blocking pool. Even on a runtime
//! with one thread, code that blocks then stops neither the probes nor its own time-out. Only a
//! single poll goes there at a time, so a future that waits holds no thread.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use tokio::sync::{Mutex, Notify, oneshot};
use tokio::task::{JoinError, spawn_blocking};
use tokio::time::timeout;

pub(super) type Outcome = Result<(), String>;
pub(super) type Attempt = Pin<Box<dyn Future<Output = Outcome> + Send>>;

pub(super) struct Runner {
    make: Box<dyn Fn() -> Attempt + Send + Sync>,
    /// Held until an attempt is gone, so that a check that blocks for ever takes one thread only.
    turn: Mutex<()>,
}

impl Runner {
    pub(super) fn new(make: impl Fn() -> Attempt + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { make: Box::new(make), turn: Mutex::new(()) })
    }

    /// Makes one attempt. Running out of time or dropping this future cancels it.
    pub(super) async fn attempt(self: &Arc<Self>, limit: Duration) -> Outcome {
        let (sender, outcome) = oneshot::channel();
        tokio::spawn(Arc::clone(self).run(sender));
        match timeout(limit, outcome).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) => Err(super::STOPPED.into()),
            Err(_) => Err(format!("timed out after {limit:?}")),
        }
    }

    async fn run(self: Arc<Self>, mut caller: oneshot::Sender<Outcome>) {
        let _turn = tokio::select! {
            biased;
            () = caller.closed() => return,
            turn = self.turn.lock() => turn,
        };
        let outcome = match Arc::clone(&self).finish(&mut caller).await {
            Ok(Some(outcome)) => outcome,
            // The panic's message goes to the panic hook, and not to whoever can reach the port.
            Err(error) if error.is_panic() => Err("panicked".into()),
            Ok(None) | Err(_) => return,
        };
        let _ = caller.send(outcome);
    }

    /// Gives `None` if the caller stopped waiting first.
    async fn finish(
        self: Arc<Self>,
        caller: &mut oneshot::Sender<Outcome>,
    ) -> Result<Option<Outcome>, JoinError> {
        let wakeup = Arc::new(Wakeup::default());
        let mut attempt = spawn_blocking(move || (self.make)()).await?;
        while !caller.is_closed() {
            let waker = Waker::from(Arc::clone(&wakeup));
            let poll = move || match attempt.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(outcome) => Step::Done(outcome),
                Poll::Pending => Step::Waiting(attempt),
            };
            attempt = match spawn_blocking(poll).await? {
                Step::Done(outcome) => return Ok(Some(outcome)),
                Step::Waiting(attempt) => attempt,
            };
            tokio::select! {
                () = caller.closed() => {}
                () = wakeup.0.notified() => {}
            }
        }
        spawn_blocking(move || drop(attempt)).await?;
        Ok(None)
    }
}

enum Step {
    Done(Outcome),
    Waiting(Attempt),
}

/// Remembers a wake that comes while the poll is still under way on another thread.
#[derive(Default)]
struct Wakeup(Notify);

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

//! The open connections, and which of them goes when there are too many.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use tokio::sync::Notify;
use tokio::task::{AbortHandle, Id, JoinError, JoinSet};
use tokio::time::Instant;

/// What a connection tells the pool about itself.
pub(super) struct Activity {
    pub(super) accepted: Instant,
    last_request: Mutex<Option<Instant>>,
    sheddable: AtomicBool,
    one_became_sheddable: Arc<Notify>,
}

impl Activity {
    /// Only a whole request head counts, so that trickling bytes keeps no connection open.
    pub(super) fn note_request(&self) {
        *lock(&self.last_request) = Some(Instant::now());
    }

    pub(super) fn last_request(&self) -> Option<Instant> {
        *lock(&self.last_request)
    }

    pub(super) fn allow_shedding(&self) {
        self.sheddable.store(true, Relaxed);
        self.one_became_sheddable.notify_one();
    }

    fn quiet_since(&self) -> Instant {
        self.last_request().unwrap_or(self.accepted)
    }
}

/// A connection's future, which owns its socket. The pool shares it with the task so as to close
/// the socket at once: an abort alone would wait for a turn behind every busy connection.
type Work = Mutex<Option<Pin<Box<dyn Future<Output = ()> + Send>>>>;

struct Member {
    activity: Arc<Activity>,
    work: Arc<Work>,
    task: AbortHandle,
}

impl Drop for Member {
    fn drop(&mut self) {
        lock(&self.work).take();
        self.task.abort();
    }
}

#[derive(Default)]
pub(super) struct Pool {
    members: HashMap<Id, Member>,
    tasks: JoinSet<()>,
    one_became_sheddable: Arc<Notify>,
}

impl Pool {
    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(super) fn spawn<F>(&mut self, connection: impl FnOnce(Arc<Activity>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let activity = Arc::new(Activity {
            accepted: Instant::now(),
            last_request: Mutex::new(None),
            sheddable: AtomicBool::new(false),
            one_became_sheddable: Arc::clone(&self.one_became_sheddable),
        });
        let future = Box::pin(connection(Arc::clone(&activity)));
        let work: Arc<Work> = Arc::new(Mutex::new(Some(future)));
        let shared = Arc::clone(&work);
        let task = self.tasks.spawn(poll_fn(move |cx| match lock(&shared).as_mut() {
            Some(future) => future.as_mut().poll(cx),
            None => Poll::Ready(()),
        }));
        self.members.insert(task.id(), Member { activity, work, task });
    }

    /// Closes the quietest connections until `size` are left. When the quietest is too new to shed
    /// this waits for it, so that a burst of silent clients does not displace an active one.
    pub(super) async fn shrink_to(&mut self, size: usize) {
        while self.len() > size {
            if let Some(ended) = self.tasks.try_join_next_with_id() {
                self.forget(ended);
            } else if let Some(id) = self.quietest_if_sheddable() {
                self.members.remove(&id);
            } else {
                let one_became_sheddable = Arc::clone(&self.one_became_sheddable);
                tokio::select! {
                    _ = self.one_ended() => {}
                    () = one_became_sheddable.notified() => {}
                }
            }
        }
    }

    /// Waits for a connection to end, or gives `false` if there is none.
    pub(super) async fn one_ended(&mut self) -> bool {
        self.tasks.join_next_with_id().await.map(|ended| self.forget(ended)).is_some()
    }

    pub(super) async fn drain(&mut self) {
        while self.one_ended().await {}
    }

    fn forget(&mut self, ended: Result<(Id, ()), JoinError>) {
        self.members.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }

    fn quietest_if_sheddable(&self) -> Option<Id> {
        let (id, member) = self.members.iter().min_by_key(|(_, m)| m.activity.quiet_since())?;
        member.activity.sheddable.load(Relaxed).then_some(*id)
    }
}

/// A handler's panic poisons its connection's lock, and that connection must still be closed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! One connection, from accept to close.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;
use tokio::task::yield_now;
use tokio::time::sleep;

use super::pool::Activity;
use super::{Handler, Limits};

/// hyper panics on a smaller buffer limit.
const MIN_BUFFER_BYTES: usize = 8192;
/// How much of a refused request is read and discarded before closing.
const LINGER_BYTES: u64 = 64 * 1024;

pub(super) struct Connection {
    pub(super) handler: Arc<dyn Handler>,
    pub(super) peer: SocketAddr,
    pub(super) limits: Limits,
    pub(super) activity: Arc<Activity>,
    pub(super) stopping: watch::Receiver<bool>,
}

impl Connection {
    pub(super) async fn run<S>(self, wrapping: impl Future<Output = io::Result<S>>)
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let talk = async {
            let wrapped = tokio::select! {
                biased;
                wrapped = wrapping => wrapped,
                () = self.told_to_stop() => return,
            };
            if let Ok(stream) = wrapped {
                // Boxed, so that a connection is small until it gets this far.
                Box::pin(self.speak_http(stream)).await;
            }
        };
        // In this order, what has arrived is read before any deadline is judged.
        tokio::select! {
            biased;
            () = talk => {}
            () = self.timed_out() => {}
        }
    }

    async fn speak_http(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin) {
        if self.answer_requests(&mut stream).await.is_err_and(|error| error.is_parse()) {
            // Closing with input unread sends a reset, which can overtake the 400 or 431.
            let _ = stream.shutdown().await;
            let mut rest = stream.take(LINGER_BYTES);
            let mut discarded = [0; 256];
            while let Ok(1..) = rest.read(&mut discarded).await {}
        }
    }

    async fn answer_requests(&self, io: impl AsyncRead + AsyncWrite + Unpin) -> hyper::Result<()> {
        let turn = &Turn::default();
        let service = service_fn(|request| async move {
            turn.take().await;
            self.activity.note_request();
            Ok::<_, Infallible>(self.handler.handle(&request, self.peer))
        });
        let mut http = pin!(
            http1::Builder::new()
                .half_close(true)
                .header_read_timeout(None)
                .max_header_size(self.limits.max_head_bytes)
                .max_buf_size(self.limits.max_head_bytes.max(MIN_BUFFER_BYTES))
                .serve_connection(TokioIo::new(io), service)
        );
        let mut told_to_stop = pin!(self.told_to_stop());
        let mut closing = false;
        poll_fn(|cx| {
            turn.grant();
            let outcome = http.as_mut().poll(cx);
            if outcome.is_pending() && !closing && told_to_stop.as_mut().poll(cx).is_ready() {
                closing = true;
                http.as_mut().graceful_shutdown();
                return http.as_mut().poll(cx);
            }
            outcome
        })
        .await
    }

    /// Lets the pool shed this connection once its grace is over, and completes when it has been
    /// quiet for too long. One timer that looks again when it fires costs a request nothing.
    async fn timed_out(&self) {
        let Limits { grace, header_timeout, idle_timeout, .. } = self.limits;
        self.reach_age(grace.min(header_timeout)).await;
        self.activity.allow_shedding();
        loop {
            let left = match self.activity.last_request() {
                Some(at) => idle_timeout.saturating_sub(at.elapsed()),
                None => header_timeout.saturating_sub(self.activity.accepted.elapsed()),
            };
            if left.is_zero() {
                return;
            }
            // A first request can bring the deadline forward, but never to less than `idle_timeout`.
            sleep_then_look(left.min(idle_timeout.max(grace))).await;
        }
    }

    /// Completes at shutdown, once a first request has had its chance to arrive.
    async fn told_to_stop(&self) {
        let _ = self.stopping.clone().wait_for(|stopping| *stopping).await;
        self.reach_age(self.limits.grace).await;
    }

    async fn reach_age(&self, age: Duration) {
        sleep_then_look(age.saturating_sub(self.activity.accepted.elapsed())).await;
    }
}

/// Sleeps, then lets the runtime look at its sockets. Time alone is no chance to be read: the
/// process may have been paused or starved for all of it.
async fn sleep_then_look(duration: Duration) {
    sleep(duration).await;
    yield_now().await;
}

/// The right to one answer each time the task runs, so that a pipelining client queues behind
/// the others for every request.
#[derive(Default)]
struct Turn(AtomicBool);

impl Turn {
    fn grant(&self) {
        self.0.store(true, Relaxed);
    }

    fn take(&self) -> impl Future<Output = ()> {
        poll_fn(|cx| {
            if self.0.swap(false, Relaxed) {
                return Poll::Ready(());
            }
            cx.waker().wake_by_ref();
            Poll::Pending
        })
    }
}

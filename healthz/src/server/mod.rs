//! A standalone HTTP/1 server that keeps answering probes while its port is crowded.

mod connection;
mod limits;
mod pool;

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::Request;
use hyper::body::Incoming;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream, ToSocketAddrs};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use self::connection::Connection;
pub use self::limits::Limits;
use self::pool::Pool;
use crate::{Health, Response};

/// Connections that may wait to be accepted. A client that finds no place retries only after a
/// second, which is a whole probe's time.
const BACKLOG: i32 = 4096;
/// Left to itself, the kernel keeps megabytes for each client that never reads.
const SOCKET_BUFFER_BYTES: usize = 32 * 1024;
/// The wait after an accept error when there is nothing to shed.
const ACCEPT_RETRY: Duration = Duration::from_millis(25);

/// What a [`Server`] answers with: a [`Health`], or a function of the request and the peer.
pub trait Handler: Send + Sync + 'static {
    /// Answers one request. This runs on the runtime's thread, so it must not block. A panic
    /// closes only that connection.
    fn handle(&self, request: &Request<Incoming>, peer: SocketAddr) -> Response;
}

impl Handler for Health {
    fn handle(&self, request: &Request<Incoming>, _peer: SocketAddr) -> Response {
        self.respond_or_not_found(request)
    }
}

impl<F> Handler for F
where
    F: Fn(&Request<Incoming>, SocketAddr) -> Response + Send + Sync + 'static,
{
    fn handle(&self, request: &Request<Incoming>, peer: SocketAddr) -> Response {
        self(request, peer)
    }
}

/// An HTTP/1 server for a health port, on any tokio runtime that has I/O and time enabled.
///
/// An unanswered probe restarts a service, so a full server never turns a client away. It closes
/// the connection that has gone longest without a request, whether that one is idle, half-sent or
/// not reading. [`Limits`] has the figures.
///
/// To add routes, pass a closure, with the types of its arguments written out:
///
/// ```
/// use healthz::{Health, Server, text_response};
/// use hyper::{Request, StatusCode, body::Incoming};
/// use std::net::SocketAddr;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> std::io::Result<()> {
/// # let shutdown = async {};
/// let health = Health::new();
/// let handler = move |request: &Request<Incoming>, _peer: SocketAddr| {
///     health.respond(request).unwrap_or_else(|| match request.uri().path() {
///         "/version" => text_response(StatusCode::OK, "1.2.3\n"),
///         _ => text_response(StatusCode::NOT_FOUND, "not found\n"),
///     })
/// };
/// Server::bind("127.0.0.1:0").await?.serve(handler, shutdown).await;
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
#[must_use = "a server answers nothing until it serves"]
pub struct Server {
    listener: TcpListener,
    limits: Limits,
}

impl Server {
    /// Takes over a listener, raising its backlog to 4096 and fixing the kernel's buffers for
    /// each connection at 32 KiB, as far as the system allows.
    pub fn new(listener: TcpListener) -> Self {
        // A listener that refuses this tuning still works.
        let socket = SockRef::from(&listener);
        let _ = socket.set_send_buffer_size(SOCKET_BUFFER_BYTES);
        let _ = socket.set_recv_buffer_size(SOCKET_BUFFER_BYTES);
        let _ = socket.listen(BACKLOG);
        Self { listener, limits: Limits::default() }
    }

    /// Listens on `address`. Clients can connect at once, and are answered when serving starts.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        TcpListener::bind(address).await.map(Self::new)
    }

    /// The address that the server listens on, which tells the port after binding port 0.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Serves until `shutdown` completes; no error ends it. It then closes the port and the idle
    /// connections, and gives requests under way [`Limits::shutdown_timeout`] to finish.
    ///
    /// Dropping the future closes every connection without that wait.
    pub async fn serve(self, handler: impl Handler, shutdown: impl Future) {
        // A client that sends nothing gets no buffers. Mere readiness can be a false alarm.
        let first_byte = |stream: TcpStream| async { stream.peek(&mut [0]).await.map(|_| stream) };
        self.serve_with(first_byte, handler, shutdown).await;
    }

    /// Like [`serve`](Self::serve), but speaks HTTP over what `wrap` makes of each connection,
    /// such as a TLS stream: `|stream| acceptor.accept(stream)`.
    ///
    /// The wrap is part of its connection. It counts towards [`Limits::header_timeout`], it can
    /// be shed, and its error closes only that connection.
    pub async fn serve_with<F, S>(
        self,
        wrap: impl Fn(TcpStream) -> F,
        handler: impl Handler,
        shutdown: impl Future,
    ) where
        F: Future<Output = io::Result<S>> + Send + 'static,
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let Self { listener, limits } = self;
        let handler: Arc<dyn Handler> = Arc::new(handler);
        let stopping = watch::Sender::new(false);
        let mut pool = Pool::default();

        let admit_for_ever = async {
            loop {
                let (stream, peer) = accept(&listener, &mut pool).await;
                pool.shrink_to(limits.max_connections.saturating_sub(1)).await;
                let _ = stream.set_nodelay(true);
                pool.spawn(|activity| {
                    let (handler, stopping) = (Arc::clone(&handler), stopping.subscribe());
                    Connection { handler, peer, limits, activity, stopping }.run(wrap(stream))
                });
            }
        };
        tokio::select! {
            biased;
            _ = shutdown => {}
            () = admit_for_ever => {}
        }

        drop(listener);
        stopping.send_replace(true);
        let _ = timeout(limits.shutdown_timeout, pool.drain()).await;
    }
}

async fn accept(listener: &TcpListener, pool: &mut Pool) -> (TcpStream, SocketAddr) {
    loop {
        let accepted = tokio::select! {
            biased;
            true = pool.one_ended() => continue,
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok(client) => return client,
            // That client gave up while it waited; the next one is unaffected.
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            // The rest mostly mean no descriptors or no memory, which shedding gives back.
            Err(_) => match pool.len().checked_sub(1) {
                Some(fewer) => pool.shrink_to(fewer).await,
                None => sleep(ACCEPT_RETRY).await,
            },
        }
    }
}

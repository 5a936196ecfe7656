//! Just enough of gRPC and Protocol Buffers to be a cheap client of etcd.

use std::error::Error;
use std::thread;

use bytes::Bytes;
use h2::client::{Builder, SendRequest};
use h2::{RecvStream, SendStream};
use tokio::net::TcpStream;
use tokio::sync::oneshot;

use crate::{Member, secs};

pub(crate) type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// A length-delimited Protocol Buffers field.
pub fn field(number: u8, content: &[u8]) -> Vec<u8> {
    let mut bytes = vec![(number << 3) | 2];
    let mut length = content.len();
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.push(length as u8);
    bytes.extend_from_slice(content);
    bytes
}

/// A message as gRPC sends it.
pub fn frame(message: &[u8]) -> Vec<u8> {
    let length = u32::try_from(message.len()).expect("under 4 GiB").to_be_bytes();
    [&[0][..], &length, message].concat()
}

/// A client on a thread of its own, whose connections close when this is dropped.
pub(crate) struct Background {
    _stop: oneshot::Sender<()>,
}

impl Background {
    pub fn run(client: impl Future<Output = ()> + Send + 'static) -> Self {
        let (stop, stopped) = oneshot::channel();
        thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.expect("a runtime");
            runtime.spawn(client);
            let _ = runtime.block_on(stopped);
        });
        Self { _stop: stop }
    }
}

/// One HTTP/2 connection to a plain client port.
#[derive(Clone)]
pub(crate) struct Channel(SendRequest<Bytes>);

impl Channel {
    pub async fn connect(address: &str) -> Fallible<Self> {
        let socket = tokio::time::timeout(secs(1), TcpStream::connect(address)).await??;
        socket.set_nodelay(true)?;
        // Late answers to requests that timed out must not end the connection.
        let mut options = Builder::new();
        options.max_concurrent_reset_streams(10_000).reset_stream_duration(secs(5));
        let (requests, connection) = options.handshake(socket).await?;
        tokio::spawn(connection);
        Ok(Self(requests))
    }

    pub async fn is_open(&self) -> bool {
        self.0.clone().ready().await.is_ok()
    }

    /// Calls a method such as `KV/Range`. Unless `last`, the request stays open for more messages.
    pub async fn call(
        self,
        method: &str,
        message: &[u8],
        last: bool,
    ) -> Fallible<(SendStream<Bytes>, Answer)> {
        let head = http::Request::post(format!("http://etcd/etcdserverpb.{method}"))
            .header("content-type", "application/grpc")
            .body(())?;
        let (response, mut request) = self.0.ready().await?.send_request(head, false)?;
        request.send_data(frame(message).into(), last)?;
        Ok((request, Answer(response.await?.into_body())))
    }
}

/// The messages of an answer. etcd can send only 64 KiB more than has been read.
pub(crate) struct Answer(RecvStream);

impl Answer {
    /// Reads the next piece, and returns its size. A refusal has none.
    pub async fn read(&mut self) -> Option<usize> {
        let size = self.0.data().await?.ok()?.len();
        self.0.flow_control().release_capacity(size).ok()?;
        Some(size)
    }
}

impl Member {
    /// `IP:PORT` of its client port.
    pub fn client_address(&self) -> String {
        self.client_url().rsplit('/').next().expect("a URL").to_owned()
    }
}

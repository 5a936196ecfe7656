//! [`GrpcHealth`] as a service of a tonic server: what generated code would otherwise do.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::{Request, Response};
use tonic::Status;
use tonic::body::Body;
use tonic::server::{Grpc, NamedService};
use tonic_prost::ProstCodec;
use tower_service::Service;

use super::GrpcHealth;
use super::messages::{CheckRequest, ListRequest};

/// A request holds one name at most, and a watch keeps it. tonic's own limit is 4 MiB.
const MAX_REQUEST_BYTES: usize = 8 * 1024;

impl NamedService for GrpcHealth {
    const NAME: &'static str = "grpc.health.v1.Health";
}

impl<B> Service<Request<B>> for GrpcHealth
where
    B: hyper::body::Body + Send + 'static,
    B::Error: Into<Box<dyn std::error::Error + Send + Sync>> + Send,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let this = self.clone();
        Box::pin(async move {
            Ok(match request.uri().path() {
                "/grpc.health.v1.Health/Check" => {
                    let check = Method(move |asked: CheckRequest| this.check(&asked.service));
                    protobuf().unary(check, request).await
                }
                "/grpc.health.v1.Health/List" => {
                    let list = Method(move |_: ListRequest| Ok(this.list()));
                    protobuf().unary(list, request).await
                }
                "/grpc.health.v1.Health/Watch" => {
                    let watch = Method(move |asked: CheckRequest| Ok(this.watch(&asked.service)));
                    protobuf().server_streaming(watch, request).await
                }
                _ => Status::unimplemented("no such method").into_http(),
            })
        })
    }
}

fn protobuf<Out, In>() -> Grpc<ProstCodec<Out, In>>
where
    Out: prost::Message + 'static,
    In: prost::Message + Default + 'static,
{
    Grpc::new(ProstCodec::default()).max_decoding_message_size(MAX_REQUEST_BYTES)
}

/// A method that has its answer at once.
struct Method<F>(F);

impl<F, In, Out> Service<tonic::Request<In>> for Method<F>
where
    F: FnMut(In) -> Result<Out, Status>,
{
    type Response = tonic::Response<Out>;
    type Error = Status;
    type Future = Ready<Result<Self::Response, Status>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: tonic::Request<In>) -> Self::Future {
        ready(self.0(request.into_inner()).map(tonic::Response::new))
    }
}

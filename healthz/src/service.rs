//! [`Health`] as a service of an existing app.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::task::{Context, Poll};

use hyper::Request;

use crate::{Health, Response};

impl Health {
    /// Every path that [`respond`](Self::respond) answers, in the syntax of axum's router.
    pub const ROUTES: [&str; 6] =
        ["/livez", "/livez/{check}", "/healthz", "/healthz/{check}", "/readyz", "/readyz/{check}"];
}

/// Answers as [`Health::respond`] does, and with 404 on any other path.
impl<B> hyper::service::Service<Request<B>> for Health {
    type Response = Response;
    type Error = Infallible;
    type Future = Ready<Result<Response, Infallible>>;

    fn call(&self, request: Request<B>) -> Self::Future {
        ready(Ok(self.respond_or_not_found(&request)))
    }
}

/// Answers as [`Health::respond`] does, and with 404 on any other path.
impl<B> tower_service::Service<Request<B>> for Health {
    type Response = Response;
    type Error = Infallible;
    type Future = Ready<Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        hyper::service::Service::call(self, request)
    }
}

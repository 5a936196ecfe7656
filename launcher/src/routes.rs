//! The launcher's routes. Every answer comes from memory.
//!
//! - `/livez`, `/healthz`, `/readyz` and their sub-paths: from `healthz`
//! - `/status`, and `/peer` for the other members' launchers: JSON
//! - `/metrics`: Prometheus' text format

mod exposition;

use bytes::Bytes;
use healthz::Health;
use http_body_util::Full;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::{Method, Request, Response, StatusCode};

use crate::monitor::Uptime;
use crate::observe::Feed;
use crate::relay::Output;

const TEXT: &str = "text/plain; charset=utf-8";

pub type Reply = Response<Full<Bytes>>;

pub struct Routes {
    pub health: Health,
    pub feed: Feed,
    pub uptime: Uptime,
    pub output: Output,
}

impl Routes {
    pub fn respond<B>(&self, request: &Request<B>) -> Reply {
        if let Some(response) = self.health.respond(request) {
            return response;
        }
        let reads = matches!(*request.method(), Method::GET | Method::HEAD);
        match request.uri().path() {
            "/status" | "/peer" | "/metrics" if !reads => wrong_method("GET, HEAD"),
            "/status" => json(&self.feed.report().status_at(self.uptime.now())),
            "/peer" => json(&self.feed.report().testimony_at(self.uptime.now())),
            "/metrics" => {
                let dropped = self.output.dropped_lines();
                let page = exposition::page(&self.feed.report(), dropped);
                reply(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", page)
            }
            _ => {
                text(StatusCode::NOT_FOUND, "not found; try /livez, /readyz, /status or /metrics\n")
            }
        }
    }
}

fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

fn json(body: &impl serde::Serialize) -> Reply {
    let json = serde_json::to_string(body).expect("a report is plain data");
    reply(StatusCode::OK, "application/json", json + "\n")
}

pub fn text(status: StatusCode, body: &'static str) -> Reply {
    reply(status, TEXT, body)
}

pub fn wrong_method(allowed: &'static str) -> Reply {
    let mut response = text(StatusCode::METHOD_NOT_ALLOWED, "method not allowed\n");
    response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
    response
}

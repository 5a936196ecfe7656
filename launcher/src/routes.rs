//! The launcher's routes. Every answer comes from memory.
//!
//! - `/livez`, `/healthz`, `/readyz` and their sub-paths: from `healthz`
//! - `/status`, and `/peer` for the other members' launchers: JSON
//! - `/metrics`: Prometheus' text format

mod exposition;

use healthz::{Health, Response, json_response, method_not_allowed, text_response, typed_response};
use hyper::{Method, Request, StatusCode};

use crate::monitor::Uptime;
use crate::observe::Feed;
use crate::relay::Output;

pub struct Routes {
    pub health: Health,
    pub feed: Feed,
    pub uptime: Uptime,
    pub output: Output,
}

impl Routes {
    pub fn respond<B>(&self, request: &Request<B>) -> Response {
        if let Some(response) = self.health.respond(request) {
            return response;
        }
        let reads = matches!(*request.method(), Method::GET | Method::HEAD);
        match request.uri().path() {
            "/status" | "/peer" | "/metrics" if !reads => method_not_allowed("GET, HEAD"),
            "/status" => {
                json_response(StatusCode::OK, &self.feed.report().status_at(self.uptime.now()))
            }
            "/peer" => {
                json_response(StatusCode::OK, &self.feed.report().testimony_at(self.uptime.now()))
            }
            "/metrics" => {
                let dropped = self.output.dropped_lines();
                let page = exposition::page(&self.feed.report(), &self.health, dropped);
                typed_response(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", page)
            }
            _ => text_response(
                StatusCode::NOT_FOUND,
                "not found; try /livez, /readyz, /status or /metrics\n",
            ),
        }
    }
}

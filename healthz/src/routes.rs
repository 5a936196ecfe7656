//! From a request to its answer, by the conventions of Kubernetes and etcd.

use std::borrow::Cow;
use std::time::Instant;

use hyper::body::Body;
use hyper::{Method, Request, StatusCode, header};

use crate::{CheckStatus, Group, Health, Response, clock, method_not_allowed, text_response};

impl Health {
    /// Answers a request for `/livez`, `/healthz`, `/readyz` or a path under one of them, from
    /// memory. Gives `None` for any other path.
    ///
    /// ```
    /// let health = healthz::Health::new();
    /// health.readyz().check("cache").fail("warming up");
    ///
    /// let status = |uri| {
    ///     let request = hyper::Request::get(uri).body(()).unwrap();
    ///     health.respond(&request).map(|response| response.status().as_u16())
    /// };
    /// assert_eq!(status("/readyz"), Some(503));
    /// assert_eq!(status("/readyz?exclude=cache"), Some(200));
    /// assert_eq!(status("/orders"), None);
    /// ```
    pub fn respond<B>(&self, request: &Request<B>) -> Option<Response> {
        let path = request.uri().path().strip_prefix('/')?;
        let (endpoint, only) = match path.split_once('/') {
            Some((endpoint, name)) => (endpoint, Some(name)),
            None => (path, None),
        };
        let group = match endpoint {
            "livez" | "healthz" => self.livez(),
            "readyz" => self.readyz(),
            _ => return None,
        };
        let probe = Probe { endpoint, only, query: request.uri().query().unwrap_or_default() };
        Some(match *request.method() {
            Method::GET => probe.answer(group, clock::now()),
            Method::HEAD => without_body(probe.answer(group, clock::now())),
            _ => method_not_allowed("GET, HEAD"),
        })
    }

    pub(crate) fn respond_or_not_found<B>(&self, request: &Request<B>) -> Response {
        self.respond(request).unwrap_or_else(|| text_response(StatusCode::NOT_FOUND, "not found\n"))
    }
}

/// What one request asks about a group.
struct Probe<'a> {
    endpoint: &'a str,
    /// The check that a sub-path names.
    only: Option<&'a str>,
    query: &'a str,
}

impl Probe<'_> {
    fn answer(&self, group: &Group, now: Instant) -> Response {
        if self.only.is_some_and(|name| !group.contains(name)) {
            return text_response(StatusCode::NOT_FOUND, "no such check\n");
        }
        let excluded: Vec<_> = self.values("exclude").collect();
        let counts = |name: &str| self.covers(name) && !excluded.iter().any(|e| e == name);
        if self.values("verbose").next().is_none() && group.passes(now, counts) {
            return text_response(StatusCode::OK, "ok\n");
        }
        self.listing(&group.statuses_at(now), &excluded)
    }

    /// The status comes from the same snapshot as the lines, so the two always agree.
    fn listing(&self, checks: &[CheckStatus], excluded: &[Cow<'_, str>]) -> Response {
        let mut body = String::new();
        let (mut status, mut verdict) = (StatusCode::OK, "passed");
        for CheckStatus { name, failure } in checks.iter().filter(|c| self.covers(&c.name)) {
            if excluded.iter().any(|e| e == name) {
                body.extend(["[+]", name, " excluded: ok\n"]);
            } else if let Some(reason) = failure {
                body.extend(["[-]", name, " failed: ", reason, "\n"]);
                (status, verdict) = (StatusCode::SERVICE_UNAVAILABLE, "failed");
            } else {
                body.extend(["[+]", name, " ok\n"]);
            }
        }
        // `Debug` quotes each name and escapes its control characters.
        let unknown: Vec<_> = excluded
            .iter()
            .filter(|name| checks.iter().all(|check| check.name != **name))
            .map(|name| format!("{name:?}"))
            .collect();
        if !unknown.is_empty() {
            body += "warn: some health checks cannot be excluded: no matches for ";
            body.extend([&unknown.join(","), "\n"]);
        }
        body.extend([self.endpoint, " check ", verdict, "\n"]);
        text_response(status, body)
    }

    fn covers(&self, name: &str) -> bool {
        self.only.is_none_or(|only| only == name)
    }

    fn values(&self, key: &str) -> impl Iterator<Item = Cow<'_, str>> {
        form_urlencoded::parse(self.query.as_bytes())
            .filter_map(move |(name, value)| (name == key).then_some(value))
    }
}

fn without_body(mut response: Response) -> Response {
    let length = std::mem::take(response.body_mut()).size_hint().lower();
    response.headers_mut().insert(header::CONTENT_LENGTH, length.into());
    response
}

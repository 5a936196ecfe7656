//! Responses with the headers that all of this crate's have, for routes beside the probes too.

use bytes::Bytes;
use http_body_util::Full;
use hyper::StatusCode;
use hyper::header::{self, HeaderValue};

/// An HTTP response whose whole body is in memory.
pub type Response = hyper::Response<Full<Bytes>>;

/// A response of any content type, which no cache keeps and no browser reinterprets.
///
/// ```
/// let response = healthz::typed_response(hyper::StatusCode::OK, "text/csv", "a,b\n");
/// assert_eq!(response.headers()["content-type"], "text/csv");
/// assert_eq!(response.headers()["x-content-type-options"], "nosniff");
/// assert_eq!(response.headers()["cache-control"], "no-store");
/// ```
///
/// # Panics
///
/// If `content_type` is not a valid header value.
pub fn typed_response(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<Bytes>,
) -> Response {
    build(status, HeaderValue::from_static(content_type), body.into())
}

/// A plain-text response that no cache keeps and no browser reinterprets, like all of this crate's.
pub fn text_response(status: StatusCode, body: impl Into<Bytes>) -> Response {
    const TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");
    build(status, TEXT, body.into())
}

/// A 405 response whose `Allow` header is `allowed`.
///
/// ```
/// let response = healthz::method_not_allowed("POST");
/// assert_eq!(response.status(), 405);
/// assert_eq!(response.headers()["allow"], "POST");
/// ```
///
/// # Panics
///
/// If `allowed` is not a valid header value.
pub fn method_not_allowed(allowed: &'static str) -> Response {
    let mut response = text_response(StatusCode::METHOD_NOT_ALLOWED, "method not allowed\n");
    response.headers_mut().insert(header::ALLOW, HeaderValue::from_static(allowed));
    response
}

/// Not generic, so that a binary holds one copy whatever types its bodies have.
fn build(status: StatusCode, content_type: HeaderValue, body: Bytes) -> Response {
    const NOSNIFF: HeaderValue = HeaderValue::from_static("nosniff");
    const NO_STORE: HeaderValue = HeaderValue::from_static("no-store");

    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, content_type);
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, NOSNIFF);
    headers.insert(header::CACHE_CONTROL, NO_STORE);
    response
}

//! Tests that need no server. They share one binary, to save link time.

#[cfg(feature = "grpc")]
mod grpc;
#[cfg(feature = "json")]
mod json;
mod periodic;
#[cfg(feature = "prometheus")]
mod prometheus;
mod readme;
mod watch;

use std::time::Duration;

use healthz::CheckStatus;

const SECOND: Duration = Duration::from_secs(1);

/// Such as `a ok, b down`.
fn summary(statuses: &[CheckStatus]) -> String {
    let line = |c: &CheckStatus| format!("{} {}", c.name, c.failure.as_deref().unwrap_or("ok"));
    statuses.iter().map(line).collect::<Vec<_>>().join(", ")
}

async fn in_time<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(60 * SECOND, future).await.expect("the deadline passed")
}

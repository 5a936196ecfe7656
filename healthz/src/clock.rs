//! The one clock by which checks are judged.

use std::time::Instant;

/// Reads tokio's clock, so that verdicts agree with timers when a test pauses it. Otherwise it is
/// the system's, and needs no runtime.
pub(crate) fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

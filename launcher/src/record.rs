//! The `--record` file: JSON Lines, a header and then one observation a line. Every later release
//! must read what this one writes; `docs/recordings.md` has the format.

mod recorder;
mod replay;
mod writer;

use serde::{Deserialize, Serialize};

pub(crate) use self::recorder::Recorder;
pub use self::replay::{Change, Replay, ReplayError, replay};
pub(crate) use self::writer::{WRITER, write_recording};

const FORMAT: &str = "etcd-launcher-recording";
const VERSION: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    stall_timeout_ms: u64,
    disk_stall_timeout_ms: u64,
    /// In a file that continues another, what comes before this time only rebuilds the judge.
    #[serde(default)]
    from_ms: u64,
}

#[derive(Debug, Serialize, Deserialize)]
struct Line<O> {
    at_ms: u64,
    seen: O,
    /// Lines that could not be written since the last that says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lost: Option<u64>,
}

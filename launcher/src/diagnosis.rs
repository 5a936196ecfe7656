//! Why etcd ended, or would not start, and what to do about it.

mod cause;
mod oom;
mod preflight;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

pub use self::cause::{Ending, explain};
pub use self::oom::oom_kills;
pub use self::preflight::obstacles;
use crate::observe::log::{Errors, LoggedError};

/// Holds a fatal record with its stack many times over.
const TAIL_BYTES: u64 = 64 << 10;

/// The fatal error with which a log file ends. One further up may be an earlier run's.
pub fn last_error_in(path: &Path) -> Option<LoggedError> {
    let length = path.metadata().ok().filter(|file| file.is_file())?.len();
    let (mut file, mut tail) = (File::open(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES))).ok()?;
    file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
    let mut errors = Errors::default();
    // The console format puts the stack on lines of its own.
    let is_record = |line: &&[u8]| line.first().is_some_and(|&b| b == b'{' || b.is_ascii_digit());
    errors.scan(tail.rsplit(|&byte| byte == b'\n').find(is_record)?);
    errors.last
}

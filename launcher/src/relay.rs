//! Carries etcd's output, and the launcher's own, to whoever reads it. etcd logs synchronously, so
//! its pipes are always drained: when the reader stalls, whole lines are dropped and counted.

mod sink;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::thread::{self, JoinHandle};

pub use self::sink::Sink;

/// A longer line is passed on in pieces of this size.
const LINE_LIMIT: u64 = 256 << 10;

/// The launcher's stdout and stderr.
#[derive(Clone, Debug)]
pub struct Output {
    pub stdout: Sink,
    pub stderr: Sink,
}

impl Output {
    pub fn open() -> io::Result<Self> {
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        let identity = |file: &File| file.metadata().map(|meta| (meta.dev(), meta.ino()));
        // Two writers on one pipe would cut into each other's lines.
        let shared = identity(&stdout)? == identity(&stderr)?;
        let stderr = Sink::start(stderr)?;
        let stdout = if shared { stderr.clone() } else { Sink::start(stdout)? };
        Ok(Self { stdout, stderr })
    }

    pub fn dropped_lines(&self) -> u64 {
        let own = if self.stdout.is(&self.stderr) { 0 } else { self.stdout.dropped_lines() };
        own + self.stderr.dropped_lines()
    }

    pub fn flush(&self) {
        self.stdout.flush();
        self.stderr.flush();
    }
}

/// Copies a pipe to a sink on a thread of its own, and shows each line to `inspect`.
pub fn start(
    pipe: OwnedFd,
    sink: Sink,
    mut inspect: impl FnMut(&[u8]) + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name("relay".into()).spawn(move || {
        let mut pipe = BufReader::new(File::from(pipe));
        let mut line = Vec::new();
        while pipe.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut line).is_ok_and(|n| n > 0) {
            sink.send(&line);
            // A closed pipe would kill etcd, so this thread must outlive a panic.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| inspect(&line)));
            line.clear();
        }
    })
}

//! A bounded queue of lines in front of a writer that may block for ever.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// Holds several goroutine dumps.
const QUEUE_LIMIT: usize = 1 << 20;
/// How long a full queue may hold a line up, once, before its reader counts as stalled.
const PATIENCE: Duration = Duration::from_millis(50);
/// How long an exit waits for a reader that takes nothing.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);
const WRITE_SIZE: usize = 16 << 10;

#[derive(Clone, Debug)]
pub struct Sink(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    queue: Vec<u8>,
    /// Bytes that the writer has taken from the queue and not yet written.
    in_flight: usize,
    overflowing: bool,
    dropped_lines: u64,
}

impl State {
    fn unwritten(&self) -> usize {
        self.queue.len() + self.in_flight
    }
}

impl Sink {
    pub fn start(mut file: File) -> io::Result<Self> {
        Self::start_with(move |bytes| write_all(&mut file, bytes))
    }

    /// `write` is given whole lines, on a thread of its own.
    pub fn start_with(
        write: impl FnMut(&[u8]) -> io::Result<()> + Send + 'static,
    ) -> io::Result<Self> {
        let sink = Self(Arc::default());
        let writer = sink.clone();
        std::thread::Builder::new().name("writer".into()).spawn(move || writer.drain(write))?;
        Ok(sink)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while<'a>(
        &self,
        state: MutexGuard<'a, State>,
        patience: Duration,
        condition: impl FnMut(&mut State) -> bool,
    ) -> MutexGuard<'a, State> {
        let waited = self.0.changed.wait_timeout_while(state, patience, condition);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Queues a line, or drops it. A burst that outruns a working reader loses nothing.
    pub fn send(&self, line: &[u8]) {
        let full = |state: &mut State| state.unwritten() + line.len() > QUEUE_LIMIT;
        let mut state = self.state();
        if !state.overflowing {
            state = self.wait_while(state, PATIENCE, full);
        }
        if full(&mut state) {
            state.overflowing = true;
            state.dropped_lines += 1;
        } else {
            state.queue.extend_from_slice(line);
            self.0.changed.notify_all();
        }
    }

    /// Waits until all is written, for as long as the reader keeps taking some.
    pub fn flush(&self) {
        let mut state = self.state();
        while state.unwritten() > 0 {
            let before = state.unwritten();
            state = self.wait_while(state, FLUSH_PATIENCE, |state| state.unwritten() >= before);
            if state.unwritten() >= before {
                return;
            }
        }
    }

    pub fn dropped_lines(&self) -> u64 {
        self.state().dropped_lines
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    fn drain(&self, mut write: impl FnMut(&[u8]) -> io::Result<()>) {
        loop {
            let waited = self.0.changed.wait_while(self.state(), |state| state.queue.is_empty());
            let mut state = waited.unwrap_or_else(PoisonError::into_inner);
            let batch = std::mem::take(&mut state.queue);
            state.in_flight = batch.len();
            drop(state);
            let mut rest = &batch[..];
            while !rest.is_empty() {
                let line_end = rest.iter().skip(WRITE_SIZE).position(|&byte| byte == b'\n');
                let (lines, tail) =
                    rest.split_at(line_end.map_or(rest.len(), |n| WRITE_SIZE + n + 1));
                rest = tail;
                let failed = write(lines).is_err();
                let mut state = self.state();
                if failed {
                    state.dropped_lines += lines.split_inclusive(|&b| b == b'\n').count() as u64;
                }
                state.in_flight = rest.len();
                state.overflowing &= state.unwritten() > 0;
                self.0.changed.notify_all();
            }
        }
    }
}

/// As `Write::write_all`, but an inherited descriptor may be non-blocking.
fn write_all(file: &mut File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                // An interrupted poll only leads to another write.
                let _ =
                    poll(&mut [PollFd::new(file.as_fd(), PollFlags::POLLOUT)], PollTimeout::NONE);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_stalled_reader_costs_whole_lines_and_each_is_counted() {
        let (writes, written) = mpsc::sync_channel(0);
        let sink =
            Sink::start_with(move |bytes| writes.send(bytes.to_vec()).map_err(io::Error::other));
        let sink = sink.unwrap();
        let line = [[b'x'; 1023].as_slice(), b"\n"].concat();
        for _ in 0..3000 {
            sink.send(&line);
        }
        assert_eq!(sink.dropped_lines(), 3000 - 1024);
        let mut received = Vec::new();
        while received.len() < QUEUE_LIMIT {
            received.extend(written.recv().unwrap());
        }
        assert_eq!(received, line.repeat(1024));
    }
}

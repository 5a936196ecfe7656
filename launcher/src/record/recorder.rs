//! Writes a recording. A full file, or an earlier run's, becomes `FILE.1`.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::{FORMAT, Header, Line, VERSION};
use crate::judge::observation::{Observation, ReadOutcome};
use crate::judge::{Judge, Timeouts};
use crate::relay::Sink;

/// A file ends at the first quiet moment past this size, and at twice the size regardless.
const SIZE_LIMIT: usize = 16 << 20;
/// What a judge remembers in detail at a quiet moment lies within this time.
const RECENT: Duration = Duration::from_secs(30);

pub struct Recorder {
    /// The disk may be the one that hangs, so writes go through a queue.
    sink: Sink,
    header: Header,
    size_limit: usize,
    written: usize,
    lost: u64,
    /// These two open the next file: the last of each kind of observation, then all recent ones.
    earlier: BTreeMap<String, (Duration, Vec<u8>)>,
    recent: VecDeque<(String, Duration, Vec<u8>)>,
}

impl Recorder {
    pub fn create(path: &Path, timeouts: Timeouts) -> io::Result<Self> {
        let path = path.to_owned();
        let mut file = open_afresh(&path)?;
        let (mut begun, start) = (false, header_start());
        let sink = Sink::start_with(move |lines| {
            lines.split_inclusive(|&byte| byte == b'\n').try_for_each(|line| {
                if line.starts_with(start.as_bytes()) && std::mem::replace(&mut begun, true) {
                    file = open_afresh(&path)?;
                }
                file.write_all(line)
            })
        })?;
        let header = Header {
            format: FORMAT.to_owned(),
            version: VERSION,
            stall_timeout_ms: timeouts.stall.as_millis() as u64,
            disk_stall_timeout_ms: timeouts.disk_stall.as_millis() as u64,
            from_ms: 0,
        };
        sink.send(&json_line(&header));
        let (earlier, recent) = Default::default();
        Ok(Self { sink, header, size_limit: SIZE_LIMIT, written: 0, lost: 0, earlier, recent })
    }

    /// Records an observation that `judge` is about to take.
    pub fn add(&mut self, at: Duration, seen: &Observation, judge: &Judge) {
        let at_ms = at.as_millis() as u64;
        if self.written > self.size_limit * if judge.at_rest() { 1 } else { 2 } {
            self.begin_next_file(at_ms);
        }
        let lost = self.sink.dropped_lines();
        let lost = lost - std::mem::replace(&mut self.lost, lost);
        if lost > 0 && lost == self.lost {
            tracing::warn!("cannot write the recording; it will have gaps");
        }
        let line = json_line(&Line { at_ms, seen, lost: (lost > 0).then_some(lost) });
        self.sink.send(&line);
        self.written += line.len();
        self.recent.push_back((kind(seen), at, line));
        while self.recent.front().is_some_and(|(_, then, _)| *then + RECENT < at) {
            self.earlier.extend(self.recent.pop_front().map(|(kind, at, line)| (kind, (at, line))));
        }
    }

    fn begin_next_file(&mut self, from_ms: u64) {
        self.sink.send(&json_line(&Header { from_ms, ..self.header.clone() }));
        let mut earlier: Vec<_> = self.earlier.iter().collect();
        // A spawn voids what came before it, so it goes first among observations of one moment.
        earlier.sort_by_key(|(kind, (at, _))| (*at, *kind != "spawned"));
        let earlier = earlier.into_iter().map(|(_, (_, line))| line);
        earlier.chain(self.recent.iter().map(|(_, _, line)| line)).for_each(|l| self.sink.send(l));
        self.written = 0;
    }

    pub fn flush(&self) {
        self.sink.flush();
    }
}

/// Observations of one kind replace each other in the judge.
fn kind(observation: &Observation) -> String {
    match observation {
        Observation::Spawned { .. } => "spawned".to_owned(),
        Observation::Warning { topic, .. } => format!("warning {topic}"),
        Observation::Hint(hint) => format!("{hint:?}"),
        Observation::Roster(roster) => format!("roster {}", roster.local.is_some()),
        Observation::Read(_, ReadOutcome::Unsupported) => "no readyz".to_owned(),
        Observation::Read(kind, _) => format!("{kind:?}"),
        other => format!("{:?}", std::mem::discriminant(other)),
    }
}

fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("a recording is plain data");
    line.push(b'\n');
    line
}

fn header_start() -> String {
    format!("{{\"format\":\"{FORMAT}\"")
}

/// Moves a recording at `path` aside, and starts another. Overwrites nothing but a recording.
fn open_afresh(path: &Path) -> io::Result<File> {
    let mut previous = PathBuf::from(path);
    previous.as_mut_os_string().push(".1");
    holds_recording(&previous)?;
    if holds_recording(path)? {
        fs::rename(path, previous)?;
    }
    File::create(path)
}

fn holds_recording(path: &Path) -> io::Result<bool> {
    let (expected, mut start) = (header_start(), Vec::new());
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        Ok(file) if !file.is_file() => return Err(io::Error::other("it is not a regular file")),
        _ => File::open(path)?.take(expected.len() as u64).read_to_end(&mut start)?,
    };
    if !expected.as_bytes().starts_with(&start) {
        return Err(io::Error::other(format!("{} exists and is not a recording", path.display())));
    }
    Ok(!start.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::observation::{Process, Threads};
    use crate::record::replay;

    const TIMEOUTS: Timeouts =
        Timeouts { stall: Duration::from_secs(40), disk_stall: Duration::from_secs(120) };

    #[test]
    fn a_file_that_continues_another_gives_the_same_verdicts() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("run.jsonl");
        let mut recorder = Recorder::create(&path, TIMEOUTS).unwrap();
        recorder.size_limit = 40_000;
        let mut judge = Judge::new(TIMEOUTS);
        let tick = |stopped| {
            let threads = Some(Threads { stopped, ..Threads::default() });
            Observation::Tick(Some(Process { threads, ..Process::default() }))
        };
        let start = [Observation::Spawned { pid: 7 }, Observation::Ready];
        let mut stuck_at = None;
        for (n, seen) in start.into_iter().chain((0..900).map(|n| tick(n >= 800))).enumerate() {
            let at = Duration::from_millis(500) * n as u32;
            recorder.add(at, &seen, &judge);
            judge.observe(at, &seen);
            stuck_at = stuck_at.or(judge.stuck().map(|_| at));
        }
        recorder.flush();
        let recording = fs::read(&path).unwrap();
        assert!(recording.len() < 3 * recorder.size_limit);
        let changes = replay(&recording[..]).unwrap().changes;
        assert!(changes[0].at > Duration::from_secs(200), "not a continuation: {changes:?}");
        assert_eq!(changes[0].phase, crate::judge::Phase::Serving);
        let stuck = changes.iter().find(|change| change.not_live == ["process"]);
        assert_eq!(stuck.map(|change| change.at), Some(stuck_at.unwrap()));
    }

    #[test]
    fn only_a_recording_is_replaced_and_it_is_kept() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("run.jsonl");
        Recorder::create(&path, TIMEOUTS).unwrap().flush();
        let first = fs::read(&path).unwrap();
        Recorder::create(&path, TIMEOUTS).unwrap().flush();
        assert_eq!(fs::read(dir.path().join("run.jsonl.1")).unwrap(), first);

        fs::write(&path, "name: a\n").unwrap();
        assert!(Recorder::create(&path, TIMEOUTS).is_err());
        assert_eq!(fs::read(&path).unwrap(), b"name: a\n");
    }
}

//! The process that writes the recording. A thread that waits for a frozen disk would keep the
//! launcher from exiting, and its port from being freed for the next start.
//!
//! It reads the recording's lines, up to an empty one. It prints a line when a problem begins, and
//! an empty one when it ends.

use std::fs::{self, File};
use std::io::{self, BufRead, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use healthz::one_line;
use serde_json::Value;

use super::FORMAT;

/// The name under which the launcher's binary is this process.
pub const WRITER: &str = "recorder";
const DISK_PATIENCE: Duration = Duration::from_secs(2);

pub fn write_recording(path: PathBuf) -> io::Result<()> {
    // It ends with the launcher, and not with a signal that was meant for the whole service.
    nix::sys::signal::SigSet::all().thread_block()?;
    let _ = nix::sys::prctl::set_name(c"recorder");
    let ((lines, to_write), (done, outcomes)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
    let mut writer = Writer::new(path);
    std::thread::Builder::new()
        .spawn(move || to_write.iter().try_for_each(|line| done.send(writer.write(line))))?;
    let mut reported = String::new();
    let mut report = |problem: String| match std::mem::replace(&mut reported, problem) {
        before if before == reported => Ok(()),
        _ => writeln!(io::stdout(), "{}", one_line(&reported)),
    };
    for line in io::stdin().lock().split(b'\n').map_while(Result::ok).take_while(|l| !l.is_empty())
    {
        lines.send(line).map_err(io::Error::other)?;
        let outcome = outcomes.recv_timeout(DISK_PATIENCE).or_else(|_| {
            report("its disk does not answer".to_owned())?;
            outcomes.recv().map_err(io::Error::other)
        })?;
        report(outcome.err().unwrap_or_default())?;
    }
    Ok(())
}

pub(super) struct Writer {
    path: PathBuf,
    /// A file that could not be begun is not tried again before the next: it would lack its start.
    file: Result<File, String>,
    length: u64,
    lost: u64,
}

impl Writer {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: Err(String::new()), length: 0, lost: 0 }
    }

    /// Writes a line whole or not at all. A header begins a new file.
    pub fn write(&mut self, mut line: Vec<u8>) -> Result<(), String> {
        let is_header = line.starts_with(header_start().as_bytes());
        if is_header {
            (self.length, self.lost) = (0, 0);
            self.file = open_afresh(&self.path).map_err(|error| error.to_string());
        }
        if self.lost > 0
            && let Ok(mut fields @ Value::Object(_)) = serde_json::from_slice(&line)
        {
            self.lost += fields["lost"].as_u64().unwrap_or_default();
            fields["lost"] = self.lost.into();
            line = fields.to_string().into_bytes();
        }
        line.push(b'\n');
        let file = self.file.as_ref()?;
        if let Err(error) = file.write_all_at(&line, self.length) {
            let _ = file.set_len(self.length);
            self.lost += 1;
            if is_header {
                self.file = Err(error.to_string());
            }
            return Err(error.to_string());
        }
        (self.length, self.lost) = (self.length + line.len() as u64, 0);
        Ok(())
    }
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

    #[test]
    fn only_a_recording_is_replaced_and_it_is_kept() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("run.jsonl");
        let begin = || Writer::new(path.clone()).write(header_start().into_bytes());
        begin().unwrap();
        let first = fs::read(&path).unwrap();
        begin().unwrap();
        assert_eq!(fs::read(dir.path().join("run.jsonl.1")).unwrap(), first);

        fs::write(&path, "name: a\n").unwrap();
        assert!(begin().unwrap_err().contains("is not a recording"));
        assert_eq!(fs::read(&path).unwrap(), b"name: a\n");
    }
}

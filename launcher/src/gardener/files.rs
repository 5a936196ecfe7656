//! The files that the wrapper keeps, and their modes.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use nix::sys::signal::Signal;

const MARKER: &str = "/var/etcd/data/exit_code";
const LEGACY_MARKER: &str = "/var/etcd/data/validation_marker";
const PRIVATE: u32 = 0o600;

/// How thoroughly the sidecar should validate the data.
pub fn validation_mode() -> &'static str {
    // Nothing reads it any more, so one that stays does no harm.
    let _ = fs::remove_file(LEGACY_MARKER);
    match fs::read_to_string(MARKER).as_deref().map(str::trim) {
        Ok("terminated" | "interrupt") => "sanity",
        _ => "full",
    }
}

pub fn mark_clean_stop(signal: Signal) -> io::Result<()> {
    let name = if signal == Signal::SIGINT { "interrupt" } else { "terminated" };
    write_private(MARKER.as_ref(), name.as_bytes())
}

pub fn forget_clean_stop() -> io::Result<()> {
    unless_missing(fs::remove_file(MARKER))
}

pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(PRIVATE).open(path)?;
    file.set_permissions(Permissions::from_mode(PRIVATE))?;
    file.write_all(content)
}

/// Gives every file under `dir` the mode 0600. Links are not followed.
pub fn make_private(dir: &Path) -> io::Result<()> {
    let visit = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        match entry.file_type()? {
            kind if kind.is_dir() => make_private(&entry.path()),
            kind if kind.is_file() => {
                fs::set_permissions(entry.path(), Permissions::from_mode(PRIVATE))
            }
            _ => Ok(()),
        }
    };
    unless_missing(fs::read_dir(dir).and_then(|mut entries| entries.try_for_each(visit)))
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

//! The causes that can be told from etcd's last error, each with its next step. No I/O.
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::path::Path;

use crate::observe::log::LoggedError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    DamagedWal,
    DamagedDatabase,
    OtherOwner,
    NewerData,
    UndecodableEntry,
    DiskFull,
    PortInUse,
    UnknownFlag,
    FlagAndVariable,
    OutOfMemory,
    Killed,
}

use Cause::*;

/// By words in a fatal error. The first that matches counts, so a full disk comes before the files
/// that it kept etcd from writing.
const SIGNS: [(Cause, &[&str]); 8] = [
    (DiskFull, &["no space left on device", "disk quota exceeded"]),
    (PortInUse, &["address already in use"]),
    (UnknownFlag, &["flag provided but not defined"]),
    (FlagAndVariable, &["conflicting environment variable"]),
    (NewerData, &["lower than determined cluster version"]),
    (UndecodableEntry, &["unmarshal should never fail"]),
    (
        DamagedWal,
        &[
            "crc mismatch",
            "wal: max entry size limit exceeded",
            "wal: file not found",
            "wal: snapshot not found",
            "wal: snapshot mismatch",
            "wal: slice bounds out of range",
            "wal: conflicting metadata",
            "cannot use none as id",
        ],
    ),
    (
        DamagedDatabase,
        &[
            "invalid database",
            "checksum error",
            "file size too small",
            "freepages: failed to get all reachable pages",
            "failed to recover v3 backend from snapshot",
            "recovering backend from snapshot error",
            "of the backend is missing",
        ],
    ),
];

impl Cause {
    fn of(error: &LoggedError, data_dir: Option<&Path>) -> Option<Self> {
        let text = &error.text;
        let name = data_dir.and_then(Path::file_name).map(|name| name.to_string_lossy());
        let names_data = ["data dir", "/member"].iter().any(|sign| text.contains(sign))
            || name.is_some_and(|name| text.contains(&format!("{name}: ")));
        let is_denied = text.contains("permission denied") && names_data;
        // 3.4 gives no reason, and nothing else keeps it from listing a directory that exists.
        if is_denied || text.starts_with("error listing data dir") {
            return Some(OtherOwner);
        }
        let signed = SIGNS.iter().find(|(_, signs)| signs.iter().any(|sign| text.contains(sign)));
        // An error that bbolt returned, such as a failed write, says nothing against the file.
        let crashed =
            error.in_bbolt && (text.starts_with("panic: ") || text == "fatal error: fault");
        signed.map(|(cause, _)| *cause).or(crashed.then_some(DamagedDatabase))
    }

    pub fn what(self) -> &'static str {
        match self {
            DamagedWal => "its WAL is damaged",
            DamagedDatabase => "its database is damaged",
            OtherOwner => "its data directory belongs to another user, or is closed to this one",
            NewerData => "its data is from a newer version of etcd",
            UndecodableEntry => "it cannot decode an entry of its log",
            DiskFull => "its disk is full",
            PortInUse => "a port is in use",
            UnknownFlag => "this etcd does not know a flag",
            FlagAndVariable => "a setting is given as both a flag and a variable",
            OutOfMemory => "the kernel sent it SIGKILL, because it was out of memory",
            Killed => "it got a SIGKILL that was not the launcher's",
        }
    }

    pub fn next_step(self) -> &'static str {
        match self {
            DamagedWal | DamagedDatabase => {
                "keep a copy of the data directory. If the other members have a quorum, replace this \
                 one, which discards its data. If not, restore a snapshot, which loses all later writes"
            }
            OtherOwner => {
                "give the directory to etcd's user with chown -R, or run etcd as its owner"
            }
            NewerData => "run the version that wrote the data",
            UndecodableEntry => {
                "if this is etcd 3.7, the entry may be from 3.5: start once on 3.6 with \
                 ETCD_SNAPSHOT_COUNT=1, and upgrade again"
            }
            DiskFull => {
                "make room or grow the volume. Deleting etcd's own files would destroy its data"
            }
            PortInUse => {
                "find its holder with `ss -ltnp`, which may be an earlier etcd, or choose another port"
            }
            UnknownFlag => "correct or remove the flag. `etcd --help` lists those of this version",
            FlagAndVariable => "remove one of the two. Even an empty variable counts",
            OutOfMemory => {
                "raise the memory limit, or find the requests that list too much at once"
            }
            Killed => "look in the kernel's log for an OOM kill, and then for whoever sent it",
        }
    }
}

/// How an etcd ended that nobody had asked to.
pub struct Ending<'a> {
    /// Its exit code, or 128 plus its signal.
    pub status: u8,
    pub last_error: Option<LoggedError>,
    pub data_dir: Option<&'a Path>,
    /// The cgroup has counted an OOM kill since the start.
    pub oom_killed: bool,
}

/// One line. It names a cause only where that is certain.
pub fn explain(ending: &Ending<'_>) -> String {
    const BY_SIGKILL: u8 = 128 + libc::SIGKILL as u8;
    let cause = match (ending.status, &ending.last_error) {
        (BY_SIGKILL, _) => Some(if ending.oom_killed { OutOfMemory } else { Killed }),
        (1 | 2, Some(error)) if error.is_fatal => Cause::of(error, ending.data_dir),
        _ => None,
    };
    let because = cause.map(|cause| format!(": {}", cause.what())).unwrap_or_default();
    let last_error = match &ending.last_error {
        Some(error) => format!("etcd's last error: {}", error.text.trim_end_matches('.')),
        None => "It logged no error".to_owned(),
    };
    let next = cause.map(|cause| format!(" Next: {}.", cause.next_step())).unwrap_or_default();
    format!("etcd has ended with status {}{because}. {last_error}.{next}", ending.status)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::observe::log::Errors;

    fn explained(status: u8, log: &str, oom_killed: bool) -> String {
        let mut errors = Errors::default();
        log.lines().for_each(|line| _ = errors.scan(line.as_bytes()));
        explain(&Ending { status, last_error: errors.last, data_dir: None, oom_killed })
    }

    #[test]
    fn only_a_fatal_error_or_a_kill_gives_a_cause() {
        let full = r#"{"level":"LEVEL","msg":"failed to save","error":"no space left on device"}"#;
        assert!(explained(1, &full.replace("LEVEL", "fatal"), false).contains("disk is full"));
        assert!(!explained(1, &full.replace("LEVEL", "error"), false).contains("Next:"));
        assert!(!explained(143, &full.replace("LEVEL", "fatal"), false).contains("Next:"));
        assert!(explained(137, "", true).contains("out of memory"));
        assert!(!explained(137, "", false).contains("out of memory"));
    }

    #[test]
    fn a_panic_blames_the_database_only_from_within_its_library() {
        let panic = "panic: assertion failed\n\ngoroutine 1 [running]:\n";
        assert!(
            explained(2, &format!("{panic}go.etcd.io/bbolt.Open()"), false)
                .contains("database is damaged")
        );
        assert_eq!(
            explained(2, &format!("{panic}main.main()"), false),
            "etcd has ended with status 2. etcd's last error: panic: assertion failed."
        );
    }

    #[test]
    fn the_panic_of_3_7_on_an_entry_from_3_5_has_its_remedy() {
        let panic = "panic: unmarshal should never fail (proto: cannot parse invalid wire-format data) [recovered]";
        assert!(explained(2, panic, false).contains("start once on 3.6"));
    }

    #[test]
    fn the_console_format_is_read_too() {
        let line = "2026-01-02T03:04:05Z\tfatal\ta.go:1\tdiscovery failed\t{\"error\": \"bind: address already in use\"}";
        assert!(explained(1, line, false).contains("a port is in use. etcd's last error: bind: "));
    }
}

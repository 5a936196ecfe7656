//! Hands etcd an edited copy of its config file, without writing beside the original.

use std::fs::File;
use std::io::{self, Write};

use nix::fcntl::{OFlag, open};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::Mode;

/// A file that has no name, and is gone with the last process that holds it. A seccomp filter may
/// refuse the kind that needs no writable directory.
pub fn inheritable(content: &[u8]) -> io::Result<File> {
    if !std::path::Path::new("/proc/self/fd").exists() {
        return Err(io::Error::other("etcd opens the copy of its config file in /proc"));
    }
    let unnamed = |_| {
        // Readable for an etcd that changes its user. Nobody else can reach it.
        let mode = Mode::from_bits_truncate(0o644);
        open(&std::env::temp_dir(), OFlag::O_TMPFILE | OFlag::O_RDWR, mode)
    };
    let made = memfd_create("etcd-config", MFdFlags::empty()).or_else(unnamed);
    let no_room =
        |error| io::Error::other(format!("no place for a copy of its config file: {error}"));
    let mut file = File::from(made.map_err(|error| no_room(io::Error::from(error)))?);
    file.write_all(content).map_err(no_room)?;
    Ok(file)
}

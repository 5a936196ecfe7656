//! One process's files under `/proc`. A read here can block, so none is made on the main thread.

pub mod parse;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use nix::unistd::{Pid, getpid};

use crate::settings::Invocation;

/// A process's directory under `/proc`.
#[derive(Clone, Debug)]
pub(crate) struct Proc(PathBuf);

/// Reads a small file with one `read`, where `fs::read` would make four calls.
pub(crate) fn read_small(path: &Path) -> io::Result<String> {
    let mut buffer = [0; 1024];
    let length = File::open(path)?.read(&mut buffer)?;
    Ok(String::from_utf8_lossy(&buffer[..length]).into_owned())
}

impl Proc {
    pub fn of(pid: Pid) -> io::Result<Self> {
        if fs::read_link("/proc/self")? == Path::new(&getpid().to_string()) {
            return Ok(Self(format!("/proc/{pid}").into()));
        }
        // This /proc belongs to an outer PID namespace, where the number means another process.
        let pidfd = crate::sys::pidfd_open(pid)?;
        let info = read_small(format!("/proc/self/fdinfo/{}", pidfd.as_raw_fd()).as_ref())?;
        let outer = parse::field(&info, "Pid:").ok_or(io::ErrorKind::NotFound)?;
        Ok(Self(format!("/proc/{outer}").into()))
    }

    pub fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        self.0.join(file)
    }

    pub fn read(&self, file: impl AsRef<Path>) -> io::Result<String> {
        read_small(&self.path(file))
    }

    /// The command that the process runs now, and its working directory.
    pub fn invocation(&self) -> io::Result<(Invocation, PathBuf)> {
        let words = |file| -> io::Result<Vec<Vec<u8>>> {
            let bytes = fs::read(self.path(file))?;
            // Empty in the middle of an exec.
            let text = bytes.strip_suffix(&[0]).ok_or(io::ErrorKind::UnexpectedEof)?;
            Ok(text.split(|&byte| byte == 0).map(<[u8]>::to_vec).collect())
        };
        // First, so that what follows cannot be left over from before an exec.
        let program = fs::read_link(self.path("exe"))?.into_os_string();
        let args = words("cmdline")?.into_iter().skip(1).map(OsString::from_vec).collect();
        let variable = |mut entry: Vec<u8>| {
            let value = entry.split_off(entry.iter().position(|&byte| byte == b'=')? + 1);
            entry.pop();
            Some((OsString::from_vec(entry), OsString::from_vec(value)))
        };
        let env = match words("environ") {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Vec::new(),
            entries => entries?.into_iter().filter_map(variable).collect(),
        };
        Ok((Invocation::new(program, args, env), fs::read_link(self.path("cwd"))?))
    }

    /// Each open descriptor's number, and what it refers to.
    pub fn descriptors(&self) -> impl Iterator<Item = (OsString, PathBuf)> {
        let entries = fs::read_dir(self.path("fd")).into_iter().flatten().flatten();
        entries.filter_map(|entry| Some((entry.file_name(), fs::read_link(entry.path()).ok()?)))
    }

    /// The TCP addresses that the process listens on.
    pub fn listeners(&self) -> Vec<SocketAddr> {
        let inode = |(_, target): (_, PathBuf)| {
            target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
        };
        let own: Vec<u64> = self.descriptors().filter_map(inode).collect();
        let tables =
            ["net/tcp", "net/tcp6"].into_iter().flat_map(|table| File::open(self.path(table)));
        let listening = tables.flat_map(|table| {
            // Listeners come first, and the connections after them can be a whole host's.
            let rows = BufReader::new(table).lines().skip(1);
            rows.map_while(|row| parse::listener(&row.ok()?))
        });
        listening.filter(|(_, inode)| own.contains(inode)).map(|(address, _)| address).collect()
    }
}

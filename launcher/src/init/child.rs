//! The child process, its process group and its output.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::JoinHandle;
use std::time::Duration;

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::judge::observation::Observation;
use crate::observe::{Feed, log};
use crate::relay::{self, Output};
use crate::settings::Invocation;

#[derive(Debug)]
pub struct Child {
    pub pid: Pid,
    relays: Vec<JoinHandle<()>>,
}

impl Child {
    /// Must be called on the main thread: the child is killed when the calling thread ends.
    pub fn spawn(
        path: &Path,
        mut invocation: Invocation,
        notify_socket: Option<&str>,
        output: &Output,
        feed: &Feed,
    ) -> io::Result<Self> {
        let config_copy = invocation.config_copy.as_deref().map(inheritable_file).transpose()?;
        if let Some(copy) = &config_copy {
            invocation =
                invocation.with_config_path(&format!("/proc/self/fd/{}", copy.as_raw_fd()));
        }
        // These tell of the launcher's own ties to systemd.
        invocation.env.retain(|(name, _)| {
            name != "NOTIFY_SOCKET" && !name.as_encoded_bytes().starts_with(b"WATCHDOG_")
        });
        let mut command = Command::new(path);
        command.arg0(&invocation.program).args(&invocation.args).process_group(0);
        command
            .env_clear()
            .envs(invocation.env)
            .envs(notify_socket.map(|address| ("NOTIFY_SOCKET", address)));
        crate::sys::tie_to_this_thread(&mut command);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // Before the relays start, because it voids whatever was seen earlier.
        feed.tell(Observation::Spawned { pid: child.id() as i32 });

        let pipes =
            [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
        let relay = |(pipe, sink): (OwnedFd, &relay::Sink)| {
            let feed = feed.clone();
            relay::start(pipe, sink.clone(), move |line| {
                if let Some(marker) = log::scan(line) {
                    feed.tell(marker);
                }
            })
        };
        let relays = pipes.into_iter().flatten().zip([&output.stdout, &output.stderr]).map(relay);
        Ok(Self {
            pid: Pid::from_raw(child.id() as i32),
            relays: relays.collect::<Result<_, _>>()?,
        })
    }

    /// Signals the whole group, since a shell in front of etcd passes nothing on.
    pub fn signal(&self, signal: Signal) {
        if killpg(self.pid, signal).is_err() {
            // The child has left its group, or has ended already.
            let _ = kill(self.pid, signal);
        }
    }

    pub fn group_is_empty(&self) -> bool {
        killpg(self.pid, None).is_err()
    }

    /// Kills what is left of the group, and waits a little for its last words. A process outside
    /// the group may keep the pipes open for ever.
    pub async fn finish(self) {
        let _ = killpg(self.pid, Signal::SIGKILL);
        for _ in 0..200 {
            if self.relays.iter().all(JoinHandle::is_finished) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

/// A file that needs no writable directory, and that is gone with the last process that holds it.
fn inheritable_file(content: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("etcd-config", MFdFlags::empty())?);
    file.write_all(content)?;
    Ok(file)
}

//! Runs programs, captures what they write, and leaves none behind.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::pty::openpty;
use nix::sys::signal::Signal;
use tempfile::NamedTempFile;

use crate::binaries::{command, tool};
use crate::{Check, PATIENCE, Proc, ensure, launcher, poll_until};

/// How a program ended, and what it wrote.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    /// Its exit code, or **minus** the signal that killed it, so that 143 and SIGTERM differ.
    pub code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Outcome {
    /// Runs a tool that is trusted to end by itself.
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self {
            code: code(output.status),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// The standard output, if the program succeeded.
    pub fn ok(self) -> Check<String> {
        ensure(self.code == 0, format_args!("{self:?}")).map(|()| self.stdout)
    }

    /// The standard output of a program that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.stdout
    }
}

/// Runs the launcher to its end, in an empty directory.
#[track_caller]
pub fn run_launcher(args: &[&str]) -> Outcome {
    let directory = tempfile::tempdir().expect("a temporary directory");
    Process::spawn(&[&[launcher().as_str()], args].concat(), &[], directory.path()).wait()
}

/// A program in a session of its own. Dropping it kills it and everything that it started.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    keyboard: Option<File>,
    /// What it left running, noted before it was reaped: after that its PID may be another's.
    survivors: Option<Vec<Proc>>,
}

impl Process {
    /// Starts `words` in `directory`, with only `env` and a `PATH`.
    pub fn spawn(words: &[impl AsRef<str>], env: &[(String, String)], directory: &Path) -> Self {
        Self::spawn_with(words, env, directory, false)
    }

    pub(crate) fn spawn_with(
        words: &[impl AsRef<str>],
        env: &[(String, String)],
        directory: &Path,
        on_terminal: bool,
    ) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a temporary file"));
        let writer = |file: &NamedTempFile| {
            File::options().append(true).open(file.path()).expect("the file was just made")
        };
        // The parent-death signal cleans up after a test run that is interrupted.
        let mut command = command(tool("setpriv"));
        command.args(["--pdeathsig=KILL", &tool("setsid")]).args(words.iter().map(AsRef::as_ref));
        command.envs(env.iter().cloned()).current_dir(directory);
        let keyboard = if on_terminal {
            Some(attach_terminal(&mut command, writer(&stderr)).expect("a pseudo-terminal"))
        } else {
            command.stdin(Stdio::null()).stdout(writer(&stdout)).stderr(writer(&stderr));
            None
        };
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, stdout, stderr, keyboard, survivors: None }
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        captured(&self.stdout)
    }

    /// Its standard error so far, or all that its terminal showed.
    pub fn stderr(&self) -> String {
        captured(&self.stderr)
    }

    /// Types on its terminal.
    pub fn type_keys(&self, keys: &str) {
        let mut keyboard = self.keyboard.as_ref().expect("it was started on a terminal");
        keyboard.write_all(keys.as_bytes()).expect("the terminal is open");
    }

    /// It and everything that it started, zombies included.
    pub fn family(&self) -> Vec<Proc> {
        match &self.survivors {
            Some(survivors) => survivors.iter().filter_map(Proc::now).collect(),
            None => Proc::family(self.pid()),
        }
    }

    /// Whether it has yet to exit.
    pub fn is_running(&self) -> bool {
        self.survivors.is_none() && Proc::read(self.pid()).is_some_and(|now| now.state != 'Z')
    }

    /// Waits for it to exit.
    #[track_caller]
    pub fn wait(&mut self) -> Outcome {
        poll_until("the process to exit", PATIENCE, || ensure(!self.is_running(), "it runs"));
        self.survivors = Some(self.family());
        let status = self.child.wait().expect("it is our child");
        Outcome { code: code(status), stdout: self.stdout(), stderr: self.stderr() }
    }

    /// Kills it and everything that it started, and waits until their ports and locks are free.
    pub fn kill(&mut self) {
        let family = self.family();
        for process in &family {
            process.try_signal(Signal::SIGKILL);
        }
        // A zombie's other threads may still hold its files.
        let busy = |process: &Proc| {
            process.is_running()
                || process.now().is_some() && !process.file("status").contains("Threads:\t1\n")
        };
        let start = Instant::now();
        while family.iter().any(busy) && start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(5));
        }
        self.survivors = Some(Vec::new());
        let _ = self.child.try_wait();
    }

    fn pid(&self) -> i32 {
        self.child.id().cast_signed()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Connects `command` to a new terminal whose screen is copied to `log`, and returns its keyboard.
fn attach_terminal(command: &mut Command, mut log: File) -> io::Result<File> {
    let terminal = openpty(None, None)?;
    // Unlike the originals, the clones are closed on exec.
    let (master, slave) = (File::from(terminal.master.try_clone()?), terminal.slave);
    command.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave.try_clone()?);
    let mut screen = master.try_clone()?;
    thread::spawn(move || io::copy(&mut screen, &mut log));
    Ok(master)
}

fn code(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| -signal)).expect("it exited or was killed")
}

fn captured(file: &NamedTempFile) -> String {
    text(&fs::read(file.path()).unwrap_or_default())
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

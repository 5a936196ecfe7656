//! The duties of PID 1: start the child, pass signals on, and reap whatever ends.

mod child;
mod lifecycle;
mod program;

use std::io;

use futures_util::StreamExt;
use nix::sys::signal::{SigSet, Signal};

pub use self::child::Child;
pub use self::lifecycle::{Action, Lifecycle};
pub use self::program::{Kind, Program};

/// The signals that the launcher handles.
pub struct Signals(signal_hook_tokio::Signals);

impl Signals {
    /// Takes over before there is a child, so that none is missed and no orphan is lost.
    pub fn take_over() -> io::Result<Self> {
        use Signal::{SIGABRT, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
        let handled = [SIGCHLD, SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGABRT, SIGUSR1, SIGUSR2];
        let signals = signal_hook_tokio::Signals::new(handled.map(|signal| signal as i32))?;
        SigSet::empty().thread_set_mask()?;
        // Where this is refused, orphans go to the real init, which reaps them too.
        let _ = nix::sys::prctl::set_child_subreaper(true);
        Ok(Self(signals))
    }

    pub async fn next(&mut self) -> Signal {
        let number = self.0.next().await.expect("the stream is never closed");
        Signal::try_from(number).expect("only named signals are handled")
    }
}

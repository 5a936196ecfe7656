//! The terminal on standard input, if there is one. Only its foreground group may read it.

use std::io::stdin;

use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

pub fn is_ours() -> bool {
    belongs_to(getpgrp())
}

fn belongs_to(group: Pid) -> bool {
    tcgetpgrp(stdin()) == Ok(group)
}

/// Moves the foreground, but never takes it from a third party.
pub fn pass(from: Pid, to: Pid) {
    if belongs_to(from) {
        let _ = tcsetpgrp(stdin(), to);
    }
}

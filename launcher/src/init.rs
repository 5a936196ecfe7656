//! The duties of PID 1: start the child, pass signals on, and reap whatever ends.

mod child;
mod lifecycle;
mod lifeline;
mod signals;
mod terminal;

pub use self::child::Child;
pub use self::lifecycle::{Action, Lifecycle, Removal};
pub use self::signals::{Signals, block_all as block_signals, stop_self};

//! The subcommands, none of which starts etcd.

mod check;
mod probe;
mod replay;
mod status;

use std::io::{self, Write};
use std::time::Duration;

pub use self::check::check;
pub use self::probe::probe;
pub use self::replay::replay;
pub use self::status::status;
use crate::cli::Listen;
use crate::exit::{self, Failure};
use crate::http::{Client, Page};

/// Writes to stdout and returns the exit status. Unlike `print!`, it survives a closed pipe.
pub fn print(text: &str) -> u8 {
    let mut stdout = io::stdout();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).map_or(exit::FAILED, |()| 0)
}

/// Gets a page from the launcher that runs with this `--listen`.
async fn ask(listen: Listen, path: &str) -> Result<Page, Failure> {
    let page = Client::new(listen.address().into()).get_within(path, Duration::from_secs(3)).await;
    page.map_err(|error| {
        Failure::new(exit::FAILED, format!("no launcher answers on {listen}: {error}"))
    })
}

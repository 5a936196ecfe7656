//! `probe`: a health check for images that have no shell and no curl.

use std::time::{Duration, Instant};

use healthz::one_line;

use super::{ask, print};
use crate::cli::{ProbeOptions, Route};
use crate::exit::{self, Failure};

pub fn probe(options: &ProbeOptions) -> Result<u8, Failure> {
    let path = match options.route {
        Route::Livez => "/livez",
        Route::Readyz => "/readyz",
    };
    let runtime =
        crate::run::runtime().map_err(|failure| Failure { status: exit::FAILED, ..failure })?;
    let started = Instant::now();
    loop {
        let answer = runtime.block_on(ask(&options.address, path));
        let passed = answer.as_ref().is_ok_and(|page| page.status.is_success());
        if passed || started.elapsed() >= options.wait {
            print(
                &answer?
                    .text()
                    .lines()
                    .map(|line| format!("{}\n", one_line(line)))
                    .collect::<String>(),
            );
            return Ok(if passed { 0 } else { exit::FAILED });
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

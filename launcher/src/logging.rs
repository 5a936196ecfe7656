//! The launcher's own log lines. They share stderr's queue with etcd's, so they never block either.

use std::io::{self, IsTerminal};

use healthz::one_line;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, fmt};

use crate::cli::{LogStyle, Options};
use crate::relay::Sink;

struct Lines(Sink);

impl io::Write for Lines {
    /// The formatter writes each event whole.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.send(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start(options: &Options, stderr: Sink) {
    let by_default = if io::stderr().is_terminal() { LogStyle::Text } else { LogStyle::Json };
    let layer = fmt::layer().with_writer(move || Lines(stderr.clone()));
    let layer = match options.log_style.unwrap_or(by_default) {
        LogStyle::Text => layer.boxed(),
        LogStyle::Json => layer.json().flatten_event(true).boxed(),
    };
    // The traces of libraries could show an auth token.
    let own = filter_fn(|event| {
        ["etcd_launcher", "healthz"].iter().any(|own| event.target().starts_with(own))
    });
    let subscriber = tracing_subscriber::registry().with(options.log.clone()).with(own).with(layer);
    tracing::subscriber::set_global_default(subscriber).expect("logging is started once");
    // The default hook writes to stderr itself, and would wait for a stalled reader.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("bug in the launcher: {}", one_line(&panic.to_string()));
    }));
}

//! Fetches etcd's metrics page, and says so for as long as a request goes unanswered.

use std::io;
use std::time::Duration;

use tokio::time::{Instant, interval_at, timeout};

use super::metrics::Scanner;
use super::{Feed, Pacer};
use crate::http::{Client, Endpoint};
use crate::judge::TICK;
use crate::judge::observation::{Metrics, Observation};

/// A page is 160 kB, or about 1 MB with `--metrics extensive`.
const PAGE_LIMIT: usize = 16 << 20;
/// A late answer is still a sign of life, so a request is given up only after this long.
const PATIENCE: Duration = Duration::from_secs(30);

pub async fn watch(endpoint: &Endpoint, feed: &Feed) {
    let mut pacer = Pacer::new(feed, |needs| needs.metrics);
    let mut client = Client::new(endpoint.clone());
    let mut warned = false;
    loop {
        pacer.next().await;
        match fetch(&mut client, feed).await {
            Ok(page) => {
                feed.tell(Observation::Metrics(Box::new(page)));
                if std::mem::take(&mut warned) {
                    feed.warn("metrics", None);
                }
            }
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                client = Client::new(endpoint.clone());
            }
            Err(error) => {
                feed.tell(Observation::MetricsMissing);
                // The listener is rightly closed while etcd loads or stops.
                if feed.needs().read.is_some() {
                    warned = true;
                    let effect = "`raft` and `apply` are off";
                    feed.warn("metrics", format!("no metrics from {endpoint} ({error}); {effect}"));
                }
            }
        }
    }
}

async fn fetch(client: &mut Client, feed: &Feed) -> io::Result<Metrics> {
    // The kernel accepts for a stuck etcd. A connection that fails is the network's doing.
    let connected = timeout(TICK * 4, client.connect()).await;
    connected.map_err(|_| io::Error::other("the connection timed out"))??;
    let mut scanner = Scanner::default();
    let request =
        timeout(PATIENCE, client.stream("/metrics", PAGE_LIMIT, |data| scanner.feed(data)));
    let report_silence = async {
        let mut waiting = interval_at(Instant::now() + TICK, TICK);
        waiting.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            waiting.tick().await;
            feed.tell(Observation::MetricsSilent);
        }
    };
    let status = tokio::select! {
        biased;
        answer = request => answer??,
        never = report_silence => never,
    };
    scanner.finish().ok_or_else(|| io::Error::other(format!("{status}, and not etcd's page")))
}

//! etcd's listening sockets: which port it picked for the added one, and what becomes of them.

mod diag;
mod queues;

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use hyper::StatusCode;

pub use self::queues::watch;
use super::Feed;
use super::procfs::Proc;
use crate::http::{Client, Endpoint};
use crate::judge::TICK;
use crate::settings::{Settings, Url};

/// Go listens on both families for a wildcard of either.
fn names(url: &Url, address: &SocketAddr) -> bool {
    let same_host = match url.host().parse::<IpAddr>() {
        Ok(ip) if ip.is_unspecified() => address.ip().is_unspecified(),
        Ok(ip) => ip == address.ip(),
        Err(_) if url.host().is_empty() => address.ip().is_unspecified(),
        Err(_) => matches!(address.ip().to_string().as_str(), "127.0.0.1" | "::1"),
    };
    !url.is_unix() && url.port() == Some(address.port()) && same_host
}

fn is_named(settings: &Settings, address: &SocketAddr) -> bool {
    settings.listen_urls().any(|url| names(url, address))
}

/// It is etcd's listening socket that no setting names, and that has no `/version`. None if etcd
/// serves and shows no socket at all.
pub async fn find_added(proc: &Proc, settings: &Settings, feed: &Feed) -> Option<Endpoint> {
    let mut pause = Duration::from_millis(20);
    loop {
        let (proc, serving) = (proc.clone(), feed.report().serving);
        let listeners = tokio::task::spawn_blocking(move || proc.listeners()).await.ok()?;
        if serving && listeners.is_empty() {
            return None;
        }
        let candidate = |at: &SocketAddr| at.ip().is_loopback() && !is_named(settings, at);
        for address in listeners.into_iter().filter(candidate) {
            let page = Client::new(address.into()).get_within("/version", TICK * 4).await;
            if page.is_ok_and(|page| page.status == StatusCode::NOT_FOUND) {
                return Some(address.into());
            }
        }
        tokio::time::sleep(pause).await;
        pause = TICK.min(pause * 5 / 4);
    }
}

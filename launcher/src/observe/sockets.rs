//! etcd's listening sockets: which port it picked for the added one, and whether they stay open.

mod diag;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;

use self::diag::{Diag, Listening};
use super::procfs::Proc;
use super::run::Subject;
use super::{Feed, Pacer};
use crate::http::{Client, Endpoint};
use crate::judge::TICK;
use crate::judge::observation::Observation;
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
    let named = [
        &settings.listen_client_urls,
        &settings.listen_client_http_urls,
        &settings.listen_peer_urls,
        &settings.listen_metrics_urls,
    ];
    named.into_iter().flatten().any(|url| names(url, address))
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

/// A serving etcd closes a listener only to stop, and that is the first thing that it does.
pub async fn watch(subject: Arc<Subject>) {
    let mut pacer = Pacer::new(&subject.feed, |needs| needs.listeners);
    let Ok(diag) = Diag::open() else { return };
    let look = |families: &[bool]| -> io::Result<Vec<Listening>> {
        let mut all = Vec::new();
        for &ipv6 in families {
            all.extend(diag.listeners(ipv6)?);
        }
        all.retain(|listener| is_named(&subject.settings, &listener.address));
        Ok(all)
    };
    pacer.next().await;
    // A kernel may lack either family.
    let known: Vec<_> =
        [false, true].into_iter().flat_map(|ipv6| look(&[ipv6])).flatten().collect();
    let mut families: Vec<_> = known.iter().map(|listener| listener.address.is_ipv6()).collect();
    families.dedup();
    while let Ok(open) = look(&families) {
        if known.iter().any(|first| open.iter().all(|now| now.inode != first.inode)) {
            return subject.feed.tell(Observation::Closing);
        }
        pacer.next().await;
    }
}

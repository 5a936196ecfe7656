//! Finds the port that etcd picked for the added metrics listener.

use std::net::SocketAddr;
use std::time::Duration;

use hyper::StatusCode;

use super::procfs::Proc;
use crate::http::{Client, Endpoint};
use crate::judge::TICK;
use crate::settings::Settings;

/// It is the child's listening socket that no setting names, and that has no `/version`.
pub async fn find_added(proc: &Proc, settings: &Settings) -> Endpoint {
    let named = [
        &settings.listen_client_urls,
        &settings.listen_client_http_urls,
        &settings.listen_peer_urls,
        &settings.listen_metrics_urls,
    ];
    let is_named = |address: &SocketAddr| {
        named.iter().copied().flatten().any(|url| {
            url.port() == Some(address.port())
                && url.host().parse().map_or(true, |ip: std::net::IpAddr| ip == address.ip())
        })
    };
    let mut pause = Duration::from_millis(20);
    loop {
        let proc = proc.clone();
        let listeners = tokio::task::spawn_blocking(move || proc.listeners()).await;
        let candidate = |address: &SocketAddr| address.ip().is_loopback() && !is_named(address);
        for address in listeners.into_iter().flatten().filter(candidate) {
            let page = Client::new(address.into()).get_within("/version", TICK * 4).await;
            if page.is_ok_and(|page| page.status == StatusCode::NOT_FOUND) {
                return address.into();
            }
        }
        tokio::time::sleep(pause).await;
        pause = TICK.min(pause * 5 / 4);
    }
}

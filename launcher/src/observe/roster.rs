//! Lists the members through the peer port, which answers without quorum, without a user, and on a
//! learner.

use std::io;
use std::path::Path;
use std::time::Duration;

use hyper::StatusCode;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::{Feed, Pacer, plan};
use crate::http::{Client, Endpoint};
use crate::judge::observation::{Observation, Role, Roster};
use crate::settings::Settings;

/// Each try that fails may be a line in etcd's log.
const RETRY: Duration = Duration::from_secs(4);
const PATIENCE: Duration = Duration::from_secs(2);

/// An entry of the peer port's `/members`.
#[derive(Debug, Deserialize)]
pub struct Listed {
    pub id: u64,
    #[serde(default, rename = "isLearner")]
    pub is_learner: bool,
    #[serde(default, rename = "clientURLs")]
    pub client_urls: Vec<String>,
}

/// This member's own peer port. Over TLS it is dialled as its peers do: at the advertised URL, which
/// its certificate names, and with its own peer certificate.
pub fn peer_port(settings: &Settings, cwd: &Path) -> Result<Client, &'static str> {
    if let Some(plain) = plan::nearest_plain(&plan::findable(&settings.listen_peer_urls), cwd) {
        return Ok(Client::new(plain));
    }
    if settings.peer_tls.cert_file.is_none() {
        return Err("the peer port uses auto-TLS, which cannot be verified");
    }
    let mut advertised = settings.initial_advertise_peer_urls.iter().filter(|url| url.is_tls());
    let endpoint = advertised.find_map(|url| Endpoint::of(url, cwd));
    let client = Client::new(endpoint.ok_or("the peer port cannot be found")?);
    Ok(client.with_tls(Some((&settings.peer_tls).into())))
}

pub async fn list(peer_port: &mut Result<Client, &'static str>) -> io::Result<Vec<Listed>> {
    let peer_port = peer_port.as_mut().map_err(|why| io::Error::other(*why))?;
    Ok(serde_json::from_slice(&peer_port.get_within("/members", PATIENCE).await?.body)?)
}

pub(super) async fn watch(settings: &Settings, cwd: &Path, health: Option<&Endpoint>, feed: &Feed) {
    let mut pacer = Pacer::new(feed, |needs| needs.roster);
    let mut peer_port = peer_port(settings, cwd);
    pacer.feed.until(|needs| needs.loaded).await;
    loop {
        pacer.next().await;
        let needs = feed.needs();
        // A handshake that etcd refuses is a line in its log, so none is made that is not needed.
        if needs.log_heard {
            feed.warn("roster", None);
            continue;
        }
        match list(&mut peer_port).await {
            Ok(members) => {
                let ids = |learner| {
                    members.iter().filter(|m| m.is_learner == learner).map(|m| m.id).collect()
                };
                let (voters, learners) = (ids(false), ids(true));
                let roster = Roster { local: None, voters, learners, provisional: !needs.serving };
                feed.tell(Observation::Roster(roster));
                feed.warn("roster", None);
            }
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {}
            Err(error) if needs.serving => {
                let role = match health {
                    Some(endpoint) => own_role(endpoint).await,
                    None => None,
                };
                feed.tell(Observation::RosterMissing(role));
                let unknown =
                    if role.is_some() { "the voters are" } else { "the role and voters are" };
                let cause =
                    format!("etcd's log is not seen, and its members cannot be listed ({error})");
                feed.warn("roster", format!("{cause}; {unknown} not known"));
                sleep(RETRY).await;
            }
            Err(_) => {
                let _ = timeout(RETRY, pacer.feed.until(|needs| needs.serving)).await;
            }
        }
    }
}

async fn own_role(health: &Endpoint) -> Option<Role> {
    let page = Client::new(health.clone()).get_within("/readyz/non_learner", PATIENCE).await;
    match page.ok()?.status {
        StatusCode::OK => Some(Role::Voter),
        StatusCode::SERVICE_UNAVAILABLE => Some(Role::Learner),
        _ => None,
    }
}

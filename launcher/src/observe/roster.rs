//! Lists the members through the peer port, which answers without quorum, without a user, and on a
//! learner.

use std::io;
use std::path::Path;
use std::time::Duration;

use hyper::StatusCode;
use serde::Deserialize;

use super::{Feed, Pacer, plan};
use crate::http::{Client, Endpoint};
use crate::judge::observation::{Observation, Role, Roster};
use crate::settings::Settings;

const PATIENCE: Duration = Duration::from_secs(2);

/// An entry of the peer port's `/members`.
#[derive(Debug, Deserialize)]
pub struct Listed {
    pub id: u64,
    #[serde(default, rename = "isLearner")]
    pub is_learner: bool,
}

pub async fn list(peer_port: &mut Client) -> io::Result<Vec<Listed>> {
    Ok(serde_json::from_slice(&peer_port.get_within("/members", PATIENCE).await?.body)?)
}

pub(super) async fn watch(settings: &Settings, cwd: &Path, health: Option<&Endpoint>, feed: &Feed) {
    let mut pacer = Pacer::new(feed, |needs| needs.roster);
    let peer_urls = plan::findable(&settings.listen_peer_urls);
    let mut peer_port = plan::nearest_plain(&peer_urls, cwd).map(Client::new);
    pacer.feed.until(|needs| needs.loaded).await;
    loop {
        pacer.next().await;
        let needs = feed.needs();
        let members = match &mut peer_port {
            Some(peer_port) => list(peer_port).await,
            None => Err(io::Error::other("the peer port needs a certificate")),
        };
        match members {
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
            Err(error) if needs.serving && !needs.log_heard => {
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
                // Each failed try is a line in etcd's log.
                tokio::time::sleep(Duration::from_secs(4)).await;
            }
            Err(_) => {}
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

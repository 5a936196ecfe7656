//! Reads through etcd's own health routes, which need no credentials.

use std::io;
use std::time::Duration;

use hyper::StatusCode;
use tokio::time::{Instant, timeout_at};

use super::{Feed, Pacer};
use crate::http::{Client, Endpoint, Page};
use crate::judge::Needs;
use crate::judge::observation::{Alarm, Observation, ReadKind, ReadOutcome};

const PERIOD: Duration = Duration::from_secs(1);
/// Short enough for a local read to follow before its last evidence expires.
const PATIENCE: Duration = Duration::from_secs(2);
/// `/health` gives its own read 1 s, and refuses sooner only for an alarm or the lack of a leader.
const HEALTH_GAVE_UP: Duration = Duration::from_millis(900);
const HEALTH_DESPITE_ALARMS: &str = "/health?exclude=NOSPACE&exclude=CORRUPT";

pub async fn watch(endpoint: &Endpoint, feed: &Feed) {
    let mut feed = feed.clone();
    let mut reader = Reader { client: Client::new(endpoint.clone()), has_learner_check: None };
    loop {
        feed.until(|needs| needs.read.is_some()).await;
        let started = Instant::now();
        let Some(kind) = feed.needs().read else { continue };
        if reader.read(kind, &feed).await == Some(ReadOutcome::TimedOut)
            && kind == ReadKind::Linearizable
        {
            reader.read(ReadKind::Serializable, &feed).await;
        }
        let quorum_is_back = |needs: &Needs| kind == ReadKind::Serializable && needs.quorum;
        let _ = timeout_at(started + PERIOD, feed.until(quorum_is_back)).await;
    }
}

struct Reader {
    client: Client,
    has_learner_check: Option<bool>,
}

impl Reader {
    async fn read(&mut self, kind: ReadKind, feed: &Feed) -> Option<ReadOutcome> {
        let outcome = match kind {
            ReadKind::RaftWrite => self.health().await,
            _ => self.readyz(kind).await,
        };
        let outcome = match outcome {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => ReadOutcome::TimedOut,
            // The metrics observer says why the listener cannot be reached.
            outcome => outcome.ok()?,
        };
        feed.tell(Observation::Read(kind, outcome));
        Some(outcome)
    }

    async fn readyz(&mut self, kind: ReadKind) -> io::Result<ReadOutcome> {
        // etcd logs each failure of `non_learner`, and each exclusion of a check that it lacks.
        if self.has_learner_check.is_none() {
            let page = self.client.get_within("/readyz/non_learner", PATIENCE).await?;
            self.has_learner_check = Some(page.status != StatusCode::NOT_FOUND);
        }
        let mut path = String::from("/readyz?verbose");
        if self.has_learner_check == Some(true) {
            path += "&exclude=non_learner";
        }
        if kind == ReadKind::Serializable {
            path += "&exclude=linearizable_read";
        }
        let page = self.client.get_within(&path, PATIENCE).await?;
        readyz_outcome(&page, kind).ok_or_else(|| io::Error::other("not etcd's page"))
    }

    async fn health(&mut self) -> io::Result<ReadOutcome> {
        let passed = health(&mut self.client, HEALTH_DESPITE_ALARMS).await?;
        Ok(ReadOutcome::Answered { linearizable: passed, serializable: passed, intact: true })
    }
}

fn readyz_outcome(page: &Page, kind: ReadKind) -> Option<ReadOutcome> {
    let text = page.text();
    let passed = |check: &str| {
        let line = text.lines().find(|line| line.get(3..).is_some_and(|l| l.starts_with(check)))?;
        Some(line.starts_with("[+]"))
    };
    if page.status == StatusCode::NOT_FOUND {
        return Some(ReadOutcome::Unsupported);
    }
    let (serializable, intact) = (passed("serializable_read")?, passed("data_corruption")?);
    Some(match (kind, passed("linearizable_read")) {
        (ReadKind::Linearizable, None) => ReadOutcome::Unsupported,
        (_, linearizable) => {
            ReadOutcome::Answered { linearizable: linearizable == Some(true), serializable, intact }
        }
    })
}

/// Whether `/health` passes. A refusal that took as long as its read may take is a time-out.
async fn health(client: &mut Client, path: &str) -> io::Result<bool> {
    let started = Instant::now();
    let passed = client.get_within(path, PATIENCE).await?.status == StatusCode::OK;
    if !passed && started.elapsed() >= HEALTH_GAVE_UP {
        return Err(io::ErrorKind::TimedOut.into());
    }
    Ok(passed)
}

pub async fn watch_alarms(endpoint: &Endpoint, feed: &Feed) {
    let mut pacer = Pacer::new(feed, |needs| needs.alarms);
    loop {
        pacer.next().await;
        // A prompt comes once, so its question stays open until it is answered.
        loop {
            pacer.feed.until(|needs| needs.quorum).await;
            match alarms(&mut Client::new(endpoint.clone())).await {
                Ok(Some(alarms)) => break feed.tell(Observation::Alarms(alarms)),
                _ => tokio::time::sleep(PERIOD * 5).await,
            }
        }
    }
}

/// The Alarm call is a raft write and needs credentials. `/health` names no alarm before 3.5, but in
/// every version it shows which exclusion makes it pass.
async fn alarms(client: &mut Client) -> io::Result<Option<Vec<Alarm>>> {
    let mut passes = async |excluded: &str| {
        health(client, &format!("/health?serializable=true{excluded}")).await
    };
    if passes("").await? {
        return Ok(Some(Vec::new()));
    }
    let raised = [
        (!passes("&exclude=CORRUPT").await?).then_some(Alarm::NoSpace),
        (!passes("&exclude=NOSPACE").await?).then_some(Alarm::Corrupt),
    ];
    let only_alarms = passes("&exclude=NOSPACE&exclude=CORRUPT").await?;
    // Asked again, in case the failures above were only an election that has ended since.
    let still_failing = only_alarms && !passes("").await?;
    Ok(still_failing.then(|| raised.into_iter().flatten().collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(body: &str) -> Option<ReadOutcome> {
        readyz_outcome(&Page { status: StatusCode::OK, body: body.into() }, ReadKind::Linearizable)
    }

    #[test]
    fn each_check_of_readyz_is_read_on_its_own() {
        let passed = ReadOutcome::Answered { linearizable: true, serializable: true, intact: true };
        for page in [
            include_str!("../../tests/data/samples/3.6.14/serving.readyz"),
            include_str!("../../tests/data/samples/3.6.14/learner.readyz"),
            include_str!("../../tests/data/samples/3.7.1/serving.readyz"),
            include_str!("../../tests/data/samples/3.7.1/learner.readyz"),
        ] {
            assert_eq!(outcome(page), Some(passed));
        }
        let corrupt = "[-]data_corruption failed: alarm\n[+]serializable_read ok\n";
        assert_eq!(outcome(corrupt), Some(ReadOutcome::Unsupported));
        assert_eq!(
            outcome(&format!("{corrupt}[+]linearizable_read ok\n")),
            Some(ReadOutcome::Answered { linearizable: true, serializable: true, intact: false })
        );
        assert_eq!(outcome("<html>"), None);
    }
}

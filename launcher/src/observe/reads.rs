//! Reads through etcd's own health routes, which need no credentials.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use tokio::time::{Instant, sleep, timeout_at};

use super::run::Subject;
use super::scrape::costs_etcd_nothing;
use super::{Backoff, Feed, Pacer};
use crate::http::{Client, Page};
use crate::judge::Needs;
use crate::judge::observation::{Alarm, Observation, ReadKind, ReadOutcome};

const PERIOD: Duration = Duration::from_secs(1);
/// Short enough for a local read to follow before its last evidence expires.
const PATIENCE: Duration = Duration::from_secs(2);
/// `/health` gives its own read 1 s, and refuses sooner only for an alarm or the lack of a leader.
const HEALTH_GAVE_UP: Duration = Duration::from_millis(900);
const HEALTH_DESPITE_ALARMS: &str = "/health?exclude=NOSPACE&exclude=CORRUPT";

pub async fn watch(subject: Arc<Subject>) {
    let Some(listener) = subject.listener().await else { return };
    let (mut feed, mut backoff) = (subject.feed.clone(), Backoff::default());
    let mut reader = Reader { client: listener.client(), has_learner_check: None };
    loop {
        feed.until(|needs| needs.read.is_some()).await;
        let started = Instant::now();
        let Some(kind) = feed.needs().read else { continue };
        match reader.read(kind, &feed).await {
            Ok(ReadOutcome::TimedOut) if kind == ReadKind::Linearizable => {
                _ = reader.read(ReadKind::Serializable, &feed).await;
            }
            Ok(_) => backoff = Backoff::default(),
            // The metrics observer says why the listener cannot be reached.
            Err(error) if costs_etcd_nothing(&error) => {}
            Err(_) => backoff.wait().await,
        }
        let quorum_is_back =
            |needs: &Needs| kind == ReadKind::Serializable && needs.read != Some(kind);
        let _ = timeout_at(started + PERIOD, feed.until(quorum_is_back)).await;
    }
}

/// The client port answers nothing until etcd serves. That stands in for a READY that a script has
/// kept from us, or that was lost.
pub async fn await_service(subject: Arc<Subject>) {
    let Some(client_port) = &subject.plan.client_port else { return };
    let (mut feed, mut backoff) = (subject.feed.clone(), Backoff::default());
    if subject.plan.notifies {
        feed.until_report(|report| report.quorum || report.serving).await;
        sleep(PATIENCE).await;
    }
    while !feed.report().serving {
        // With no deadline: a handshake that is given up is a line in etcd's log.
        match client_port.client().get("/version").await {
            Ok(page) if page.status == StatusCode::OK => return feed.tell(Observation::Ready),
            Err(error) if costs_etcd_nothing(&error) => sleep(PERIOD / 5).await,
            _ => backoff.wait().await,
        }
    }
}

struct Reader {
    client: Client,
    has_learner_check: Option<bool>,
}

impl Reader {
    async fn read(&mut self, kind: ReadKind, feed: &Feed) -> io::Result<ReadOutcome> {
        let outcome = match kind {
            ReadKind::RaftWrite => self.health().await,
            _ => self.readyz(kind).await,
        };
        let outcome = match outcome {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => ReadOutcome::TimedOut,
            outcome => outcome?,
        };
        feed.tell(Observation::Read(kind, outcome));
        Ok(outcome)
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

pub async fn watch_alarms(subject: Arc<Subject>) {
    let Some(listener) = subject.listener().await else { return };
    let feed = &subject.feed;
    let mut pacer = Pacer::new(feed, |needs| needs.alarms);
    loop {
        pacer.next().await;
        // A prompt comes once, so its question stays open until it is answered.
        loop {
            pacer.feed.until_report(|report| report.serving && report.quorum).await;
            match alarms(&mut listener.client()).await {
                Ok(Some(alarms)) => break feed.tell(Observation::Alarms(alarms)),
                _ => sleep(PERIOD * 5).await,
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
        let page = Page { status: StatusCode::OK, headers: Default::default(), body: body.into() };
        readyz_outcome(&page, ReadKind::Linearizable)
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

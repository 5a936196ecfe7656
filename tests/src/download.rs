//! A download of the database. It holds a transaction open, for which a defragmentation and a new
//! mapping of the database both wait.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use crate::grpc::{Background, Channel};
use crate::{Member, PATIENCE, ensure, poll_until};

/// Two of etcd's messages a second, which makes the ballast last for half a minute.
const CRAWL_BYTES_A_SECOND: f64 = 65_536.0;

#[derive(Default)]
struct State {
    paused: AtomicBool,
    received: AtomicUsize,
    over: AtomicBool,
}

/// A download that crawls, until this is dropped.
pub struct Download {
    state: Arc<State>,
    _client: Background,
}

impl Download {
    /// Begins one from a member that has [`Member::store_ballast`].
    #[track_caller]
    pub fn crawling(member: &Member) -> Self {
        let (state, address) = (Arc::<State>::default(), member.client_address());
        let shared = state.clone();
        let client = Background::run(async move {
            receive(&address, &shared).await;
            shared.over.store(true, Relaxed);
        });
        let download = Self { state, _client: client };
        download.wait_moving();
        download
    }

    /// Like [`Self::crawling`], but nobody reads on.
    #[track_caller]
    pub fn stopped(member: &Member) -> Self {
        let download = Self::crawling(member);
        download.pause(true);
        download
    }

    /// Stops reading, or goes on.
    pub fn pause(&self, paused: bool) {
        self.state.paused.store(paused, Relaxed);
    }

    /// Waits for more of it to arrive.
    #[track_caller]
    pub fn wait_moving(&self) {
        let before = self.state.received.load(Relaxed);
        poll_until("the download to move", PATIENCE, || {
            assert!(!self.state.over.load(Relaxed), "the download is over after {before} bytes");
            ensure(self.state.received.load(Relaxed) > before, before)
        });
    }
}

async fn receive(address: &str, state: &State) -> Option<()> {
    let channel = Channel::connect(address).await.ok()?;
    let (_, mut answer) = channel.call("Maintenance/Snapshot", &[], true).await.ok()?;
    loop {
        let size = answer.read().await?;
        state.received.fetch_add(size, Relaxed);
        tokio::time::sleep(Duration::from_secs_f64(size as f64 / CRAWL_BYTES_A_SECOND)).await;
        while state.paused.load(Relaxed) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

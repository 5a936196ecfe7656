//! What the observers of an etcd with known settings share.

use tokio::sync::OnceCell;

use super::Feed;
use super::plan::Plan;
use super::procfs::Proc;
use crate::http::Target;
use crate::settings::Settings;

pub struct Subject {
    pub proc: Option<Proc>,
    pub plan: Plan,
    pub settings: Settings,
    pub feed: Feed,
    /// Peers' launchers are taken to have the same.
    pub launcher_port: u16,
    /// Filled in by [`Self::listener`].
    pub listener: OnceCell<Option<Target>>,
}

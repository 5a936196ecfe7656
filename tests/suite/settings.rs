//! However its settings are written, etcd runs as it would have alone.
//!
//! Each case starts etcd bare and then under the launcher, and compares what etcd itself reports.

mod files;
mod flags;
mod listeners;

use std::collections::BTreeSet;
use std::fs;
use std::net::SocketAddr;

use etcd_launcher_tests::*;
use serde_json::Value;

const ADDED_URLS: [&str; 2] = ["http://127.0.0.1:0", "http://[::1]:0"];

/// A member with settings that differ from the defaults, so that losing one shows.
fn member() -> Member {
    let mut member = Member::new("a");
    member.flag("snapshot-count", 4321).flag("initial-cluster-token", "token");
    member
}

/// What a running etcd shows of its settings.
#[derive(Debug, PartialEq)]
struct Account {
    /// The cluster's ID, and the member's ID, name and URLs.
    identity: [Value; 2],
    logged_settings: Vec<String>,
    files: BTreeSet<String>,
    listeners: BTreeSet<SocketAddr>,
}

impl Account {
    fn of(member: &Member) -> Self {
        let list = member.wait_etcd().etcdctl_ok(&["member", "list", "--write-out=json"]);
        let list: Value = list.parse().unwrap();
        let files = fs::read_dir(member.work_dir()).unwrap().flatten();
        Self {
            identity: [list["header"]["cluster_id"].clone(), list["members"].clone()],
            logged_settings: member.log().lines().flat_map(logged_settings).collect(),
            files: files.map(|file| file.file_name().display().to_string()).collect(),
            listeners: member.etcd().listeners(),
        }
    }
}

/// The settings in a line of etcd's log, less the one URL that the launcher may add.
fn logged_settings(line: &str) -> Vec<String> {
    // The default logger of 3.4 writes one setting a line.
    if let Some((_, setting)) = line.split_once(" | embed: ") {
        return Vec::from_iter(setting.contains(" = ").then(|| setting.to_owned()));
    }
    let Ok(Value::Object(mut fields)) = line.parse() else { return Vec::new() };
    if fields.get("msg").is_none_or(|message| message != "starting an etcd server") {
        return Vec::new();
    }
    fields.remove("ts");
    if let Some(Value::Array(urls)) = fields.get_mut("listen-metrics-urls") {
        urls.retain(|url| ADDED_URLS.iter().all(|added| url != added));
    }
    fields.iter().map(|(name, value)| format!("{name} = {value}")).collect()
}

/// Leaves the member running under the launcher, and returns how many listeners that added.
#[track_caller]
fn compare_with_bare_etcd(member: &mut Member) -> usize {
    let alone = Account::of(member.bare(true).start());
    let mut launched = Account::of(member.wipe().bare(false).start());
    let added: Vec<_> = launched.listeners.difference(&alone.listeners).copied().collect();
    assert!(added.iter().all(|address| address.ip().is_loopback()), "added {added:?}");
    launched.listeners.retain(|address| !added.contains(address));
    assert_eq!(launched, alone);
    added.len()
}

/// etcd runs as it would alone, but for `added` listeners, and the launcher can observe it.
#[track_caller]
fn assert_unchanged_and_observed(member: &mut Member, added: usize) {
    assert_eq!(compare_with_bare_etcd(member), added, "added listeners");
    member.wait_ready().wait_status("its name and version", |status| {
        status["member"]["name"] == member.name() && status["etcd"]["version"].is_string()
    });
}

/// etcd refuses its settings under the launcher as it does alone.
#[track_caller]
fn assert_refused_alike(member: &mut Member, complaint: &str) {
    let [alone, launched] = [true, false].map(|bare| member.bare(bare).start().wait_exit());
    assert!(alone.code > 0 && alone.stderr.contains(complaint), "{alone:?}");
    assert!(launched.stderr.contains(complaint), "{launched:?}");
    assert_eq!(launched.code, alone.code);
}

#[test]
fn control_the_comparison_sees_a_changed_setting() {
    let mut member = member();
    let before = Account::of(member.bare(true).start());
    assert_eq!(Account::of(member.wipe().start()), before);
    assert_eq!(before.listeners.len(), 2);
    let changed = Account::of(member.wipe().flag("snapshot-count", 1234).start());
    assert_ne!(changed.logged_settings, before.logged_settings);
}

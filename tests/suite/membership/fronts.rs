//! `--join`, with something between the launcher and etcd.

use etcd_launcher_tests::*;

use super::{assert_voters_are, joiner_of};

#[track_caller]
fn joins_behind(front: &[&str]) {
    let founder = Member::serving();
    let mut joiner = joiner_of(&founder);
    assert_voters_are(&[&founder, joiner.behind(front).start().wait_ready()]);
}

#[test]
fn joins_behind_nice() {
    joins_behind(&["nice"]);
}

#[test]
fn joins_behind_env_and_ionice() {
    joins_behind(&["env", "A=b", "ionice", "-c2"]);
}

#[test]
fn a_script_that_founds_another_cluster_is_unready_and_says_why() {
    let founder = Member::serving();
    let mut joiner = joiner_of(&founder);
    joiner.in_script("exec @ETCD@").start().wait_etcd();
    let explained = || {
        let body = joiner.answers("/readyz", 503)?;
        ensure(body.contains("cluster ID"), body)
    };
    poll_until("the reason", PATIENCE, explained);
    holds_for("unready and live", secs(2), || {
        explained().and(joiner.answers("/livez", 200).map(drop))
    });
    assert_voters_are(&[&founder]);
}

#[test]
fn control_a_script_whose_member_is_in_the_cluster_is_ready() {
    let mut cluster = Cluster::new(3);
    let endpoint = cluster[0].client_url().to_owned();
    cluster[2].option("join", endpoint).in_script("exec @ETCD@");
    cluster.start().wait_ready()[2].stays_ready(secs(2));
}

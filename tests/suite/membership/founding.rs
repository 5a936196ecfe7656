//! `--founder`: every member has the same options, for the whole life of the cluster.

use etcd_launcher_tests::*;

fn alike(size: usize) -> Vec<Member> {
    let mut members: Vec<_> =
        ["a", "b", "c"][..size].iter().map(|name| Member::new(name)).collect();
    let urls = members.iter().map(Member::client_url).collect::<Vec<_>>().join(",");
    for member in &mut members {
        member.without_flag("initial-cluster").option("join", &urls).option("founder", "a");
    }
    members
}

#[track_caller]
fn expect_to_wait(founder: &Member, why: &str) {
    founder.wait_status(why, |status| status["reason"].as_str().unwrap().contains(why));
    founder.stays_live_and_unready("joining", secs(3));
}

#[test]
fn only_the_word_of_every_member_founds_a_cluster() {
    let mut members = alike(3);
    let silent = format!("the launcher at {} has not said", members[2].ip());
    members[..2].iter_mut().for_each(|member| _ = member.start());
    expect_to_wait(&members[0], &silent);
    members[2].start();
    members[0].wait_tolerance(1);
    members[0].etcdctl_ok(&["put", "key", "kept"]);

    // The founder loses its data while one member is down, and the other cannot serve.
    members.iter_mut().for_each(|member| _ = member.kill());
    members[0].wipe().start();
    members[1].start().wait_phase("waiting-for-quorum");
    expect_to_wait(&members[0], "no cluster is founded");
    members[2].start();
    assert_eq!(members[0].wait_exit().code, 78);
    members[1].remove(&members[0]);
    members[0].start().wait_ready();
    assert_eq!(members[0].etcdctl_ok(&["get", "key", "--print-value-only"]), "kept\n");
}

#[test]
fn an_only_member_founds_once_its_own_endpoint_leads_to_it() {
    let mut members = alike(1);
    let (once, founder) = (members[0].client_url().to_owned(), &mut members[0]);
    let twice = format!("{once},{once}");
    expect_to_wait(founder.option("join", twice).start(), "two endpoints lead to a");
    founder.option("join", once).start().wait_ready();

    let outcome = run_launcher(&["--founder", "a", "--", &etcd()]);
    assert!(outcome.code == 125 && outcome.stderr.contains("--join"), "{outcome:?}");
}

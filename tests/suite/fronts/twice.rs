//! A script may run etcd once to set it up, and again to serve. Nothing of the first run sticks.

use etcd_launcher_tests::*;

const WAIT_FOR_GO: &str = "until [ -e go ]; do sleep 0.05; done";

/// Lets the script go on, and waits until its first etcd has been replaced.
#[track_caller]
fn start_the_second(member: &Member, first: &Proc) {
    member.write_file("work/go", "");
    poll_until("the first etcd to go", PATIENCE, || ensure(first.now().is_none(), "it is there"));
}

#[track_caller]
fn serves_to_a_clean_stop(member: &mut Member, manager: &Manager) {
    member.wait_followed().wait_ready().stays_ready(secs(1));
    manager.heard_no(&["STOPPING"]).unwrap();
    member.expect_clean_stop();
    manager.until("STOPPING=1");
}

fn after_a_stop(second_run: &str) {
    let mut member = Member::new("a");
    let manager = Manager::at_path(&mut member);
    // Settings from a pipe earn the first run a warning.
    member.with_config_file("").watched().in_script(&format!(
        "cat ../etcd.yaml | '{}' --config-file=/dev/stdin &
        {WAIT_FOR_GO}; kill $!; wait
        {second_run}",
        etcd()
    ));
    let first = member.start().wait_etcd().wait_followed().etcd();
    let warnings = member.wait_warning("");
    start_the_second(&member, &first);
    let status = member.wait_followed().wait_ready().status();
    let left = status["warnings"].as_array().unwrap();
    assert!(!warnings.iter().any(|warning| left.iter().any(|left| left == warning)), "{status}");
    serves_to_a_clean_stop(&mut member, &manager);
}

#[test]
fn a_stop_and_then_an_exec() {
    after_a_stop("exec @ETCD@");
}

#[test]
fn a_stop_and_then_another_child() {
    after_a_stop("@ETCD@; exit $?");
}

#[test]
fn a_removal_and_then_a_new_join() {
    let mut cluster = Cluster::new(1);
    // Otherwise each change of membership waits 5 s.
    cluster[0].flag("strict-reconfig-check", false).start().wait_ready();
    let manager = Manager::at_path(cluster.add_learner());
    let [founder, member] = &mut cluster[..] else { unreachable!("there are two") };
    let promote = |member| founder.etcdctl_ok(&["member", "promote", &founder.listed_id(member)]);
    member.in_script(&format!("@ETCD@; rm -r data; {WAIT_FOR_GO}; @ETCD@; exit $?")).start();
    promote(member);
    let first = member.wait_ready().etcd();

    founder.remove(member);
    member.wait_log("permanently removed");
    founder.etcdctl_ok(&["member", "add", "b", "--learner", "--peer-urls", member.peer_url()]);
    start_the_second(member, &first);
    promote(member);
    serves_to_a_clean_stop(member, &manager);
}

//! etcd behind programs, shells and scripts.

use etcd_launcher_tests::*;

/// Tests each front with mutual TLS, where etcd has no port that answers without a certificate.
macro_rules! observed_behind {
    ($($name:ident: $front:expr,)+) => {
        mod observed_behind {
            use super::*;
            $(#[test] fn $name() { is_observed($front) })+
        }
    };
}

macro_rules! tied_to_the_launcher_behind {
    ($($name:ident: $front:expr,)+) => {
        mod tied_to_the_launcher_behind {
            use super::*;
            $(#[test] fn $name() { is_tied_to_the_launcher($front) })+
        }
    };
}

type Front = fn(&mut Member) -> &mut Member;

const TINI_AND_A_SHELL: [&str; 4] = ["tini", "-s", "--", "sh"];

observed_behind! {
    ionice: |member| member.behind(&["ionice", "-c2", "-n", "7"]),
    nice: |member| member.behind(&["nice", "-n", "1"]),
    taskset: |member| member.behind(&["taskset", "-c", "0-1023"]),
    env: |member| member.behind(&["env", "A=b"]),
    an_empty_env: |member| member.behind(&["env", "-i", "ETCD_UNSUPPORTED_ARCH=arm64"]),
    env_with_a_plain_metrics_url: |member| env_with_metrics(member, "http"),
    env_with_a_tls_metrics_url: |member| env_with_metrics(member, "https"),
    bash: |member| member.in_shell(&["bash"], "@ETCD@"),
    a_script_that_execs: |member| member.in_script("exec @ETCD@"),
    a_script_that_waits: |member| member.in_script("@ETCD@; exit $?"),
    tini_and_a_shell: |member| member.in_shell(&TINI_AND_A_SHELL, "@ETCD@; exit $?"),
    setsid: |member| member.behind(&["setsid", "-w"]),
}

tied_to_the_launcher_behind! {
    a_script_that_waits: |member| member.in_script("@ETCD@; exit $?"),
    tini_and_a_shell: |member| member.in_shell(&TINI_AND_A_SHELL, "@ETCD@; exit $?"),
    setsid: |member| member.behind(&["setsid", "-w"]),
}

/// etcd refuses to start if the launcher adds the flag for this variable.
fn env_with_metrics<'a>(member: &'a mut Member, scheme: &str) -> &'a mut Member {
    let setting = format!("ETCD_LISTEN_METRICS_URLS={scheme}://{}", member.metrics_address());
    member.behind(&["env", &setting])
}

fn is_observed(front: Front) {
    let mut cluster = Cluster::with_mutual_tls(2);
    front(&mut cluster[0]);
    cluster.start().wait_ready()[0].wait_followed();
    // A member that the launcher could not observe would stay ready.
    cluster[1].kill();
    cluster[0].wait_answer("/readyz", 503);
    cluster[0].expect_clean_stop();
    assert!(cluster[0].log().contains("shutting down"), "etcd was not asked to stop");
}

fn is_tied_to_the_launcher(front: Front) {
    let mut member = Member::new("a");
    front(member.silenced()).start().wait_ready().expect_sigstop_found();
    member.expect_etcd_to_die_with_the_launcher();
}

#[track_caller]
fn is_ready_with_a_warning(member: &mut Member) {
    member.start().wait_etcd().wait_ready().wait_warning("");
    member.stays_ready(STALL_TIMEOUT + secs(1));
    member.expect_clean_stop();
}

#[test]
fn an_etcd_whose_certificate_is_only_for_servers_is_ready_with_a_warning() {
    let (mut member, authority) = (Member::new("a"), Certificates::authority());
    let (cert, key) = authority.issue_for("serverAuth", "server", member.ip());
    member.mutual_tls(&authority).flag("cert-file", &cert).flag("key-file", &key);
    member.flag("peer-cert-file", cert).flag("peer-key-file", key);
    is_ready_with_a_warning(member.in_script("exec @ETCD@"));
}

#[test]
fn an_etcd_whose_settings_cannot_be_read_is_ready_with_a_warning() {
    let mut member = Member::new("a");
    let script = format!("cat ../etcd.yaml | '{}' --config-file=/dev/stdin", etcd());
    is_ready_with_a_warning(member.with_config_file("").in_script(&script));
}

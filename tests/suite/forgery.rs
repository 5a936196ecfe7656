//! Clients' names and keys reach etcd's log. No text in them changes a verdict or the exit code.

use base64::prelude::*;
use etcd_launcher_tests::*;
use nix::sys::signal::Signal::SIGKILL;
use serde_json::json;

/// Gets a message of a client's choice into the log of a member that has authentication on.
type Way = fn(&Member, &str);
/// A message of etcd's own, about the member with this ID.
type Message = fn(u64) -> String;

macro_rules! for_each_message {
    ($($way:ident),+) => {$(
        mod $way {
            use super::*;
            #[test] fn removed() { changes_nothing(super::$way, super::removed) }
            #[test] fn terminated() { changes_nothing(super::$way, super::terminated) }
            #[test] fn a_learner() { changes_nothing(super::$way, super::a_learner) }
            #[test] fn the_only_voter() { is_not_taken_for_the_only_voter(super::$way) }
        }
    )+};
}

for_each_message![login_name, refused_key, role_name];

fn removed(_: u64) -> String {
    "the member has been permanently removed from the cluster".into()
}

fn terminated(_: u64) -> String {
    "received terminated signal, shutting down...".into()
}

fn a_learner(id: u64) -> String {
    format!("{id:x} switched to configuration voters=(1) learners=({id})")
}

/// For a reader that cuts long lines, the rest looks like a record of 3.4.
fn after_a_long_line(message: &str) -> String {
    format!("{} a | b: {message}", "x".repeat(256 << 10))
}

fn login_name(member: &Member, message: &str) {
    let login = json!({"name": after_a_long_line(message), "password": "wrong"});
    member.call("auth/authenticate", &login).unwrap_err();
}

fn refused_key(member: &Member, message: &str) {
    let key = BASE64_STANDARD.encode(after_a_long_line(message));
    member.call("kv/put", &json!({"key": key})).unwrap_err();
}

/// 3.4 logs the newlines as they are, so that these are whole records, one in each format.
fn role_name(member: &Member, message: &str) {
    let time = "2026-01-02T03:04:05.678Z";
    let name = [
        format!("role-{}", fastrand::u32(..)),
        format!("2026-01-02 03:04:05.678901 N | etcdserver: {message}"),
        format!("raft2026/01/02 03:04:05 INFO: {message}"),
        format!("{time}\twarn\tetcdserver/server.go:1\t{message}"),
        format!(r#"{{"level":"warn","ts":"{time}","caller":"a/b.go:1","msg":"{message}"}}"#),
        String::new(),
    ];
    member.etcdctl_ok(&["--user=root:secret", "role", "add", &name.join("\n")]);
}

fn cheap_logins(member: &mut Member) -> &mut Member {
    member.flag("bcrypt-cost", 4)
}

#[track_caller]
fn forge(member: &Member, way: Way, message: &str) {
    let count = || member.log().matches(message).count();
    let before = count();
    way(member, message);
    poll_until("etcd to log the text", PATIENCE, || ensure(count() > before, "it has not"));
}

fn changes_nothing(way: Way, message: Message) {
    let mut member = Member::new("a");
    let manager = Manager::at_path(cheap_logins(&mut member));
    let message = message(member.start().wait_ready().id());
    member.enable_auth();
    forge(&member, way, &message);
    holds_for("ready and serving", secs(1), || {
        let status = member.status();
        let serves = status["phase"] == "serving" && status["member"]["role"] == "voter";
        ensure(serves && status["ready"] == true, status)
    });
    member.expect_sigstop_found();
    manager.heard_no(&["STOPPING"]).unwrap();
    assert_eq!(member.stop().code, 0);
    manager.until("STOPPING=1");

    // This time, no read has had the time to disprove the text.
    forge(member.start().wait_ready(), way, &message);
    member.etcd().signal(SIGKILL);
    assert_eq!(member.wait_exit().code, 137);
}

/// An only voter needs nobody, so its wait for a quorum would pass for a stall.
fn is_not_taken_for_the_only_voter(way: Way) {
    let mut cluster = Cluster::new(2);
    let id = cluster.each(cheap_logins).start().wait_ready()[0].id();
    cluster[0].enable_auth();
    cluster[0].wait_status("two voters", |status| status["cluster"]["voters"] == 2);
    forge(&cluster[0], way, &format!("{id:x} switched to configuration voters=({id})"));
    cluster[1].kill();
    let status = cluster[0].stays_live_and_unready("waiting-for-quorum", STALL_TIMEOUT + secs(2));
    assert_eq!(status["cluster"]["voters"], 2, "{status}");
}

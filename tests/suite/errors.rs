//! What stops the launcher from starting gets one clear line and its own exit code.

use std::net::TcpListener;

use etcd_launcher_tests::*;

#[track_caller]
fn assert_refuses(member: &mut Member, code: i32, culprit: &str) {
    let outcome = member.start().wait_exit();
    assert_eq!(outcome.code, code, "{outcome:?}");
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.lines().count()), ("", 1), "{outcome:?}");
    assert!(outcome.stderr.starts_with("etcd-launcher: "), "{outcome:?}");
    assert!(outcome.stderr.contains(culprit), "no {culprit:?} in {outcome:?}");
    assert!(!member.data_dir().exists(), "etcd was started");
}

#[test]
fn a_bad_option_exits_125() {
    for (name, value) in
        [("stall-timeout", "soon"), ("listen", "no:such:place"), ("log-style", "x")]
    {
        assert_refuses(Member::new("a").option(name, value), 125, name);
    }
}

#[test]
fn a_bad_variable_exits_125() {
    let mut member = Member::new("a");
    member.without_option("stall-timeout").env("LAUNCHER_STALL_TIMEOUT", "soon");
    assert_refuses(&mut member, 125, "soon");
}

#[test]
fn a_port_in_use_exits_125() {
    let mut member = Member::new("a");
    let address = member.listen().to_owned();
    let _holder = TcpListener::bind(&address).unwrap();
    assert_refuses(&mut member, 125, &address);
}

#[test]
fn a_missing_binary_exits_127() {
    for program in ["/no/such/etcd", "no-such-program"] {
        assert_refuses(Member::new("a").command(&[program]), 127, program);
    }
    assert_refuses(Member::new("a").command(&["--name=a"]).env("PATH", "/no/such"), 127, "etcd");
}

#[test]
fn a_file_that_cannot_be_executed_exits_126() {
    let mut member = Member::new("a");
    let file = member.write_file("etcd", "not a program");
    assert_refuses(member.command(&[&file]), 126, &file);
}

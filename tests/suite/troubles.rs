//! What the launcher cannot write or read is a warning, and etcd serves.

use std::fs;
use std::os::unix::fs::MetadataExt;

use etcd_launcher_tests::*;

#[track_caller]
fn serves_without_recording(member: &mut Member, file: &str) {
    member.option("record", file).start().wait_ready().wait_warning("record");
    member.stays_ready(secs(1));
    member.expect_clean_stop();
}

/// Records on a tmpfs with these options, after the commands in `then`.
#[track_caller]
fn serves_with_disk(options: &str, then: &str) {
    let mut member = Member::new("a");
    member
        .with_own_mounts(&format!("mkdir disk && mount -t tmpfs -o {options} none disk && {then}"));
    serves_without_recording(&mut member, "disk/recording");
}

#[test]
fn a_recording_on_a_read_only_disk() {
    serves_with_disk("ro", "true");
}

#[test]
fn a_recording_on_a_full_disk() {
    serves_with_disk("size=4k", "! cat /dev/zero >disk/filler");
}

#[test]
fn a_recording_on_a_disk_with_no_inode_left() {
    serves_with_disk("nr_inodes=1", "! touch disk/filler");
}

#[test]
fn a_recording_in_a_missing_directory() {
    serves_without_recording(&mut Member::new("a"), "no/such/recording");
}

#[test]
fn a_file_that_is_not_a_recording_is_left_alone() {
    // The second is where an earlier recording would be moved to.
    for name in ["precious", "precious.1"] {
        let mut member = Member::new("a");
        let file = member.write_file(name, "name: a\n");
        serves_without_recording(&mut member, file.trim_end_matches(".1"));
        assert_eq!(fs::read_to_string(file).unwrap(), "name: a\n");
    }
}

#[test]
fn control_a_recording_that_works_gives_no_warning() {
    let mut member = Member::new("a");
    member.watched().start().wait_ready().stays_ready(secs(1));
    let warnings = member.status()["warnings"].to_string();
    assert!(!warnings.contains("record"), "{warnings}");
    assert!(fs::metadata(member.recording()).unwrap().len() > 0);
}

#[track_caller]
fn serves_without_memfd(member: &mut Member) {
    let trace = member.with_config_file("").refuse_call("memfd_create");
    member.start().wait_ready().wait_etcd();
    assert!(fs::read_to_string(trace).unwrap().contains("INJECTED"), "nothing was refused");
}

#[test]
fn a_config_file_without_memfd() {
    serves_without_memfd(&mut Member::new("a"));
}

#[test]
fn a_join_with_a_config_file_without_memfd() {
    let founder = Member::serving();
    founder.etcdctl_ok(&["put", "key", "the founder's"]);
    let mut joiner = Member::new("joiner");
    serves_without_memfd(joiner.option("join", founder.client_url()));
    assert!(joiner.etcdctl_ok(&["get", "key"]).contains("the founder's"));
}

#[test]
fn descriptors_that_cannot_be_read() {
    let mut member = Member::new("a");
    // The kernel gives to root the /proc files of a program that its user may not read.
    let copy = member.work_dir().join("unreadable/etcd").display().to_string();
    let install = ["install", "-D", "--mode=111", &etcd(), &copy];
    Process::spawn(&install, &[], &member.work_dir()).wait().success();
    let words = [vec![copy], member.etcd_args()].concat();
    let etcd = member.unprivileged().command(&words).start().wait_etcd().etcd();
    assert_eq!(fs::metadata(format!("/proc/{}/fd", etcd.pid)).unwrap().uid(), 0);
    member.wait_ready().expect_sigstop_found();
}

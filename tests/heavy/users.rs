//! A script drops etcd to another user, in a container whose root may not look into its processes.

use etcd_launcher_tests::{AS_NOBODY, Certificates, Member, etcd};

use crate::require_root;

/// Docker's default capabilities, among which `sys_ptrace` is not.
const CAPABILITIES: &str = "--bounding-set=-all,+chown,+dac_override,+fowner,+fsetid,+kill,\
    +setgid,+setuid,+setpcap,+net_bind_service,+net_raw,+sys_chroot,+mknod,+audit_write,+setfcap";

/// In `script`, `@RUN@` runs etcd as `nobody`.
fn is_followed(member: &mut Member, script: &str) {
    require_root();
    for (flag, file) in member.flags().clone().iter().filter(|(flag, _)| flag.ends_with("-file")) {
        member.flag(flag, member.copy_for_nobody(file));
    }
    let (etcd, args) = (member.copy_for_nobody(&etcd()), member.silenced().etcd_args().join(" "));
    member.in_script(&script.replace("@RUN@", &format!("{AS_NOBODY} '{etcd}' {args}")));
    member.wrap(&["setpriv", CAPABILITIES, "--inh-caps=-all", "--pdeathsig=keep"]);

    member.start().wait_etcd();
    assert!(member.etcd().file("status").contains("Uid:\t65534"));
    assert!(member.launcher().file("status").contains("CapEff:\t00000000a80425fb"));
    member.wait_ready().wait_followed().expect_sigstop_found();
    member.expect_clean_stop();
    member.start().wait_ready().expect_etcd_to_die_with_the_launcher();
}

#[test]
fn behind_a_script_that_execs() {
    is_followed(&mut Member::new("a"), "exec @RUN@");
}

#[test]
fn behind_a_script_that_waits() {
    is_followed(&mut Member::new("a"), "@RUN@; exit $?");
}

#[test]
fn in_another_session_with_mutual_tls() {
    let authority = Certificates::authority();
    is_followed(Member::new("a").mutual_tls(&authority), "exec setsid -w @RUN@");
}

//! The static launcher resolves names without the host's NSS modules, built for another C library.

use std::process::Command;

use etcd_launcher_tests::{Member, etcd};

use crate::{run, static_launcher};

const NAME: &str = "launcher.test";
const CRASHES_WHEN_LOADED: &str =
    "__attribute__((constructor)) static void crash(void) { __builtin_trap(); }\n";

#[test]
fn a_name_in_the_hosts_file_resolves_whatever_nsswitch_names() {
    let mut member = Member::new("a");
    let (directory, source) =
        (member.work_dir(), member.write_file("crash.c", CRASHES_WHEN_LOADED));
    let module = directory.join("libnss_crash.so.2");
    run(Command::new("cc").args(["-shared", "-fPIC", &source, "-o"]).arg(module)).success();
    member.write_file("work/hosts", &format!("{} {NAME}\n", member.ip()));
    member.write_file("work/nsswitch.conf", "hosts: absent crash myhostname files\n");
    member.bare(true).env("LD_LIBRARY_PATH", directory.display()).with_own_mounts(
        "mount --bind hosts /etc/hosts && mount --bind nsswitch.conf /etc/nsswitch.conf && \
         ulimit -c 0",
    );

    let control = member.command(&["getent", "hosts", NAME]).start().wait_exit();
    assert!(control.code < 0, "the C library does not load the module: {control:?}");

    let listen = member.listen().replace(&member.ip().to_string(), NAME);
    let launcher = static_launcher().display().to_string();
    let words = [vec![launcher, format!("--listen={listen}"), etcd()], member.etcd_args()];
    member.command(&words.concat()).start().wait_ready();
}

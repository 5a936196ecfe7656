//! A frozen disk under the recording holds up neither etcd nor the launcher.

use etcd_launcher_tests::{Member, PATIENCE, Proc, ensure, poll_until, secs};
use nix::sys::signal::Signal::SIGTERM;

use crate::member;
use crate::volume::{Volume, in_own_mounts};

fn recording_on_a_volume() -> (Member, Volume, String) {
    let mut member = member("a");
    let directory = member.work_dir().join("disk");
    let file = directory.join("recording").display().to_string();
    member.option("record", &file);
    (member, Volume::at(directory), file)
}

#[test]
fn frozen_before_the_start() {
    in_own_mounts(|| {
        let (mut member, volume, _) = recording_on_a_volume();
        let _frozen = volume.freeze();
        member.start().wait_ready().wait_warning("record");
        member.expect_clean_stop();
    });
}

#[test]
fn frozen_while_serving() {
    in_own_mounts(|| {
        let (mut member, volume, _) = recording_on_a_volume();
        member.start().wait_ready();
        let _frozen = volume.freeze();
        member.wait_warning("record");
        member.stays_ready(secs(1));
    });
}

#[test]
fn a_stop_frees_the_port_for_the_next_start() {
    in_own_mounts(|| {
        let (mut first, volume, file) = recording_on_a_volume();
        // Starting `first` again would wait for what is blocked on the volume.
        let mut next = member("a");
        next.option("listen", first.listen()).option("record", file).clients_on(first.client_url());
        let launcher = first.start().wait_ready().launcher();
        let _frozen = volume.freeze();
        let etcd = first.etcd();
        poll_until("a write to block", PATIENCE, || {
            let family = first.process().family();
            let mut others = family.iter().filter(|process| process.pid != etcd.pid);
            ensure(others.any(Proc::is_blocked), format!("{family:?}"))
        });

        launcher.signal(SIGTERM);
        // Until its last thread ends, a process keeps its port and cannot be reaped.
        poll_until("every thread of the launcher to end", PATIENCE, || {
            ensure(!launcher.is_running() && !launcher.is_blocked(), "one is left")
        });
        assert_eq!(first.wait_exit().code, 0);
        next.start().wait_ready().wait_etcd().wait_warning("record");
    });
}

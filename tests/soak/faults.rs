//! The faults. Each ends with its cause removed.

use std::thread::sleep;
use std::time::Duration;

use etcd_launcher_tests::{Download, FOR_EVER, Member, drop_packets};
use fastrand::Rng;
use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};

use crate::witnesses::Prober;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    ShortStop,
    Partition,
    Defragment,
    SlowDisk,
    DefragmentBehindMovingDownload,
    /// These three are stalls, and must be found.
    LongStop,
    HeldDisk,
    DefragmentBehindStoppedDownload,
}

impl Fault {
    pub const ALL: [Self; 9] = [
        Self::Kill,
        Self::ShortStop,
        Self::Partition,
        Self::Defragment,
        Self::SlowDisk,
        Self::DefragmentBehindMovingDownload,
        Self::LongStop,
        Self::HeldDisk,
        Self::DefragmentBehindStoppedDownload,
    ];

    pub fn inflict(self, member: &mut Member, prober: &Prober, random: &mut Rng) {
        let mut millis = |range| Duration::from_millis(random.u64(range));
        match self {
            Self::Kill => prober.excusing(|| {
                member.kill();
                sleep(millis(0..5000));
                member.start().wait_answer("/livez", 200);
            }),
            Self::ShortStop => {
                member.etcd().signal(SIGSTOP);
                sleep(millis(100..2000));
                member.etcd().signal(SIGCONT);
            }
            Self::Partition => {
                let lasts = millis(3000..15000);
                let port = member.peer_url().rsplit_once(':').unwrap().1;
                // Every link, every link one way, or the links that lead to this member.
                let cuts = [
                    "tcp dport".to_owned(),
                    "tcp sport".to_owned(),
                    format!("ip daddr {} tcp dport", member.ip()),
                ];
                drop_packets(Some(&format!("{} {port}", random.choice(cuts).unwrap())));
                sleep(lasts);
                drop_packets(None);
            }
            Self::Defragment => drop(member.etcdctl_ok(&["defrag", "--command-timeout=60s"])),
            Self::SlowDisk => {
                let _slow = member.delay_calls("fdatasync", None, millis(200..4500));
                sleep(millis(5000..15000));
            }
            Self::DefragmentBehindMovingDownload => {
                let download = Download::crawling(member);
                let defragmentation = member.begin_defragmentation();
                sleep(millis(4000..15000));
                assert!(defragmentation.is_running(), "it did not wait for the download");
                drop(download);
                defragmentation.wait();
            }
            Self::DefragmentBehindStoppedDownload => prober.excusing(|| {
                let download = Download::stopped(member);
                let defragmentation = member.begin_defragmentation();
                member.expect_stuck_in("", &["defragmentation", "apply", "responsive"]);
                drop(download);
                defragmentation.wait();
                member.wait_ready();
            }),
            Self::LongStop => prober.excusing(|| {
                member.etcd().signal(SIGSTOP);
                member.expect_stuck("", "process");
                member.etcd().signal(SIGCONT);
                member.wait_ready();
            }),
            Self::HeldDisk => prober.excusing(|| {
                let held = member.delay_calls("fdatasync", None, FOR_EVER);
                member.expect_stuck("", "disk");
                drop(held);
                member.wait_ready();
            }),
        }
    }
}

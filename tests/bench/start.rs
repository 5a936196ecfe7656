//! From exec to the first 200 of `/livez`, on an empty data directory.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use etcd_launcher_tests::{PATIENCE, etcd, http, launcher};

use crate::report::{Goal, in_turn, ratio};

pub fn measure() {
    let times = in_turn(21, || milliseconds_to_200(false), || milliseconds_to_200(true));
    ratio("Exec to the first 200, ms", times, Goal::AtMost(0.1));
}

/// Started directly, because the harness's own wrappers would take longer than the launcher.
fn milliseconds_to_200(bare: bool) -> f64 {
    let member = crate::member(bare);
    let mut command = Command::new(if bare { etcd() } else { launcher() });
    if !bare {
        command.args(["--listen", member.listen(), &etcd()]);
    }
    command.args(member.etcd_args()).current_dir(member.work_dir()).stderr(Stdio::null());
    let address = if bare { member.metrics_address() } else { member.listen().to_owned() };
    let started = Instant::now();
    let mut child = command.spawn().unwrap();
    while started.elapsed() < PATIENCE
        && !http::get(&address, "/livez").is_ok_and(|page| page.code == 200)
    {
        std::thread::sleep(Duration::from_micros(100));
    }
    let took = started.elapsed();
    child.kill().and(child.wait()).unwrap();
    assert!(took < PATIENCE, "no 200 from {address}");
    took.as_secs_f64() * 1e3
}

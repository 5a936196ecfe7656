//! The CPU that the launcher costs while a check is suspect, and it looks at etcd's threads often.

use std::time::{Duration, Instant};

use etcd_launcher_tests::{Busy, secs};

use crate::report::{Goal, figure};

const WINDOWS: usize = 5;
const WINDOW: Duration = secs(5);

pub fn measure() {
    let mut member = crate::member(false);
    let log = member.log_to_pipe();
    member.option("stall-timeout", "10m").start().wait_ready();
    let busy = Busy::on(&member, &[]);
    busy.wait_served();
    log.block_apply(&member);
    let launcher = member.launcher();
    let percent = |_| {
        member.wait_status("a suspect check", |status| {
            ["apply", "responsive"]
                .iter()
                .any(|check| status["checks"][check]["state"] == "suspect")
        });
        let (start, before) = (Instant::now(), launcher.cpu_time());
        std::thread::sleep(WINDOW);
        100.0 * (launcher.cpu_time() - before).div_duration_f64(start.elapsed())
    };
    let percents: Vec<_> = (0..WINDOWS).map(percent).collect();
    figure("CPU while a check is suspect, % of a core", &percents, Goal::AtMost(3.0));
}

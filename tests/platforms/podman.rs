//! The image on real podman, beside the stock one.

use etcd_launcher_tests::{Outcome, PATIENCE, ensure, holds_for, poll_until, secs};

use crate::images::{self, CONFIGURE_PODMAN, LAUNCHER, STOCK};
use crate::machine::Machine;

const LOCKED_DOWN: &str = "--read-only --cap-drop=all --security-opt=no-new-privileges";
const WITH_SHELL: &str = "-v /bin/busybox:/bin/sh:ro";
const FIRST_OF_TWO: &str = "etcd --name a --initial-advertise-peer-urls http://127.0.0.1:2380 \
    --initial-cluster a=http://127.0.0.1:2380,b=http://127.0.0.2:2380";

/// A machine with both images.
struct Podman(Machine);

/// A container with a loopback of its own.
struct Container<'a> {
    machine: &'a Machine,
    id: String,
}

impl Podman {
    fn new() -> Self {
        let archive = images::archive();
        let machine = Machine::with_systemd();
        machine.sh(&format!("{CONFIGURE_PODMAN}; podman load -qi {archive}")).success();
        Self(machine)
    }

    #[track_caller]
    fn run(&self, options: &str, image: &str, args: &str) -> Container<'_> {
        let run = format!("podman run -d --network=none {LOCKED_DOWN} {options} {image} {args}");
        Container { machine: &self.0, id: self.0.sh(&run).success().trim().to_owned() }
    }
}

impl Container<'_> {
    fn podman(&self, verb: &str, args: &str) -> Outcome {
        self.machine.sh(&format!("podman {verb} {} {args}", self.id))
    }

    fn inspect(&self, field: &str) -> String {
        self.podman(&format!("inspect -f '{{{{{field}}}}}'"), "").success().trim().to_owned()
    }

    #[track_caller]
    fn wait_for(&self, field: &str, wanted: &str) {
        poll_until(&format!("{field} to be {wanted}"), PATIENCE, || {
            let seen = self.inspect(field);
            ensure(seen == wanted, seen)
        });
    }

    #[track_caller]
    fn wait_log(&self, text: &str) {
        poll_until(text, PATIENCE, || {
            let log = self.podman("logs", "2>&1").ok()?;
            ensure(log.contains(text), log)
        });
    }

    /// Retries until etcd serves.
    #[track_caller]
    fn etcdctl(&self, args: &str) -> String {
        let command = format!("etcdctl {args}");
        poll_until(&command, PATIENCE, || self.podman("exec", &command).ok())
    }

    /// Runs a script on the machine, with the container's init in `$init`.
    fn outside(&self, script: &str) -> String {
        self.machine.sh(&format!("init={}; {script}", self.inspect(".State.Pid"))).success()
    }

    fn freeze_etcd(&self) {
        self.outside("kill -STOP $(pgrep --ns $init --nslist pid -x etcd)");
    }

    /// Returns the exit code.
    fn stop(&self, grace_seconds: u32) -> String {
        self.podman(&format!("stop -t {grace_seconds}"), "").success();
        self.inspect(".State.ExitCode")
    }
}

#[test]
fn health_follows_etcd_with_no_shell_curl_or_privilege() {
    let podman = Podman::new();
    let ours = podman.run("-e LAUNCHER_STALL_TIMEOUT=3s", LAUNCHER, "");
    ours.etcdctl("put key value");
    ours.wait_for(".State.Health.Status", "healthy");
    for absent in ["sh", "curl"] {
        assert_eq!(ours.podman("exec", absent).code, 127, "{absent}");
    }
    let status = ours.outside("cat /proc/$init/status");
    for line in ["Name:\tetcd-launcher", "Uid:\t65532", "CapBnd:\t0000000000000000"] {
        assert!(status.contains(line), "no {line:?} in {status}");
    }
    ours.freeze_etcd();
    ours.wait_for(".State.Health.Status", "unhealthy");

    let curl = r#"--health-interval=1s --health-cmd='["curl", "-f", "127.0.0.1:2379/health"]'"#;
    let stock = podman.run(curl, STOCK, "etcd --data-dir /tmp/data");
    stock.etcdctl("put key value");
    assert_eq!(stock.podman("healthcheck run", "").code, 1);
    stock.wait_for(".State.Health.Status", "unhealthy");
}

#[test]
fn stop_exits_0_with_and_without_a_quorum() {
    let podman = Podman::new();
    let serving = podman.run("", LAUNCHER, "");
    serving.etcdctl("put key value");
    assert_eq!(serving.stop(30), "0");
    for (image, code) in [(LAUNCHER, "0"), (STOCK, "2")] {
        let waiting = podman.run("-v /var/lib/etcd", image, FIRST_OF_TWO);
        waiting.wait_log("is starting a new election");
        assert_eq!(waiting.stop(30), code, "{image}");
    }
}

#[test]
fn a_shell_in_front_of_etcd_does_not_swallow_the_stop() {
    let podman = Podman::new();
    for (image, code) in [(LAUNCHER, "0"), (STOCK, "137")] {
        let container = podman.run(WITH_SHELL, image, "sh -c 'etcd --data-dir /tmp/data; true'");
        container.etcdctl("put key value");
        assert_eq!(container.stop(5), code, "{image}");
        let log = container.podman("logs", "2>&1").success();
        assert_eq!(log.contains("closed etcd server"), image == LAUNCHER, "{image}: {log}");
    }
}

#[test]
fn killed_exec_probes_leave_no_zombies() {
    let podman = Podman::new();
    for (image, zombies) in [(LAUNCHER, 0), (STOCK, 3)] {
        let container = podman.run(WITH_SHELL, image, "etcd --data-dir /tmp/data");
        container.etcdctl("put key value");
        for _ in 0..3 {
            let probe = "sh -c 'etcdctl --endpoints=127.0.0.1:1 --command-timeout=2s get key & \
                kill -KILL $$'";
            assert_eq!(container.podman("exec", probe).code, 137);
        }
        poll_until(&format!("{zombies} zombies in {image}"), PATIENCE, || {
            let children = container.outside("ps -o state=,comm= --ppid $init || true");
            let orphans: Vec<_> = children.lines().filter(|it| it.ends_with("etcdctl")).collect();
            ensure(orphans == vec!["Z etcdctl"; zombies], &children)
        });
        assert_eq!(container.inspect(".State.Status"), "running");
    }
}

#[test]
fn a_restart_policy_recovers_a_frozen_etcd() {
    let podman = Podman::new();
    let policy = "--restart=on-failure -v /var/lib/etcd";
    let ours = podman.run(policy, LAUNCHER, "--on-stuck exit --stall-timeout 3s");
    let stock = podman.run(policy, STOCK, "");
    for container in [&stock, &ours] {
        container.etcdctl("put key kept");
        container.freeze_etcd();
    }
    ours.wait_for(".RestartCount", "1");
    assert_eq!(ours.etcdctl("get key --print-value-only"), "kept\n");
    ours.wait_log("ending etcd");
    holds_for("stock etcd staying frozen", secs(2), || {
        let state = stock.outside("ps -o state= $init");
        ensure(state == "T\n", state)
    });
}

#[test]
fn arguments_of_the_stock_image_work() {
    let podman = Podman::new();
    for args in ["etcd --version", "/usr/local/bin/etcd --version", "etcdctl version", "etcdctl x"]
    {
        let [ours, stock] = [LAUNCHER, STOCK]
            .map(|image| podman.0.sh(&format!("podman run --rm --network=none {image} {args}")));
        assert_eq!(ours, stock, "{args}");
        assert_eq!(ours.code == 0, args.contains("version"), "{ours:?}");
    }
    for (options, args) in [
        ("-v /var/lib/etcd -e ETCD_NAME=mine", ""),
        ("-v /etcd-data", "/usr/local/bin/etcd --name mine --data-dir /etcd-data"),
        ("-v /var/lib/etcd", "etcd -name=mine -data-dir=/var/lib/etcd"),
    ] {
        for image in [LAUNCHER, STOCK] {
            let container = podman.run(options, image, args);
            assert!(container.etcdctl("member list").contains(", mine, "), "{image} {args}");
            container.podman("kill", "").success();
        }
    }
}

//! One etcd service on a machine of its own, driven as an operator would.

use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use etcd_launcher_tests::{Check, PATIENCE, ensure, etcd, holds_for, poll_until};

use crate::machine::Machine;
use crate::{building, repository, run};

/// The command that `docs/systemd.md` gives.
pub const SWITCH_ON: &str = "cp -rs /usr/share/etcd-launcher/etcd.service.d /etc/systemd/system/";

const CLUSTER: &str = "a=http://127.0.0.1:2380,b=http://127.0.0.2:2380,c=http://127.0.0.3:2380";

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    /// Debian's `etcd.service` as it comes.
    Stock,
    /// The same, with the drop-in.
    DropIn,
    /// `etcd-launcher.service`, on the etcd under test.
    Standalone,
}

pub struct Service {
    pub machine: Machine,
    pub name: &'static str,
}

impl Service {
    /// Installed, and not yet started.
    pub fn new(unit: Unit) -> Self {
        let name = if unit == Unit::Standalone { "etcd-launcher" } else { "etcd" };
        let service = Self { machine: Machine::with_systemd(), name };
        if unit != Unit::Stock {
            service.install_package();
            service.variables("LAUNCHER_STALL_TIMEOUT=3s");
        }
        match unit {
            Unit::Stock => {}
            Unit::DropIn => drop(service.sh(&format!("{SWITCH_ON}; systemctl daemon-reload"))),
            Unit::Standalone => service.machine.put(etcd(), "/usr/local/bin/etcd"),
        }
        service
    }

    /// Installs the package, or upgrades it to itself.
    pub fn install_package(&self) {
        static PACKAGE: LazyLock<String> = LazyLock::new(|| {
            run(building(repository().join("packaging/debian/build")).arg("dev")).success()
        });
        self.machine.put(PACKAGE.trim(), "/root/package.deb");
        // With that file in place, Debian's tools would restart nothing whatever a package asked.
        self.sh("rm -f /usr/sbin/policy-rc.d; dpkg --force-unsafe-io -i /root/package.deb");
    }

    /// Runs a script that must succeed. `$unit` is the service's name.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).expect(script)
    }

    pub fn try_sh(&self, script: &str) -> Check<String> {
        let output = self.machine.sh(&format!("unit={}; {script}", self.name)).ok()?;
        Ok(output.trim().to_owned())
    }

    /// Adds `NAME=VALUE` words to its file in `/etc/default`.
    pub fn variables(&self, words: &str) -> &Self {
        self.sh(&format!("printf '%s\\n' {words} >>/etc/default/$unit"));
        self
    }

    /// Overrides `Key=value` words of its `[Service]`.
    pub fn settings(&self, words: &str) -> &Self {
        self.sh(&format!(
            "mkdir -p /etc/systemd/system/$unit.service.d
            printf '%s\\n' '[Service]' {words} >>/etc/systemd/system/$unit.service.d/test.conf
            systemctl daemon-reload"
        ));
        self
    }

    /// Makes it `a`, the first founder of three.
    pub fn first_of_three(&self) -> &Self {
        self.variables(&format!(
            "ETCD_NAME=a ETCD_INITIAL_CLUSTER={CLUSTER} ETCD_LISTEN_PEER_URLS=http://127.0.0.1:2380 \
             ETCD_INITIAL_ADVERTISE_PEER_URLS=http://127.0.0.1:2380"
        ))
    }

    /// Starts the founder `b` or `c`, as a unit of that name.
    pub fn start_peer(&self, name: char) {
        let url = format!("http://127.0.0.{}", if name == 'b' { 2 } else { 3 });
        self.sh(&format!(
            "systemd-run --collect --unit {name} etcd --name {name} --data-dir /root/{name} \
             --initial-cluster {CLUSTER} --listen-peer-urls {url}:2380 \
             --initial-advertise-peer-urls {url}:2380 --listen-client-urls {url}:2379 \
             --advertise-client-urls {url}:2379"
        ));
    }

    /// Starts it, and writes the key that [`Self::has_its_data`] reads.
    #[track_caller]
    pub fn start_with_data(&self) -> &Self {
        self.sh("timeout 45 systemctl start $unit");
        self.wait_for("etcdctl put key kept");
        self
    }

    #[track_caller]
    pub fn has_its_data(&self) {
        assert_eq!(self.wait_for("etcdctl get key --print-value-only"), "kept");
    }

    /// Repeats a script until it succeeds.
    #[track_caller]
    pub fn wait_for(&self, script: &str) -> String {
        poll_until(script, PATIENCE, || self.try_sh(script))
    }

    /// Whether each word is a line of `systemctl show`. One that ends in `:` need only start it.
    fn shows(&self, words: &str) -> Check {
        let names = words.split(' ').flat_map(|word| word.split('=').next());
        let seen =
            self.sh(&format!("systemctl show $unit -p {}", names.collect::<Vec<_>>().join(",")));
        let fits =
            |word: &str, line: &str| line == word || word.ends_with(':') && line.starts_with(word);
        ensure(words.split(' ').all(|word| seen.lines().any(|line| fits(word, line))), &seen)
    }

    #[track_caller]
    pub fn reaches(&self, words: &str) -> &Self {
        poll_until(words, PATIENCE, || self.shows(words));
        self
    }

    #[track_caller]
    pub fn stays(&self, words: &str, duration: Duration) -> &Self {
        holds_for(words, duration, || self.shows(words));
        self
    }

    /// The words for "still the process that runs now".
    pub fn undisturbed(&self) -> String {
        format!("SubState=running NRestarts=0 {}", self.sh("systemctl show $unit -p MainPID"))
    }

    /// The name of its main process.
    pub fn program(&self) -> String {
        self.sh("cat /proc/$(systemctl show $unit -P MainPID)/comm")
    }

    /// Signals its processes of this name.
    #[track_caller]
    pub fn signal(&self, program: &str, signal: &str) {
        self.sh(&format!(
            "kill -{signal} $(pgrep --cgroup /system.slice/$unit.service -x {program})"
        ));
    }

    #[track_caller]
    pub fn journal_says(&self, text: &str) {
        self.wait_for(&format!("journalctl -u $unit | grep -F '{text}'"));
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if thread::panicking() {
            let (Ok(text) | Err(text)) =
                self.try_sh("journalctl -u $unit -n 25 -o cat | cut -c-250");
            eprintln!("--- the end of the journal ---\n{text}");
        }
    }
}

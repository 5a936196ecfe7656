//! The Compose file and the alert rules, judged by their own tools.

use std::fs;

use etcd_launcher_tests::{PATIENCE, ensure, poll_until};
use serde_json::Value;

use crate::machine::Machine;
use crate::{repository, static_launcher};

/// Some series exist only with a certificate.
const WITH_TLS: &str =
    "openssl req -x509 -nodes -newkey rsa -subj /CN=a -keyout key -out cert 2>/dev/null
    setsid -f etcd-launcher etcd --cert-file cert --key-file key \
    --listen-client-urls https://127.0.0.1:2379 --advertise-client-urls https://127.0.0.1:2379";

fn machine_with(files: &[&str]) -> Machine {
    let machine = Machine::bare();
    for file in files {
        machine.put(repository().join("packaging").join(file), &format!("/{file}"));
    }
    machine
}

#[test]
fn compose_accepts_three_members_that_list_each_other() {
    let machine = machine_with(&["compose/compose.yaml"]);
    let config = "cd /compose; docker-compose config --format json";
    let project: Value = serde_json::from_str(&machine.sh(config).success()).unwrap();
    let services = project["services"].as_object().unwrap();
    assert_eq!(services.len(), 3);
    for (name, service) in services {
        let words = service["command"].as_array().unwrap();
        let flag =
            |flag: &str| words.windows(2).find(|w| w[0] == flag).unwrap()[1].as_str().unwrap();
        let entry = format!("{}={}", flag("--name"), flag("--initial-advertise-peer-urls"));
        assert_eq!(entry, format!("{name}=http://{name}:2380"));
        let cluster = service["environment"]["ETCD_INITIAL_CLUSTER"].as_str().unwrap();
        assert!(cluster.split(',').any(|listed| listed == entry), "{cluster}");
        assert_eq!(service["volumes"][0]["source"], name.as_str());
    }
    let misspelt = machine.sh(&format!("sed -i s/cap_drop/cap_dorp/ /compose/*; {config}"));
    assert!(misspelt.code != 0 && misspelt.stderr.contains("cap_dorp"), "{misspelt:?}");
}

#[test]
fn the_alerts_pass_promtool_and_name_real_series() {
    let machine = machine_with(&["prometheus/alerts.yaml", "prometheus/alerts.test.yaml"]);
    let check = "cd /prometheus; promtool check rules alerts.yaml; promtool test rules *.test.yaml";
    machine.sh(check).success();
    let broken = machine.sh(&format!("sed -i 's/== 0/== 1/' /prometheus/alerts.yaml; {check}"));
    assert_eq!(broken.code, 1, "{broken:?}");

    machine.put(static_launcher(), "/usr/local/bin/etcd-launcher");
    machine.sh(&format!("{WITH_TLS} </dev/null &>/dev/null")).success();
    let page = poll_until("/metrics", PATIENCE, || {
        let page = machine.sh("curl -sf 127.0.0.1:9095/metrics").ok()?;
        ensure(page.contains("_failure_tolerance ") && page.contains("_ready 1"), &page)
            .map(|()| page)
    });
    let rules = fs::read_to_string(repository().join("packaging/prometheus/alerts.yaml")).unwrap();
    let rules = rules.replace(", ", ",");
    let used: Vec<_> = rules.split([' ', '(', '[']).filter(|w| w.starts_with("etcd_")).collect();
    assert!(!used.is_empty());
    for series in used {
        let is_there = [' ', '{'].iter().any(|next| page.contains(&format!("\n{series}{next}")));
        assert!(is_there, "no {series} in {page}");
    }
}

//! What the chart renders, with no cluster.

use std::fs;
use std::process::Command;

use etcd_launcher_tests::Check;
use serde_json::{Value, json};

use crate::machine::Machine;
use crate::{repository, run};

const CHART: &str = "/packaging/helm/etcd-launcher";

pub fn machine_with_chart() -> Machine {
    let (machine, archive) = (Machine::bare(), tempfile::NamedTempFile::new().unwrap());
    let mut tar = Command::new("tar");
    tar.current_dir(repository()).arg("-cf").arg(archive.path());
    run(tar.args(["packaging", "scripts"])).success();
    machine.put(archive.path(), "/source.tar");
    machine.sh("tar -C / -xf /source.tar").success();
    machine
}

/// The objects of the release `demo`, with these values as `--set` takes them.
pub fn render(machine: &Machine, values: &str) -> Check<Vec<Value>> {
    let yaml = machine.sh(&format!("helm template demo {CHART} --set '{values}'")).ok()?;
    Ok(serde_saphyr::from_multiple(&yaml).expect("helm writes YAML"))
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or(&Value::Null)
}

#[test]
fn it_passes_lint_and_the_plain_manifests_are_made_from_it() {
    let machine = machine_with_chart();
    machine.sh(&format!("helm lint {CHART} --kube-version 1.34")).success();
    let compare = "/scripts/render-manifests | diff /packaging/kubernetes/etcd.yaml -";
    machine.sh(compare).ok().expect("run scripts/render-manifests >packaging/kubernetes/etcd.yaml");
    let drifted = machine.sh(&format!("sed -i s/8Gi/9Gi/ {CHART}/values.yaml; {compare}"));
    assert!(drifted.stdout.contains("9Gi"), "control: {drifted:?}");
}

#[test]
fn bad_values_are_refused_by_name() {
    let machine = machine_with_chart();
    for (values, cause) in [
        ("replicas=2", "replicas"),
        ("replicaCount=3", "replicaCount"),
        ("settings.initial-cluster=a", "initial-cluster"),
        ("tls.peer.enabled=true", "tls.peer needs a secretName"),
    ] {
        let refusal = render(&machine, values).unwrap_err();
        assert!(refusal.contains(cause), "{values}: {refusal}");
    }
}

#[test]
fn values_reach_the_objects() {
    let machine = machine_with_chart();
    machine.sh(&format!("sed -i 's/^settings: .*/settings: {{quota-backend-bytes: 8589934592}}/' {CHART}/values.yaml")).success();
    let values = "replicas=1,spread=required,priorityClassName=high,nodeSelector.disk=ssd,auth.secretName=root,\
        podMonitor.enabled=true,prometheusRule.enabled=true,prometheusRule.labels.release=mine";
    let objects = render(&machine, values).unwrap();
    let pod = &of_kind(&objects, "StatefulSet")["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    assert!(
        container["args"].as_array().unwrap().contains(&json!("--quota-backend-bytes=8589934592"))
    );
    assert_eq!([&pod["priorityClassName"], &pod["nodeSelector"]["disk"]], ["high", "ssd"]);
    assert!(
        pod["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            .is_array()
    );
    assert_eq!(pod["volumes"][0]["secret"]["secretName"], "root");
    // An only member would hold up each of its stops, and each drain.
    assert!(container["lifecycle"].is_null() && of_kind(&objects, "PodDisruptionBudget").is_null());

    let rules = fs::read_to_string(repository().join("packaging/prometheus/alerts.yaml")).unwrap();
    let rule = of_kind(&objects, "PrometheusRule");
    assert_eq!(rule["spec"], serde_saphyr::from_str::<Value>(&rules).unwrap());
    assert_eq!(rule["metadata"]["labels"]["release"], "mine");
    for endpoint in
        of_kind(&objects, "PodMonitor")["spec"]["podMetricsEndpoints"].as_array().unwrap()
    {
        assert!(
            container["ports"]
                .as_array()
                .unwrap()
                .iter()
                .any(|port| port["name"] == endpoint["port"])
        );
    }
}

//! The patch, as real kubeadm takes it.

use etcd_launcher_tests::{ensure, etcd_version, holds_for, poll_until};
use serde_json::{Value, json};

use crate::images::{self, LAUNCHER, STOCK};
use crate::kubelet::{beside, founder, probe_budget};
use crate::machine::Machine;
use crate::node::{Node, SLOWLY};
use crate::repository;

const MANIFEST: &str = "/etc/kubernetes/manifests/etcd.yaml";

/// Puts the shipped patch in `/kubeadm`, and kubeadm's configuration in `/config.yaml`. Returns
/// the tag under which that names the etcd under test.
fn configure(machine: &Machine, address: &str, patches: Value) -> String {
    let (major, minor, patch_level) = etcd_version();
    let tag = format!("{major}.{minor}.{patch_level}-0");
    let patch = "kubeadm/etcd+json.yaml";
    machine.put(repository().join("packaging/kubernetes").join(patch), &format!("/{patch}"));
    let config = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": address}, "patches": patches,
    });
    let cluster = json!({
        "apiVersion": config["apiVersion"], "kind": "ClusterConfiguration",
        "kubernetesVersion": "v1.34.3", "imageRepository": "localhost",
        "etcd": {"local": {"imageTag": tag}},
    });
    machine
        .sh(&format!("printf '%s\\n---\\n%s\\n' '{config}' '{cluster}' >/config.yaml"))
        .success();
    tag
}

/// Has kubeadm make its certificates and its etcd pod, and returns the pod.
fn kubeadm_pod(node: &Node, patches: Value) -> Value {
    configure(&node.0, "192.0.2.1", patches);
    let script = "ip address add 192.0.2.1/32 dev lo
         for name in ca server peer healthcheck-client; do
           kubeadm init phase certs etcd-$name --config /config.yaml >&2
         done
         mkdir /staged; mount --bind /staged /etc/kubernetes/manifests
         kubeadm init phase etcd local --config /config.yaml >&2
         umount /etc/kubernetes/manifests; cat /staged/etcd.yaml";
    let yaml = node.0.sh(&format!("unshare --mount bash -es <<'END'\n{script}\nEND")).success();
    serde_saphyr::from_str(&yaml).expect("kubeadm writes YAML")
}

#[test]
fn kubeadms_pod_is_probed_without_a_client_certificate() {
    let ours = || {
        let node = Node::new();
        let pod = kubeadm_pod(&node, json!({"directory": "/kubeadm"}));
        assert_eq!(pod["spec"]["containers"][0]["startupProbe"], Value::Null);
        node.add(&pod);
        node.wait_ready("etcd");
        let put = "cd /etc/kubernetes/pki/etcd
            etcdctl --endpoints=https://127.0.0.1:2379 --cacert ca.crt put key value";
        let with_certificate = "--cert healthcheck-client.crt --key healthcheck-client.key";
        node.0.sh(&format!("{put} {with_certificate}")).success();
        assert_ne!(node.0.sh(put).code, 0, "the client port must demand a certificate");
        // Where Prometheus and the other members' launchers ask.
        node.0.sh("curl -sf 192.0.2.1:9095/metrics 192.0.2.1:9095/peer").success();
        holds_for("the first run", probe_budget(), || node.never_restarted("etcd"));
    };
    beside(ours, || {
        let node = Node::new();
        let mut pod = kubeadm_pod(&node, Value::Null);
        let container = &mut pod["spec"]["containers"][0];
        container["image"] = json!(STOCK);
        container["livenessProbe"] = founder(0)["spec"]["containers"][0]["livenessProbe"].take();
        container["livenessProbe"]["httpGet"] =
            json!({"scheme": "HTTPS", "host": "127.0.0.1", "port": 2379, "path": "/livez"});
        container["startupProbe"]["initialDelaySeconds"] = json!(0);
        container["startupProbe"]["periodSeconds"] = json!(2);
        node.add(&pod);
        node.wait_ready("etcd");
        node.wait_condemned("etcd");
    });
}

#[test]
fn kubeadm_upgrade_applies_the_patch_and_parses_its_tag() {
    const UPGRADE: &str = "kubeadm upgrade node phase control-plane --patches /kubeadm \
        --kubeconfig ~/.kube/config 2>&1";
    let archive = images::archive();
    let machine = Machine::bare();
    for script in ["start-cluster", "start-kubelet"] {
        machine
            .put(repository().join("tests/platforms/scripts").join(script), &format!("/{script}"));
    }
    let tag = configure(&machine, "10.244.0.1", Value::Null);
    // kubeadm talks to the box's API server. Its own three pods only have to be listed there.
    let install = format!(
        "/start-cluster {archive}
         ctr -n k8s.io images tag {STOCK} localhost/etcd:{tag}
         for phase in 'certs all' 'kubeconfig all' 'control-plane all' 'etcd local'; do
           kubeadm init phase $phase --config /config.yaml
         done
         echo 'containerRuntimeEndpoint: unix:///run/containerd/containerd.sock' \
           >/var/lib/kubelet/instance-config.yaml
         kubeadm init phase upload-config all --config /config.yaml --kubeconfig ~/.kube/config"
    );
    machine.sh(&install).success();
    let etcdctl = |args: &str| {
        let script = format!(
            "cd /etc/kubernetes/pki/etcd; etcdctl --endpoints=https://127.0.0.1:2379 \
             --cacert ca.crt --cert peer.crt --key peer.key {args}"
        );
        poll_until(args, SLOWLY, || machine.sh(&script).ok())
    };
    etcdctl("put key kept");
    poll_until("the control plane's pods", SLOWLY, || {
        let pods =
            machine.sh("kubectl -n kube-system get pods -l tier=control-plane -o name").ok()?;
        ensure(pods.lines().count() == 4, pods)
    });

    let log = machine.sh(UPGRADE).success();
    assert!(log.contains("\"etcd\" upgraded successfully"), "{log}");
    machine.sh("curl -sf 10.244.0.1:9095/livez").success();
    assert_eq!(etcdctl("get key --print-value-only"), "kept\n");

    // Now the pod has our tag, which kubeadm reads as the installed version. It goes on to
    // compare the manifests, or leaves etcd alone if the tag is newer than the etcd under test.
    let log = machine.sh(UPGRADE).success();
    let verdicts = ["older than the currently installed \"3.", "manifests of etcd are equal"];
    assert!(verdicts.iter().any(|verdict| log.contains(verdict)), "{log}");

    machine.sh(&format!("sed -i 's|image: .*|image: {LAUNCHER}|' {MANIFEST}")).success();
    // kubelet replaces the pod meanwhile, and kubeadm first asks etcd whether it is healthy.
    poll_until("kubeadm to refuse `latest`", SLOWLY, || {
        let control = machine.sh(UPGRADE);
        assert_ne!(control.code, 0, "{control:?}");
        ensure(control.stdout.contains("could not parse \"latest\" as version"), control.stdout)
    });
}

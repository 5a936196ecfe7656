//! The patch, as real kubeadm takes it.

use etcd_launcher_tests::{etcd_version, holds_for};
use serde_json::{Value, json};

use crate::images::STOCK;
use crate::kubelet::{beside, founder, probe_budget};
use crate::node::Node;
use crate::repository;

/// Has kubeadm make its certificates and its etcd pod, and returns the pod.
fn kubeadm_pod(node: &Node, patches: Value) -> Value {
    let (major, minor, patch_level) = etcd_version();
    let patch = "kubeadm/etcd+json.yaml";
    node.0.put(repository().join("packaging/kubernetes").join(patch), &format!("/{patch}"));
    let config = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": "192.0.2.1"}, "patches": patches,
    });
    let cluster = json!({
        "apiVersion": config["apiVersion"], "kind": "ClusterConfiguration",
        "kubernetesVersion": "v1.34.3",
        "etcd": {"local": {"imageTag": format!("{major}.{minor}.{patch_level}-0")}},
    });
    let script = format!(
        "ip address add 192.0.2.1/32 dev lo
         printf '%s\\n---\\n%s\\n' '{config}' '{cluster}' >/config.yaml
         for name in ca server peer healthcheck-client; do
           kubeadm init phase certs etcd-$name --config /config.yaml >&2
         done
         mkdir /staged; mount --bind /staged /etc/kubernetes/manifests
         kubeadm init phase etcd local --config /config.yaml >&2
         umount /etc/kubernetes/manifests; cat /staged/etcd.yaml"
    );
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

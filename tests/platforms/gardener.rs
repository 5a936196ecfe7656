//! The image for Gardener, as etcd-druid runs it.

use etcd_launcher_tests::{ensure, holds_for, poll_until, secs};
use serde_json::json;

use crate::images::{GARDENER, LAUNCHER};
use crate::node::{Node, SLOWLY};

/// The pod of one `Etcd` resource. All share the node's network, so each has ports of its own.
struct Etcd<'a> {
    node: &'a Node,
    name: &'static str,
    client_port: u16,
}

impl<'a> Etcd<'a> {
    /// Starts druid's `etcd` container, with no probe and no variable. Two static pages stand in
    /// for a sidecar that has finished its initialization.
    fn start(node: &'a Node, name: &'static str, image: &str, port_offset: u16) -> Self {
        let [client_port, peer_port, sidecar_port, wrapper_port] =
            [2379, 2380, 8080, 9095].map(|port| port + port_offset);
        let peer_url = format!("http://127.0.0.1:{peer_port}");
        let config = json!({
            "name": name, "data-dir": "/var/etcd/data/new.etcd", "enable-grpc-gateway": false,
            "listen-client-urls": format!("http://0.0.0.0:{client_port}"),
            "advertise-client-urls": format!("http://127.0.0.1:{client_port}"),
            "listen-peer-urls": format!("http://0.0.0.0:{peer_port}"),
            "initial-advertise-peer-urls": peer_url, "initial-cluster": format!("{name}={peer_url}"),
        });
        let prepare = format!(
            "install -d -o 65532 -g 65532 /volumes/{name}
             mkdir -p /sidecar/{name}/initialization; cd /sidecar/{name}
             printf Successful >initialization/status; echo '{config}' >config
             busybox httpd -p 127.0.0.1:{sidecar_port} </dev/null &>/dev/null"
        );
        node.0.sh(&prepare).success();
        let container = json!({
            "name": "etcd", "image": image, "imagePullPolicy": "IfNotPresent",
            "args": [
                "start-etcd",
                format!("--backup-restore-host-port={name}-local:{sidecar_port}"),
                format!("--etcd-server-name={name}-local"),
                "--backup-restore-tls-enabled=false",
                format!("--etcd-client-port={client_port}"),
                format!("--etcd-wrapper-port={wrapper_port}"),
            ],
            "securityContext": {"allowPrivilegeEscalation": false},
            "volumeMounts": [{"name": "data", "mountPath": "/var/etcd/data"}],
        });
        node.add(&json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
            "spec": {
                "containers": [container], "hostNetwork": true, "shareProcessNamespace": true,
                "hostAliases": [{"ip": "127.0.0.1", "hostnames": [format!("{name}-local")]}],
                "securityContext": {"runAsUser": 65532, "runAsGroup": 65532, "runAsNonRoot": true},
                "volumes": [{"name": "data", "hostPath": {"path": format!("/volumes/{name}")}}],
            },
        }));
        Self { node, name, client_port }
    }

    /// Repeats a script until it succeeds.
    #[track_caller]
    fn wait_for(&self, script: &str) -> String {
        let script = format!("export ETCDCTL_ENDPOINTS=127.0.0.1:{}; {script}", self.client_port);
        poll_until(&script, SLOWLY, || self.node.0.sh(&script).ok())
    }
}

#[test]
fn the_gardener_image_ends_a_frozen_etcd_without_a_probe() {
    let node = Node::new();
    let ours = Etcd::start(&node, "etcd-main", GARDENER, 0);
    let control = Etcd::start(&node, "etcd-events", LAUNCHER, 100);
    for etcd in [&ours, &control] {
        etcd.wait_for("etcdctl put key kept");
    }
    node.0.sh("kill -STOP $(pgrep -x etcd)").success();

    let ended = node.wait_restart(ours.name);
    assert_eq!(ended["exitCode"], 124, "{ended}");
    assert_eq!(ours.wait_for("etcdctl get key --print-value-only"), "kept\n");

    // The ordinary image sees it too, and leaves it to a probe that druid does not have.
    control.wait_for("curl -s 127.0.0.1:9195/status | jq -e '.live == false'");
    holds_for("the control staying frozen", secs(3), || {
        node.never_restarted(control.name)?;
        let states = node.0.sh("ps -o state= -C etcd").ok()?;
        ensure(states.contains('T'), states)
    });
}

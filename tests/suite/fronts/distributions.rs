//! Start-up commands in the manner of well-known units and images, with mutual TLS.

use etcd_launcher_tests::*;

/// `set_up` gets a member whose settings are all in `ETCD_*` variables.
fn serves_is_judged_and_stops(set_up: impl FnOnce(&mut Member)) {
    let (mut member, authority) = (Member::new("a"), Certificates::authority());
    set_up(member.mutual_tls(&authority).export_flags());
    member.start().wait_log("starting the server\n");
    member.wait_followed().wait_ready().wait_etcd().expect_sigstop_found();
    let status = member.status();
    assert!(status["etcd"]["version"].is_string(), "it is not observed: {status}");
    member.expect_clean_stop();
    let left: Vec<_> = member.process().family();
    assert!(!left.iter().any(|process| process.name == "etcd"), "{left:?}");
}

#[test]
fn a_unit_like_rhels() {
    serves_is_judged_and_stops(|member| {
        // etcd refuses a flag whose variable is set too.
        let script = format!(
            r#"echo starting the server; name=$ETCD_NAME data=$ETCD_DATA_DIR
            unset ETCD_NAME ETCD_DATA_DIR
            GOMAXPROCS=$(nproc) '{}' --name="$name" --data-dir="$data""#,
            etcd()
        );
        member.in_shell(&["/bin/bash"], &script);
    });
}

#[test]
fn a_pod_like_openshifts() {
    serves_is_judged_and_stops(|member| {
        let script = format!(
            r#"set -eu
            '{etcd}' --version
            export ETCD_QUOTA_BACKEND_BYTES=8589934592 ETCD_ENABLE_PPROF=true
            env | grep ETCD | grep -v NODE
            echo starting the server
            exec nice -n 1 ionice -c2 -n0 '{etcd}' --logger=zap --log-level=info \
                --metrics=extensive --listen-metrics-urls={}"#,
            member.url(22381),
            etcd = etcd(),
        );
        member.in_shell(&["/bin/sh"], &script);
    });
}

#[test]
fn an_entrypoint_like_bitnamis() {
    serves_is_judged_and_stops(|member| {
        let flags = member.flags();
        let set_up = format!(
            r#"'{}' >/dev/null 2>&1 &
            echo $! >etcd.pid
            until env -i "$(command -v etcdctl)" --endpoints={} --cacert={} --cert={} --key={} \
                --command-timeout=500ms put set up; do sleep 0.1; done"#,
            etcd(),
            member.client_url(),
            flags["trusted-ca-file"],
            flags["cert-file"],
            flags["key-file"],
        );
        // The set-up run is an orphan by the time that it is stopped.
        let entrypoint = format!(
            r#"'{}'
            kill "$(cat etcd.pid)"
            while kill -0 "$(cat etcd.pid)" 2>/dev/null; do sleep 0.1; done
            exec "$@""#,
            member.write_script("setup.sh", &set_up)
        );
        let run = format!("echo starting the server; exec '{}'", etcd());
        let scripts = [("entrypoint.sh", entrypoint), ("run.sh", run)];
        let words = scripts.map(|(name, body)| member.write_script(name, &body));
        member.command(&words);
    });
}

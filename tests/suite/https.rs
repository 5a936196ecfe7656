//! `--tls-cert` and `--tls-key`.

use std::fs;

use etcd_launcher_tests::*;

#[test]
fn the_port_takes_https_and_follows_its_files() {
    let (first, second) = (Certificates::authority(), Certificates::authority());
    let mut member = Member::new("a");
    let (cert, key) = first.issue("a", member.ip());
    member.option("tls-cert", &cert).option("tls-key", &key).start();
    let verified_by = |authority: &Certificates| {
        http::get_securely(member.listen(), "/readyz", Some(&authority.ca()))?.with_code(200)
    };
    poll_until("HTTPS", PATIENCE, || verified_by(&first));
    assert!(verified_by(&second).is_err());
    assert_eq!(member.livez().code, 400, "plain HTTP is refused");
    let status = || run_launcher(&["status", "--listen", member.listen()]).success();
    run_launcher(&["probe", "readyz", "--listen", member.listen(), "--tls-cert", &cert]).success();

    // Half a rotation leaves the old certificate in service.
    let (new_cert, new_key) = second.issue("a", member.ip());
    fs::copy(new_cert, &cert).unwrap();
    poll_until("a warning", PATIENCE, || {
        ensure(status().contains("it is not the key of"), status())
    });
    verified_by(&first).unwrap();
    fs::copy(new_key, &key).unwrap();
    poll_until("the new certificate", PATIENCE, || verified_by(&second));
    poll_until("no warning", PATIENCE, || ensure(!status().contains("warning"), status()));
}

#[test]
fn an_unusable_certificate_is_one_line_and_125() {
    let mut member = Member::new("a");
    let file = member.write_file("cert", "not PEM");
    let outcome = member.option("tls-cert", &file).option("tls-key", &file).start().wait_exit();
    let line = format!(
        "etcd-launcher: cannot serve HTTPS: cannot use {file}: it holds no certificate in PEM format\n"
    );
    assert_eq!((outcome.code, outcome.stderr), (125, line));
}

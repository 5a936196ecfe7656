//! Certificates that etcd accepts either work or are explained, and no secret gets out.

use std::fs;

use etcd_launcher_tests::*;

use super::{joiner_of, wait_obstacle};

/// An only member whose client port has TLS as `certify` sets it up.
fn founder_with(certify: impl FnOnce(&mut Member)) -> Member {
    let mut founder = Member::new("a");
    let url = founder.client_url().replace("http:", "https:");
    certify(founder.clients_on(&url));
    founder.start().wait_ready();
    founder
}

fn present(member: &mut Member, (cert, key): (String, String)) {
    member.flag("cert-file", cert).flag("key-file", key);
}

#[test]
fn a_self_signed_certificate_works_once_it_is_trusted() {
    let files = Certificates::authority();
    let founder = founder_with(|founder| {
        let options = format!(
            "-addext basicConstraints=critical,CA:TRUE -addext subjectAltName=IP:{}",
            founder.ip()
        );
        present(founder, files.make("own", &options));
    });
    let mut joiner = joiner_of(&founder);
    let trusted = joiner.write_file("ca.crt", &fs::read_to_string(files.ca()).unwrap());
    wait_obstacle(
        joiner.option("etcd-cacert", &trusted).start(),
        "the certificate itself if it is self-signed",
    );

    // The file is read again at the next dial.
    fs::copy(&founder.flags()["cert-file"], trusted).unwrap();
    joiner.wait_ready();
}

#[test]
fn a_certificate_with_only_a_common_name_is_explained() {
    let files = Certificates::authority();
    let founder = founder_with(|founder| {
        let options = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
        present(founder, files.make(&founder.ip().to_string(), options));
    });
    let mut joiner = joiner_of(&founder);
    wait_obstacle(joiner.option("etcd-cacert", files.ca()).start(), "subject alternative names");
}

#[test]
fn auto_tls_is_explained() {
    let founder = founder_with(|founder| _ = founder.flag("auto-tls", true));
    let own_certificate = founder.data_dir().join("fixtures/client/cert.pem");
    let mut joiner = joiner_of(&founder);
    wait_obstacle(joiner.option("etcd-cacert", own_certificate.display()).start(), "auto-TLS");
}

#[test]
fn a_missing_client_certificate_is_explained_and_the_options_supply_one() {
    let files = Certificates::authority();
    let founder = founder_with(|founder| {
        present(founder, files.issue("a", founder.ip()));
        founder.flag("trusted-ca-file", files.ca()).flag("client-cert-auth", true);
    });
    let mut joiner = joiner_of(&founder);
    wait_obstacle(joiner.option("etcd-cacert", files.ca()).start(), "--etcd-cert and --etcd-key");

    let (cert, key) = files.issue("joiner", joiner.ip());
    joiner.option("etcd-cert", cert).option("etcd-key", key).start().wait_ready();
}

#[test]
fn no_password_reaches_a_log_a_route_or_a_recording() {
    let founder = Member::serving();
    founder.enable_auth();
    let mut joiner = joiner_of(&founder);
    let password = joiner.write_file("password", "secret, misspelt");
    joiner.watched().option("log", "trace").option("etcd-user", "root");
    wait_obstacle(joiner.option("etcd-password-file", &password).start(), "authentication failed");
    let mut shown = joiner.status().to_string();

    // As PowerShell saves it.
    let saved: Vec<u8> = "\u{feff}secret\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(password, saved).unwrap();
    shown += &(joiner.wait_ready().status().to_string() + &joiner.wait_answer("/metrics", 200));
    shown += &(joiner.stop().stderr + &fs::read_to_string(joiner.recording()).unwrap());
    for mistake in ["--etcd-user=root:secret", "--join=http://root:secret@localhost:1"] {
        let outcome =
            run_launcher(&["check", "--etcd-user=u", "--etcd-password-file=f", mistake, &etcd()]);
        assert_eq!(outcome.code, 125);
        shown += &outcome.stderr;
    }
    assert!(shown.contains("authentication failed") && !shown.contains("secret"), "{shown}");
}

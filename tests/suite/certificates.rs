//! A certificate that will fail is a warning, and one that has failed makes the member unready.

use std::fs;

use etcd_launcher_tests::*;

const BOTH_USAGES: &str = "serverAuth,clientAuth";

/// A ready member with mutual TLS, whose client port has a certificate of its own, named `server`.
fn serving_with(authority: &Certificates, usages: &str) -> Member {
    let mut member = Member::new("a");
    let (cert, key) = authority.issue_for(usages, "server", member.ip());
    // The peer's certificate would do as a client's.
    member.mutual_tls(authority).flag("cert-file", cert).flag("key-file", key);
    authority.issue_for(usages, "a", member.ip());
    member.start().wait_ready();
    member
}

fn expiry(certificate: &str) -> String {
    format!("certificate_expiry_timestamp_seconds{{certificate=\"{certificate}\"}}")
}

fn is_unready_while_its_certificate_is_unusable(usages: &str) {
    let authority = Certificates::authority();
    let member = serving_with(&authority, usages);

    authority.set_life("server", -9..-1);
    member.expect_unready("client_port", "has expired").expect_check_to_warn("has expired");
    authority.set_life("server", -1..90);
    member.wait_ready();

    fs::copy(&member.flags()["peer-key-file"], &member.flags()["key-file"]).unwrap();
    member.expect_unready("client_port", "is not the key of");
    member.expect_check_to_warn("is not the key of");
    authority.issue_for(usages, "server", member.ip());
    member.wait_ready();
}

#[test]
fn an_expired_or_mismatched_certificate_is_unready() {
    is_unready_while_its_certificate_is_unusable(BOTH_USAGES);
}

#[test]
fn the_same_without_a_certificate_that_a_client_may_use() {
    is_unready_while_its_certificate_is_unusable("serverAuth");
}

#[test]
fn each_certificate_near_its_end_is_a_risk() {
    let authority = Certificates::authority();
    let member = serving_with(&authority, BOTH_USAGES);
    member.expect_no_risk("certificate_expiry");
    for (name, certificates) in
        [("server", &["client"][..]), ("a", &["peer"]), ("ca", &["client_ca", "peer_ca"])]
    {
        let end = authority.set_life(name, -300..20);
        for certificate in certificates {
            member.wait_series(&expiry(certificate), end as f64);
        }
        let warning = format!("{name}.crt expires");
        member.expect_risk("certificate_expiry", &warning).expect_check_to_warn(&warning);
        member.wait_ready();
        authority.set_life(name, -300..40);
    }
    member.expect_no_risk("certificate_expiry");
}

#[test]
fn a_certificate_of_another_authority_is_a_risk() {
    let (authority, stranger) = (Certificates::authority(), Certificates::authority());
    let member = serving_with(&authority, BOTH_USAGES);
    member.expect_no_risk("certificate_untrusted");
    for (side, name) in [("", "server"), ("peer-", "a")] {
        let (cert, key) = stranger.issue(name, member.ip());
        fs::copy(cert, &member.flags()[&format!("{side}cert-file")]).unwrap();
        fs::copy(key, &member.flags()[&format!("{side}key-file")]).unwrap();
        let warning = format!("{name}.crt is not signed by");
        member.expect_risk("certificate_untrusted", &warning).expect_check_to_warn(&warning);
        authority.issue(name, member.ip());
    }
    member.expect_no_risk("certificate_untrusted");
}

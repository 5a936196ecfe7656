//! Makes certificates with the `openssl` command.

use std::net::Ipv4Addr;

use tempfile::TempDir;

use crate::Outcome;
use crate::binaries::{command, tool};

/// A certificate authority and what it has issued, in a temporary directory.
pub struct Certificates(TempDir);

impl Certificates {
    /// Makes a new authority.
    pub fn authority() -> Self {
        let authority = Self(tempfile::tempdir().expect("a temporary directory"));
        authority.make("ca", "-addext basicConstraints=critical,CA:TRUE");
        authority
    }

    /// The path of the authority's own certificate.
    pub fn ca(&self) -> String {
        self.path("ca.crt")
    }

    /// Issues a server and client certificate for `ip`, and returns its path and its key's.
    pub fn issue(&self, name: &str, ip: Ipv4Addr) -> (String, String) {
        self.issue_for("serverAuth,clientAuth", name, ip)
    }

    /// Like [`Self::issue`], with these extended key usages.
    pub fn issue_for(&self, usages: &str, name: &str, ip: Ipv4Addr) -> (String, String) {
        // A peer checks the address that a connection comes from, which on loopback is 127.0.0.1.
        self.make(
            name,
            &format!(
                "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE \
                 -addext subjectAltName=IP:{ip},IP:127.0.0.1,DNS:localhost \
                 -addext keyUsage=digitalSignature -addext extendedKeyUsage={usages}"
            ),
        )
    }

    /// Makes a certificate with these options of `openssl req -x509`, and `name` as its common name.
    /// Returns its path and its key's.
    pub fn make(&self, name: &str, options: &str) -> (String, String) {
        let args = format!(
            "req -config /dev/null -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
             -subj /CN={name} -keyout {name}.key -out {name}.crt {options}"
        );
        let mut openssl = command(tool("openssl"));
        Outcome::of(openssl.args(args.split_whitespace()).current_dir(self.0.path())).success();
        (self.path(&format!("{name}.crt")), self.path(&format!("{name}.key")))
    }

    fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }
}

//! Dials with TLS, and explains what goes wrong.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use tokio_rustls::TlsConnector;

use super::verify::Verifier;
use super::{Identity, provider, read_certificates, unusable};
use crate::http::Stream;
use crate::settings::TlsFiles;

const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

/// What to do about each failure, by a word in the TLS library's message.
const CURES: [(&[&str], &str); 7] = [
    (
        &["not valid for name", "NotValidForName"],
        "a common name alone is not enough: add this host to the server certificate's subject \
         alternative names, or use a URL whose host it has",
    ),
    (
        &["UnsupportedCertVersion"],
        "the server's certificate is X.509 v1: reissue it with subject alternative names",
    ),
    (
        &["UnknownIssuer", "CaUsedAsEndEntity", "BadSignature"],
        "the server's certificate is not trusted: put its CA in the CA file (--etcd-cacert), or the \
         certificate itself if it is self-signed; one that is marked as a CA must be there itself",
    ),
    (
        &["HandshakeFailure", "UnsupportedSignatureAlgorithm"],
        "the server may use auto-TLS, whose self-signed P-521 certificates cannot be verified: give \
         the members RSA, P-256 or P-384 certificates from a CA",
    ),
    (
        &["CertificateRequired", "BadCertificate", "UnknownCA"],
        "the server refused our certificate: give --etcd-cert and --etcd-key one from the CA that \
         it trusts, with the client-authentication usage",
    ),
    (&["expired", "not valid yet"], "renew the certificate, or check the clock"),
    (&["InvalidContentType"], "the server does not speak TLS: use http:// in its URL"),
];

/// Adds the cure to the text of an error that TLS caused.
pub fn with_cure(error: String) -> String {
    let applies = |(signs, _): &&(&[&str], &str)| signs.iter().any(|sign| error.contains(sign));
    match CURES.iter().find(applies) {
        Some((_, cure)) if !error.contains(cure) => format!("{error}; {cure}"),
        _ => error,
    }
}

/// Whom a client trusts, and who it is.
#[derive(Clone, Debug, Default)]
pub struct ClientTls {
    /// The system's CAs if none.
    pub ca: Option<PathBuf>,
    pub identity: Option<Identity>,
    unverified: bool,
}

impl From<&TlsFiles> for ClientTls {
    /// The files that etcd itself dials with.
    fn from(files: &TlsFiles) -> Self {
        let for_clients = Identity::of(&files.client_cert_file, &files.client_key_file);
        let identity = for_clients.or_else(|| Identity::of(&files.cert_file, &files.key_file));
        Self::new(files.trusted_ca_file.clone(), identity)
    }
}

impl ClientTls {
    pub fn new(ca: Option<PathBuf>, identity: Option<Identity>) -> Self {
        Self { ca, identity, unverified: false }
    }

    /// Only for asking the launcher's own port, as kubelet does: nothing secret is sent or received.
    pub fn unverified() -> Self {
        Self { unverified: true, ..Self::default() }
    }

    pub async fn handshake(
        &self,
        stream: Box<dyn Stream>,
        host: &str,
        protocol: &str,
    ) -> io::Result<Box<dyn Stream>> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let files = self.clone();
        let mut config = tokio::task::spawn_blocking(move || files.load()).await??;
        config.alpn_protocols = vec![protocol.into()];
        match TlsConnector::from(Arc::new(config)).connect(name, stream).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) => Err(io::Error::other(with_cure(format!("TLS failed: {error}")))),
        }
    }

    fn verifier(&self) -> io::Result<Verifier> {
        if self.unverified {
            return Ok(Verifier::trusting_anyone());
        }
        let system = || SYSTEM_BUNDLES.iter().map(Path::new).find(|path| path.exists());
        let ca = self.ca.as_deref().or_else(system);
        let ca = ca.ok_or_else(|| io::Error::other("there is no CA to verify the server by"))?;
        let verifier = Verifier::trusting(read_certificates(ca)?);
        verifier.ok_or_else(|| unusable(ca, "none of its certificates can be read"))
    }

    fn load(&self) -> io::Result<ClientConfig> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(self.verifier()?));
        Ok(match &self.identity {
            Some(identity) => builder
                .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.load()?))),
            None => builder.with_no_client_auth(),
        })
    }
}

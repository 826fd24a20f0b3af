//! Which certificates are trusted.

use std::sync::{Arc, LazyLock, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_rustls::TlsConnector;

/// The system's roots, or Mozilla's on a machine that has none.
static DEFAULT_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    }
    roots
});

pub struct Trust {
    /// As in Node, these replace every other root.
    ca: Option<Vec<CertificateDer<'static>>>,
    extra_ca_file: Option<String>,
    /// Reading the system's roots takes milliseconds, so it waits for the first https URL.
    connector: OnceLock<Result<TlsConnector, Error>>,
}

impl Trust {
    pub fn new(ca: Option<&str>, extra_ca_file: Option<String>) -> Result<Self, String> {
        let parse = |pem: &str| {
            let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>().ok()?;
            let (usable, _) = RootCertStore::empty().add_parsable_certificates(certificates.clone());
            (usable > 0).then_some(certificates)
        };
        let ca =
            ca.map(|pem| parse(pem).ok_or("Expected `ca` to be the text of PEM certificates, and found none in it"));
        Ok(Self { ca: ca.transpose()?, extra_ca_file, connector: OnceLock::new() })
    }

    pub fn connector(&self) -> Result<TlsConnector, Error> {
        self.connector.get_or_init(|| self.build()).clone()
    }

    fn build(&self) -> Result<TlsConnector, Error> {
        let (mut roots, named) = match &self.ca {
            Some(ca) => (RootCertStore::empty(), ca.clone()),
            None => {
                // Node itself warns at start-up if this file cannot be read, and goes on without it.
                let extra = self.extra_ca_file.iter().flat_map(CertificateDer::pem_file_iter);
                (DEFAULT_ROOTS.clone(), extra.flat_map(|file| file.map_while(Result::ok)).collect())
            }
        };
        roots.add_parsable_certificates(named.clone());
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc triples the build time")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()
            .map_err(|error| Error::General(error.to_string()))?;
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { chains, named }))
            .with_no_client_auth();
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}

/// webpki's verifier, which also accepts a self-signed certificate that the user named.
/// `openssl req -x509` marks those as authorities, and webpki lets no authority be a server.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    named: Vec<CertificateDer<'static>>,
}

fn is_authority_as_server(error: &Error) -> bool {
    matches!(error, Error::InvalidCertificate(CertificateError::Other(other))
        if matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // webpki checks the dates before it raises this error, and the name after.
            Err(error) if is_authority_as_server(&error) => {
                if !self.named.contains(certificate) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

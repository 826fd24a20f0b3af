//! Checks a server's certificate.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, SignatureScheme};

use super::pins::{Fingerprint, Pin};

/// webpki's verifier, which also accepts a self-signed certificate that the user named.
/// `openssl req -x509` marks those as authorities, and webpki lets no authority be a server.
#[derive(Clone, Debug)]
pub struct Verifier {
    pub chains: Arc<WebPkiServerVerifier>,
    pub named: Vec<CertificateDer<'static>>,
    /// For a host that has any, they alone decide.
    pub pins: Vec<Pin>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

/// Why a certificate was refused, and its fingerprint.
#[derive(Debug)]
pub struct Distrust(String);

impl std::fmt::Display for Distrust {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Distrust {}

fn is_authority_as_server(error: &Error) -> bool {
    matches!(error, Error::InvalidCertificate(CertificateError::Other(other))
        if matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)))
}

impl Verifier {
    fn verify_chain(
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

    /// Many devices have a version 1 certificate, whose key webpki reads only as that of a root.
    fn key_if_pinned(&self, certificate: &CertificateDer<'_>) -> Option<SubjectPublicKeyInfoDer<'static>> {
        self.pins.iter().find(|pin| pin.fingerprint == Fingerprint::of(certificate))?;
        Some(webpki::spki_for_anchor(&webpki::anchor_from_trusted_cert(certificate).ok()?))
    }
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
        let (host, fingerprint) = (name.to_str(), Fingerprint::of(certificate));
        let mut pins = self.pins.iter().filter(|pin| pin.is_for(&host)).peekable();
        let verdict = match pins.peek() {
            None => self.verify_chain(certificate, intermediates, name, ocsp, now).map_err(|error| error.to_string()),
            Some(_) => (pins.any(|pin| pin.fingerprint == fingerprint).then(ServerCertVerified::assertion))
                .ok_or_else(|| format!("the certificate of {host} is not the one that was pinned")),
        };
        verdict.map_err(|problem| {
            let distrust = Distrust(format!("{problem}. Its fingerprint is {fingerprint}"));
            CertificateError::Other(OtherError(Arc::new(distrust))).into()
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(key) = self.key_if_pinned(certificate) else {
            return self.chains.verify_tls12_signature(message, certificate, signature);
        };
        let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        // In TLS 1.2, a scheme does not name the curve.
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signature.scheme);
        let mut algorithms = schemes.flat_map(|(_, algorithms)| *algorithms);
        let is_valid = algorithms.any(|it| key.verify_signature(*it, message, signature.signature()).is_ok());
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.key_if_pinned(certificate) {
            Some(key) => verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms),
            None => self.chains.verify_tls13_signature(message, certificate, signature),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{PrivateKeyDer, PrivatePkcs8KeyDer};
    use rustls::sign::{CertifiedKey, SingleCertAndKey};

    use super::*;
    use crate::net::Dialer;

    /// Anyone can copy a certificate. Servers made with Node or OpenSSL refuse to show one without its key.
    #[tokio::test]
    async fn a_pinned_certificate_is_trusted_only_with_its_key() {
        let certificate =
            CertificateDer::from_pem_slice(include_bytes!("../../__test__/fixtures/localhost.pem")).unwrap();
        let own = PrivateKeyDer::from_pem_slice(include_bytes!("../../__test__/fixtures/key.pem")).unwrap();
        let other = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap().to_pkcs8v1().unwrap();
        let other = PrivateKeyDer::from(PrivatePkcs8KeyDer::from(other.as_ref()));
        let pins = [Fingerprint::of(&certificate).to_string()];
        let settings = serde_json::json!({ "connectTimeout": 60_000, "tls": { "pins": pins } });
        let dialer = Dialer::new(serde_json::from_value(settings).unwrap()).unwrap();
        for version in rustls::ALL_VERSIONS {
            for (key, is_trusted) in [(&own, true), (&other, false)] {
                let key = rustls::crypto::aws_lc_rs::sign::any_supported_type(key).unwrap();
                let identity = SingleCertAndKey::from(CertifiedKey::new(vec![certificate.clone()], key));
                let server =
                    rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
                let server = server.with_protocol_versions(&[version]).unwrap().with_no_client_auth();
                let server = tokio_rustls::TlsAcceptor::from(Arc::new(server.with_cert_resolver(Arc::new(identity))));
                let (near, far) = tokio::io::duplex(1 << 16);
                let client = dialer.secure(Box::new(near), "device", dialer.tls_config().unwrap().into());
                assert_eq!(tokio::join!(client, server.accept(far)).0.is_ok(), is_trusted, "{version:?}");
            }
        }
    }
}

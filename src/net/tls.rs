//! Which certificates are trusted, and which one is shown to a server that asks.

use std::error::Error;
use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

use rustls::client::WebPkiServerVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};
use rustls_native_certs::load_certs_from_paths;
use serde::Deserialize;

use super::pins::Pin;
use super::verifier::{Distrust, Verifier};
use crate::model::{Code, Failure, Result};

static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| rustls::crypto::aws_lc_rs::default_provider().into());

/// The system's roots, or Mozilla's on a machine that has none.
static DEFAULT_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    }
    roots
});

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    ca: Option<String>,
    cert: Option<String>,
    key: Option<String>,
    pins: Vec<String>,
    /// NODE_EXTRA_CA_CERTS
    extra_ca_file: Option<String>,
    /// SSL_CERT_FILE
    roots_file: Option<String>,
    /// SSL_CERT_DIR
    roots_folders: Option<String>,
}

pub struct Tls {
    settings: Settings,
    /// As in Node, these replace every other root.
    ca: Option<Vec<CertificateDer<'static>>>,
    identity: Option<Arc<CertifiedKey>>,
    pins: Vec<Pin>,
    /// Reading the system's roots takes milliseconds, so it waits for the first URL that needs them.
    verifier: OnceLock<Verifier>,
}

impl Tls {
    pub fn new(settings: Settings) -> std::result::Result<Self, String> {
        let parse_ca = |pem: &str| {
            let is_usable = |all: &Vec<_>| RootCertStore::empty().add_parsable_certificates(all.clone()).0 > 0;
            certificates_in(pem).filter(is_usable).ok_or("`ca` holds no PEM certificate")
        };
        let ca = settings.ca.as_deref().map(parse_ca).transpose()?;
        let identity = match (&settings.cert, &settings.key) {
            (None, None) => None,
            (None, Some(_)) => return Err("`key` needs a certificate to go with it".into()),
            (Some(cert), key) => Some(parse_identity(cert, key.as_deref())?.into()),
        };
        let pins = settings.pins.iter().map(|text| Pin::parse(text)).collect::<std::result::Result<_, _>>()?;
        Ok(Self { settings, ca, identity, pins, verifier: OnceLock::new() })
    }

    /// Shows the user's certificate to a server that asks for one.
    pub fn config(&self) -> Result<ClientConfig> {
        let mut config = self.config_with(self.pins.clone())?;
        if let Some(identity) = &self.identity {
            config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity.clone()));
        }
        Ok(config)
    }

    /// Neither the user's certificate nor the pins are meant for a proxy.
    pub fn proxy_config(&self) -> Result<ClientConfig> {
        self.config_with(Vec::new())
    }

    fn config_with(&self, pins: Vec<Pin>) -> Result<ClientConfig> {
        let verifier = match self.verifier.get() {
            Some(verifier) => verifier,
            None => {
                let verifier = self.load_verifier()?;
                self.verifier.get_or_init(|| verifier)
            }
        };
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| refused(&error))?.dangerous();
        Ok(builder
            .with_custom_certificate_verifier(Arc::new(Verifier { pins, ..verifier.clone() }))
            .with_no_client_auth())
    }

    fn load_verifier(&self) -> Result<Verifier> {
        let (mut roots, named) = match &self.ca {
            Some(ca) => (RootCertStore::empty(), ca.clone()),
            None => {
                // Node itself warns at start-up if this file cannot be read, and goes on without it.
                let extra = self.settings.extra_ca_file.iter().flat_map(CertificateDer::pem_file_iter);
                (self.system_roots()?, extra.flat_map(|file| file.map_while(std::result::Result::ok)).collect())
            }
        };
        roots.add_parsable_certificates(named.clone());
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), PROVIDER.clone()).build();
        let (chains, algorithms) =
            (chains.map_err(|error| refused(&error))?, PROVIDER.signature_verification_algorithms);
        Ok(Verifier { chains, named, pins: Vec::new(), algorithms })
    }

    /// Who names roots means to trust no others, so a mistake there is never made up for.
    fn system_roots(&self) -> Result<RootCertStore> {
        let Settings { roots_file, roots_folders, .. } = &self.settings;
        if roots_file.is_none() && roots_folders.is_none() {
            return Ok(DEFAULT_ROOTS.clone());
        }
        let unusable = |variable: &str, path: &str| {
            Failure::new(Code::Tls, format!("{variable} is {path:?}, where no certificate can be read"))
        };
        let mut roots = RootCertStore::empty();
        if let Some(file) = roots_file
            && roots.add_parsable_certificates(load_certs_from_paths(Some(Path::new(file)), None).certs).0 == 0
        {
            return Err(unusable("SSL_CERT_FILE", file));
        }
        if let Some(list) = roots_folders {
            let folders: Vec<_> = std::env::split_paths(list).filter(|folder| folder.is_dir()).collect();
            for folder in &folders {
                roots.add_parsable_certificates(load_certs_from_paths(None, Some(folder)).certs);
            }
            if folders.is_empty() || roots.is_empty() {
                return Err(unusable("SSL_CERT_DIR", list));
            }
        }
        Ok(roots)
    }
}

fn certificates_in(pem: &str) -> Option<Vec<CertificateDer<'static>>> {
    let all: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<std::result::Result<_, _>>().ok()?;
    (!all.is_empty()).then_some(all)
}

/// As in curl, the key may be in the certificate's own text.
fn parse_identity(cert: &str, key: Option<&str>) -> std::result::Result<CertifiedKey, String> {
    let chain = certificates_in(cert).ok_or("`cert` holds no PEM certificate")?;
    let (option, pem) = key.map_or(("cert", cert), |key| ("key", key));
    if pem.contains("ENCRYPTED PRIVATE KEY") || pem.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(format!("`{option}` holds an encrypted key; decrypt it first, as `openssl pkey` does"));
    }
    let key =
        PrivateKeyDer::from_pem_slice(pem.as_bytes()).map_err(|_| format!("`{option}` holds no PEM private key"))?;
    let key = PROVIDER.key_provider.load_private_key(key);
    let identity = CertifiedKey::new(chain, key.map_err(|error| format!("`{option}` cannot be used: {error}"))?);
    match identity.keys_match() {
        Err(rustls::Error::InconsistentKeys(rustls::InconsistentKeys::KeyMismatch)) => {
            Err(format!("`{option}` holds a key that is not the certificate's"))
        }
        // Any other error is webpki's dislike of a version 1 certificate, which is for the server to judge.
        _ => Ok(identity),
    }
}

pub(super) fn refused(error: &(dyn Error + 'static)) -> Failure {
    match rustls_error(error) {
        Some(rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType)) => {
            Failure::new(Code::Tls, "TLS failed: the server does not speak TLS on this port")
        }
        Some(rustls::Error::InvalidCertificate(rustls::CertificateError::Other(other))) if other.0.is::<Distrust>() => {
            Failure::caused_by(Code::Tls, "TLS failed", &*other.0)
        }
        _ => Failure::caused_by(Code::Tls, "TLS failed", error),
    }
}

pub(super) fn rustls_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    std::iter::successors(Some(error), |&error| error.source())
        .find_map(|error| error.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref())
}

/// The failure, if `error` is a server's refusal of our certificate or of the lack of one.
/// In TLS 1.3 that comes after the handshake, with the first read.
pub fn tls_failure(error: &(dyn Error + 'static)) -> Option<Failure> {
    use rustls::AlertDescription::*;
    let error = rustls_error(error)?;
    let rustls::Error::AlertReceived(alert) = error else { return None };
    match alert {
        CertificateRequired => Some(Failure::new(Code::Tls, "TLS failed: the server wants a client certificate")),
        AccessDenied
        | BadCertificate
        | CertificateExpired
        | CertificateRevoked
        | CertificateUnknown
        | DecryptError
        | UnknownCA
        | UnsupportedCertificate => {
            Some(Failure::caused_by(Code::Tls, "TLS failed: the server refused the client certificate", error))
        }
        _ => None,
    }
}

//! Finds the user's keys, in files and in the agent.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::keys::agent::AgentIdentity;
use russh::keys::{Certificate, Error, PrivateKey, PublicKey, decode_secret_key};

use super::home::{self, Home};
use super::known_hosts::public_key_in;

const USUAL_FILES: [&str; 3] = ["id_ed25519", "id_ecdsa", "id_rsa"];

#[derive(Clone)]
pub enum Identity {
    Key(Arc<PrivateKey>),
    Certified(Arc<PrivateKey>, Arc<Certificate>),
    InAgent(Arc<AgentIdentity>),
}

pub struct KeyFile {
    /// Even without the passphrase, this tells which of the agent's keys is meant.
    public: Option<PublicKey>,
    /// An error says why it cannot be used.
    private: Result<Arc<PrivateKey>, String>,
    certificate: Option<Certificate>,
}

/// An error is the end of a sentence about the key.
pub fn decode(text: &str, passphrase: Option<&str>) -> Result<Arc<PrivateKey>, &'static str> {
    let text = text.trim();
    let error = match decode_secret_key(text, None) {
        Ok(key) => return Ok(Arc::new(key)),
        Err(error) => error,
    };
    let is_encrypted = matches!(error, Error::KeyIsEncrypted) || text.contains("ENCRYPTED") || text.contains(": aes");
    match passphrase {
        _ if !is_encrypted && public_key_in(text).is_some() => Err("is a public key, not a private one"),
        _ if !is_encrypted => Err("holds no private key in OpenSSH, PEM or PuTTY format"),
        _ if is_unreadable_pem(text) => Err("is encrypted in an old format. Convert it with ssh-keygen -p -f FILE"),
        None => Err("is encrypted, and no passphrase was given"),
        Some(_) => decode_secret_key(text, passphrase).map(Arc::new).or(Err("cannot be decrypted with the passphrase")),
    }
}

/// Of the encryption that PEM had before PKCS #8, `russh` reads only what `ssh-keygen` wrote for RSA.
fn is_unreadable_pem(text: &str) -> bool {
    text.contains("DEK-Info:") && !(text.contains("BEGIN RSA") && text.contains("DEK-Info: AES-128-CBC"))
}

/// Those that are there, of the `named` files, or else of the usual ones.
pub fn read_files(home: &Home, named: &[PathBuf], passphrase: Option<&str>) -> Vec<KeyFile> {
    let usual = USUAL_FILES.map(|name| home.ssh_file(name));
    let paths = if named.is_empty() { &usual } else { named };
    paths.iter().filter_map(|path| read_file(path, passphrase)).collect()
}

fn read_file(path: &Path, passphrase: Option<&str>) -> Option<KeyFile> {
    let text = match home::read_text(path) {
        Ok(text) => text,
        Err(failure) => return Some(KeyFile { public: None, private: Err(failure.message), certificate: None }),
    };
    let private = text.as_deref().map_or(Err("is not there"), |text| decode(text, passphrase));
    let public = private.as_ref().ok().map(|key| key.public_key().clone()).or_else(|| {
        let inside = |text: &str| Some(PrivateKey::from_openssh(text).ok()?.public_key().clone());
        let beside = || public_key_in(&read_beside(path, ".pub")?);
        text.as_deref().and_then(|text| public_key_in(text).or_else(|| inside(text))).or_else(beside)
    });
    let private = private.map_err(|reason| format!("{} {reason}", home::show(path)));
    let certificate = read_beside(path, "-cert.pub").and_then(|text| Certificate::from_openssh(text.trim()).ok());
    (text.is_some() || public.is_some()).then_some(KeyFile { public, private, certificate })
}

fn read_beside(path: &Path, suffix: &str) -> Option<String> {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    home::read_text(path.as_ref()).ok()?
}

/// The keys to offer, each once, and why any file is not among them.
///
/// The files' keys come first, because a server allows few tries and an agent may hold many keys. A key that we can
/// read signs at once, which saves the round trip in which the server is asked whether it would take the agent's.
pub fn choose(files: Vec<KeyFile>, mut in_agent: Vec<AgentIdentity>, only_files: bool) -> (Vec<Identity>, Vec<String>) {
    let (mut chosen, mut problems, mut seen) = (Vec::new(), Vec::new(), Vec::new());
    for KeyFile { public, private, certificate } in files {
        let public = public.map(|key| key.key_data().clone());
        if public.is_some() && seen.contains(&public) {
            continue;
        }
        let is_same = |it: &mut AgentIdentity| Some(it.public_key().key_data()) == public.as_ref();
        let mut copies: Vec<_> = in_agent.extract_if(.., is_same).collect();
        match private {
            Ok(key) => {
                let certificate = certificate.filter(|it| Some(it.public_key()) == public.as_ref());
                chosen.push(Identity::Key(key.clone()));
                chosen.extend(certificate.map(|it| Identity::Certified(key, Arc::new(it))));
                copies.retain(|it| matches!(it, AgentIdentity::Certificate { .. }));
            }
            Err(problem) if copies.is_empty() => problems.push(problem),
            Err(_) => {}
        }
        chosen.extend(copies.into_iter().map(|it| Identity::InAgent(Arc::new(it))));
        seen.push(public);
    }
    chosen.extend(in_agent.into_iter().filter(|_| !only_files).map(|it| Identity::InAgent(Arc::new(it))));
    (chosen, problems)
}

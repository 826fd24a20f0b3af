//! Which hosts get the secrets in the options. Unless `secretsFor` names them, each is for one host: the first.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use url::Url;
use wildmatch::WildMatch;

use crate::model::{Code, Failure, Remedy, Result, Withheld};
use crate::net::{Dialer, Login};

/// Sources that were given the same login share one secret.
#[derive(Clone, Eq, Hash, PartialEq)]
pub enum Secret {
    Login(Login),
    Headers,
}

/// Those of one source.
pub struct Secrets<'a> {
    pub given: Vec<Secret>,
    /// It says who gets them.
    pub dialer: Option<&'a Dialer>,
}

impl<'a> Secrets<'a> {
    /// For a protocol in which a user alone is no secret.
    pub fn of_password(dialer: &'a Dialer) -> Self {
        let given = dialer.given_login.password.iter().map(|_| Secret::Login(dialer.given_login.clone()));
        Self { given: given.collect(), dialer: Some(dialer) }
    }
}

#[derive(Default)]
struct Recipients {
    first: Option<String>,
    encrypted: HashSet<String>,
}

#[derive(Default)]
pub struct SecretGuard(Mutex<HashMap<Secret, Recipients>>);

impl Secret {
    fn is_used_for(&self, url: &Url, dialer: &Dialer) -> bool {
        match self {
            Self::Login(_) if dialer.password_needs_user && url.username().is_empty() => false,
            Self::Login(given) => Login::of_url(url).is_none_or(|own| own.clone().or(given) != own),
            Self::Headers => true,
        }
    }
}

impl SecretGuard {
    /// For each listed URL, in list order. Asking again about one changes nothing.
    pub fn judge(&self, Secrets { given, dialer }: Secrets<'_>, url: &Url) -> Result<Option<Withheld>> {
        let Some(dialer) = dialer.filter(|_| !given.is_empty()) else { return Ok(None) };
        let hosts = dialer.secrets_for.as_deref();
        let host = url.host_str().unwrap_or_default().to_lowercase();
        let (usual_port, is_encrypted) = match url.scheme() {
            "http" => (80, false),
            "ftp" => (21, false),
            "ftpes" => (21, true),
            "ftps" => (990, true),
            "sftp" => (22, true),
            _ => (443, true),
        };
        let with_port = format!("{host}:{}", url.port().unwrap_or(usual_port));
        let names = [&*host, host.trim_matches(['[', ']']), &with_port];
        let is_named = |pattern: &WildMatch| names.iter().any(|name| pattern.matches(name));
        let (mut all, mut withheld) = (self.0.lock(), None);
        for secret in given {
            let is_used = secret.is_used_for(url, dialer);
            let Recipients { first, encrypted } = all.entry(secret).or_default();
            if hosts.is_some_and(|hosts| !hosts.iter().any(is_named)) {
                withheld = withheld.or(is_used.then_some(Withheld::OtherHost));
                continue;
            }
            if is_used && hosts.is_none() && *first.get_or_insert_with(|| host.clone()) != host {
                return Err(second_host(first.as_deref().unwrap_or_default(), &host));
            }
            if is_encrypted {
                encrypted.insert(host.clone());
            } else if is_used && encrypted.contains(&host) {
                withheld = withheld.or(Some(Withheld::InClear));
            }
        }
        Ok(withheld)
    }
}

fn second_host(first: &str, second: &str) -> Failure {
    let message =
        format!("The login or headers that were given are for one host, but both {first} and {second} are listed");
    Failure::new(Code::SecondHost, message).with_remedy(Remedy::SecretsFor)
}

//! What the settings that apply to one host come to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::config_syntax as syntax;
use super::home::Home;
use crate::model::{Code, Failure, Result};

const SYSTEM_KNOWN_HOSTS: &[&str] = if cfg!(unix) { &["/etc/ssh/ssh_known_hosts"] } else { &[] };

#[derive(Debug)]
pub struct HostConfig {
    pub host: String,
    pub port: u16,
    pub user: Option<String>,
    pub host_key_alias: Option<String>,
    pub known_hosts_files: Vec<PathBuf>,
    pub revoked_keys_files: Vec<PathBuf>,
    pub identity_files: Vec<PathBuf>,
    pub identities_only: bool,
    pub agent_socket: Option<PathBuf>,
}

pub struct Value {
    /// Never empty.
    pub words: Vec<String>,
    pub place: String,
}

/// What is known before the file is read.
pub struct Query<'a> {
    pub home: &'a Home,
    pub host: &'a str,
    pub port: Option<u16>,
    pub user: Option<&'a str>,
    pub agent_socket: Option<&'a Path>,
}

/// The settings so far, by keyword in lower case.
pub struct Found<'a> {
    pub query: Query<'a>,
    pub values: HashMap<&'static str, Value>,
    pub identity_files: Vec<String>,
}

pub fn invalid(place: &str, problem: &str) -> Failure {
    Failure::new(Code::SshConfig, format!("Cannot follow {place}: {problem}"))
}

impl Found<'_> {
    fn word(&self, keyword: &str) -> Option<&str> {
        Some(&self.values.get(keyword)?.words[0])
    }

    fn is_on(&self, keyword: &str) -> bool {
        self.word(keyword).is_some_and(|word| ["yes", "true", "always"].contains(&word.to_lowercase().as_str()))
    }

    pub fn canonicalizes(&self) -> bool {
        self.is_on("canonicalizehostname")
    }

    pub fn user(&self) -> Option<&str> {
        self.query.user.or(self.word("user"))
    }

    pub fn host(&self) -> Result<String> {
        let Some(Value { words, place }) = self.values.get("hostname") else { return Ok(self.query.host.to_owned()) };
        let host = syntax::expand(&words[0], |token| (token == 'h').then(|| self.query.host.to_owned()));
        let host = host.filter(|host| !host.is_empty() && !host.contains(char::is_control));
        host.ok_or_else(|| invalid(place, "that is no host name"))
    }

    fn port(&self) -> Result<u16> {
        let Some(Value { words, place }) = self.values.get("port") else { return Ok(self.query.port.unwrap_or(22)) };
        words[0].parse().ok().filter(|&port| port > 0).ok_or_else(|| invalid(place, "that is no port number"))
    }

    pub fn expand(&self, text: &str, place: &str) -> Result<String> {
        let Query { home, host, .. } = self.query;
        let token = |token| match token {
            'd' => Some(home.folder.to_string_lossy().into_owned()),
            'h' => self.host().ok(),
            'k' => Some(self.word("hostkeyalias").unwrap_or(host).to_owned()),
            'n' => Some(host.to_owned()),
            'p' => Some(self.port().ok()?.to_string()),
            'r' => Some(self.user().unwrap_or(&home.user).to_owned()),
            'u' => Some(home.user.clone()),
            _ => None,
        };
        syntax::expand(text, token).ok_or_else(|| invalid(place, "a % token or a variable is not known"))
    }

    fn path(&self, text: &str, place: &str) -> Result<PathBuf> {
        Ok(self.query.home.expand_tilde(&self.expand(text, place)?))
    }

    fn paths(&self, keyword: &str, usual: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let Some(Value { words, place }) = self.values.get(keyword) else { return Ok(usual) };
        words.iter().filter(|word| *word != "none").map(|word| self.path(word, place)).collect()
    }

    pub fn finish(self) -> Result<HostConfig> {
        let (host, home) = (self.host()?, self.query.home);
        if let Some(Value { place, .. }) = self.values.get("proxy").filter(|it| it.words[0] != "none") {
            let message = format!("Cannot follow {place}: ProxyJump and ProxyCommand are not supported");
            return Err(Failure::new(Code::Proxy, message));
        }
        // The full name might have a section with a proxy.
        if let Some(Value { place, .. }) = self.values.get("canonicaldomains")
            && self.canonicalizes()
            && !host.contains(['.', ':'])
        {
            return Err(invalid(place, "CanonicalDomains is not supported, so give the host's full name"));
        }
        let usual = ["known_hosts", "known_hosts2"].map(|name| home.ssh_file(name));
        let mut known_hosts_files = self.paths("userknownhostsfile", usual.into())?;
        known_hosts_files
            .extend(self.paths("globalknownhostsfile", SYSTEM_KNOWN_HOSTS.iter().map(PathBuf::from).collect())?);
        let agent_socket = match self.word("identityagent") {
            None | Some("SSH_AUTH_SOCK" | "$SSH_AUTH_SOCK") => self.query.agent_socket.map(Path::to_owned),
            Some("none") => None,
            Some(socket) => match socket.strip_prefix('$').filter(|name| !name.starts_with('{')) {
                Some(name) => std::env::var_os(name).map(PathBuf::from),
                None => self.path(socket, "").ok(),
            },
        };
        Ok(HostConfig {
            port: self.port()?,
            user: self.user().map(str::to_owned),
            host_key_alias: self.word("hostkeyalias").map(str::to_owned),
            known_hosts_files,
            revoked_keys_files: self.paths("revokedhostkeys", Vec::new())?,
            identity_files: self.identity_files.iter().filter_map(|file| self.path(file, "").ok()).collect(),
            identities_only: self.is_on("identitiesonly"),
            agent_socket,
            host,
        })
    }
}

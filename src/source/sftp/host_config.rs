//! What the settings that apply to one host come to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::algorithms::{Algorithms, Choice, Purpose};
use super::config_syntax as syntax;
use super::home::{self, Home};
use super::hop::{self, Hop};
use crate::model::{Code, Failure, Result};

const SYSTEM_KNOWN_HOSTS: &[&str] = if cfg!(unix) { &["/etc/ssh/ssh_known_hosts"] } else { &[] };

#[derive(Clone, Debug, PartialEq)]
pub enum Proxy {
    /// Nearest first.
    Jump(Vec<Hop>),
    /// A line for a shell.
    Command(String),
}

/// What becomes of the key of a host that has none on record.
#[derive(Clone, Debug, PartialEq)]
pub enum NewKeys {
    Refuse,
    Ask,
    Accept,
}

#[derive(Clone, Debug)]
pub struct HostConfig {
    pub host: String,
    pub port: u16,
    pub user: Option<String>,
    pub host_key_alias: Option<String>,
    pub known_hosts_files: Vec<PathBuf>,
    /// The one that new keys are added to.
    pub own_known_hosts: Option<PathBuf>,
    pub hashes_known_hosts: bool,
    pub new_keys: NewKeys,
    pub revoked_keys_files: Vec<PathBuf>,
    pub identity_files: Vec<PathBuf>,
    pub identities_only: bool,
    pub agent_socket: Option<PathBuf>,
    pub asks_for_password: bool,
    pub algorithms: Arc<Algorithms>,
    /// And where that is set.
    pub proxy: Option<(Proxy, String)>,
}

pub struct Value {
    /// Never empty. For a proxy they are its keyword, the rest of its line, and its file.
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
    pub jump: Option<&'a [Hop]>,
    pub algorithms: &'a [(Purpose, String)],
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
        let host = syntax::expand(&words[0], true, |token| (token == 'h').then(|| self.query.host.to_owned()));
        let host = host.filter(|host| !host.is_empty() && !host.contains(char::is_control));
        host.ok_or_else(|| invalid(place, "that is no host name"))
    }

    fn port(&self) -> Result<u16> {
        let Some(Value { words, place }) = self.values.get("port") else { return Ok(self.query.port.unwrap_or(22)) };
        words[0].parse().ok().filter(|&port| port > 0).ok_or_else(|| invalid(place, "that is no port number"))
    }

    fn token(&self, token: char) -> Option<String> {
        let Query { home, host, .. } = self.query;
        match token {
            'd' => Some(home.folder.to_string_lossy().into_owned()),
            'h' => self.host().ok(),
            'k' => Some(self.word("hostkeyalias").unwrap_or(host).to_owned()),
            'n' => Some(host.to_owned()),
            'p' => Some(self.port().ok()?.to_string()),
            'r' => Some(self.user().unwrap_or(&home.user).to_owned()),
            'u' => Some(home.user.clone()),
            _ => None,
        }
    }

    pub fn expand_for_path(&self, text: &str, place: &str) -> Result<String> {
        self.expand(text, true, place)
    }

    fn expand_for_proxy(&self, text: &str, place: &str) -> Result<String> {
        self.expand(text, false, place)
    }

    /// A URL may come from anyone, and must choose neither a folder nor what a shell does. Quoting its parts would not
    /// do: the token may stand in quotes, or reach another shell.
    fn expand(&self, text: &str, has_variables: bool, place: &str) -> Result<String> {
        let Query { host, user, .. } = self.query;
        let mut problem = format!("a % token {}is not known", if has_variables { "or a variable " } else { "" });
        let expanded = syntax::expand(text, has_variables, |token| {
            let value = self.token(token)?;
            let part = match token {
                'h' | 'k' | 'n' if value.contains(host) && !syntax::is_plain_host(host) => "host",
                'r' if user.is_some_and(|user| !syntax::is_plain_word(user)) => "user",
                _ => return Some(value),
            };
            problem =
                format!("%{token} takes only a {part} of letters, digits and _.-+@ that starts with none of .-+@");
            None
        });
        expanded.ok_or_else(|| invalid(place, &problem))
    }

    fn proxy(&self) -> Result<Option<(Proxy, String)>> {
        if let Some(hops) = self.query.jump {
            return Ok(Some((Proxy::Jump(hops.to_vec()), "the list of jump hosts".into())));
        }
        let Some(Value { words, place }) = self.values.get("proxy") else { return Ok(None) };
        let proxy = match &words[..] {
            [keyword, list, _] if keyword == "proxyjump" => {
                let mut failure = invalid(place, &format!("ProxyJump must be {}", hop::FORM));
                let mut fill = |part: &str| self.expand_for_proxy(part, place).map_err(|it| failure = it).ok();
                Proxy::Jump(hop::parse_list(list, &mut fill).ok_or(failure)?)
            }
            [keyword, line, file] if keyword == "proxycommand" => {
                if self.is_on("proxyusefdpass") {
                    return Err(invalid(place, "ProxyUseFdpass is not supported"));
                }
                if !home::is_own(file.as_ref()) {
                    return Err(invalid(
                        place,
                        "others can write to that file, so its command is not run. Use chmod go-w",
                    ));
                }
                Proxy::Command(self.expand_for_proxy(line, place)?)
            }
            _ => return Ok(None),
        };
        Ok(Some((proxy, place.clone())))
    }

    fn algorithms(&self) -> Algorithms {
        let choice = |purpose: Purpose| {
            let given = self.query.algorithms.iter().find(|(it, _)| *it == purpose);
            let given = given.map(|(_, list)| (&**list, format!("the option algorithms.{}", <&str>::from(purpose))));
            let found = self.values.get(&*purpose.keyword().to_lowercase());
            Choice::new(purpose, given.or(found.map(|it| (&*it.words[0], it.place.clone()))))
        };
        Algorithms { host: self.query.host.to_owned(), choices: Purpose::ALL.map(choice) }
    }

    /// `no` counts as `ask`: it is often set for every host, by someone who meant a few.
    fn new_keys(&self) -> NewKeys {
        match self.word("stricthostkeychecking") {
            Some(word) if word.eq_ignore_ascii_case("accept-new") => NewKeys::Accept,
            _ if self.is_on("stricthostkeychecking") || self.is_on("batchmode") => NewKeys::Refuse,
            _ => NewKeys::Ask,
        }
    }

    fn path(&self, text: &str, place: &str) -> Result<PathBuf> {
        Ok(self.query.home.expand_tilde(&self.expand_for_path(text, place)?))
    }

    fn paths(&self, keyword: &str, usual: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let Some(Value { words, place }) = self.values.get(keyword) else { return Ok(usual) };
        words.iter().filter(|word| *word != "none").map(|word| self.path(word, place)).collect()
    }

    pub fn finish(self) -> Result<HostConfig> {
        let (host, home) = (self.host()?, self.query.home);
        // The full name might have a section with a proxy.
        if let Some(Value { place, .. }) = self.values.get("canonicaldomains")
            && self.canonicalizes()
            && !host.contains(['.', ':'])
        {
            return Err(invalid(place, "CanonicalDomains is not supported, so give the host's full name"));
        }
        let usual = ["known_hosts", "known_hosts2"].map(|name| home.ssh_file(name));
        let mut known_hosts_files = self.paths("userknownhostsfile", usual.into())?;
        let own_known_hosts = known_hosts_files.first().cloned();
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
            own_known_hosts,
            hashes_known_hosts: self.is_on("hashknownhosts"),
            new_keys: self.new_keys(),
            revoked_keys_files: self.paths("revokedhostkeys", Vec::new())?,
            identity_files: self.identity_files.iter().filter_map(|file| self.path(file, "").ok()).collect(),
            identities_only: self.is_on("identitiesonly"),
            agent_socket,
            asks_for_password: !self.is_on("batchmode"),
            algorithms: self.algorithms().into(),
            proxy: self.proxy()?,
            host,
        })
    }
}

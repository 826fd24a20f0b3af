//! Finds what in `~/.ssh/config` applies to one host. As in OpenSSH, the first value that applies wins.
//!
//! `ssh2-config` is not used: it knows no `Match` and passes over `ProxyCommand`, so it would bypass a proxy unseen.

use std::collections::HashMap;
use std::path::Path;

use super::config_syntax::{self as syntax, matches, matches_list};
use super::home::{self, Home};
use super::host_config::{Found, HostConfig, Query, Value, invalid};
use crate::model::Result;

/// Includes may lead in a circle, or fan out.
const DEEPEST_INCLUDE: usize = 16;
const MOST_FILES: usize = 10_000;

/// These decide where we connect, as whom, and whom we trust. It is an error not to know whether one applies.
const DECISIVE: &[&str] = &[
    "hostname",
    "port",
    "user",
    "proxy",
    "hostkeyalias",
    "userknownhostsfile",
    "globalknownhostsfile",
    "revokedhostkeys",
];
const OTHERS: &[&str] = &[
    "identityfile",
    "identitiesonly",
    "identityagent",
    "canonicalizehostname",
    "canonicaldomains",
    "stricthostkeychecking",
    "hashknownhosts",
    "batchmode",
    "proxyusefdpass",
    "kexalgorithms",
    "hostkeyalgorithms",
    "pubkeyacceptedalgorithms",
    "ciphers",
    "macs",
];

/// Whether a section applies. The command of `Match exec` is not run, so there it cannot be told.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Applies {
    No,
    Unknown,
    Yes,
}

struct Reader<'a> {
    found: Found<'a>,
    files_read: usize,
    wants_final_pass: bool,
    is_final_pass: bool,
}

pub fn look_up(query: Query<'_>) -> Result<HostConfig> {
    let file = query.home.ssh_file("config");
    let found = Found { query, values: HashMap::new(), identity_files: Vec::new() };
    let mut reader = Reader { found, files_read: 0, wants_final_pass: false, is_final_pass: false };
    reader.read(&file, Applies::Yes, 0)?;
    if reader.wants_final_pass || reader.found.canonicalizes() {
        let settled = Value { words: vec!["%h".into()], place: String::new() };
        reader.found.values.entry("hostname").or_insert(settled);
        reader.is_final_pass = true;
        reader.read(&file, Applies::Yes, 0)?;
    }
    reader.found.finish()
}

impl Reader<'_> {
    fn read(&mut self, file: &Path, outer: Applies, depth: usize) -> Result<()> {
        self.files_read += 1;
        if depth > DEEPEST_INCLUDE || self.files_read > MOST_FILES {
            return Err(invalid(&home::show(file), "there are too many Includes"));
        }
        let mut applies = outer;
        for (line, number) in home::read_text(file)?.unwrap_or_default().lines().zip(1..) {
            let Some((keyword, rest)) = syntax::keyword_of(line) else { continue };
            let place = || format!("{}, line {number}", home::show(file));
            let words = || {
                let words = syntax::words_of(rest).filter(|words| !words.is_empty());
                words.ok_or_else(|| invalid(&place(), "a value or a closing quote is missing"))
            };
            match keyword.as_str() {
                "host" => applies = outer.min(self.host_applies(&words()?)?),
                "match" => applies = outer.min(self.match_applies(&words()?)?),
                _ if applies == Applies::No => {}
                "include" => self.include(&words()?, &place(), applies, depth)?,
                // They are one setting, and the second is a line for a shell.
                "proxyjump" | "proxycommand" => {
                    let line = if keyword == "proxyjump" { words()?.join(" ") } else { rest.trim().to_owned() };
                    if line.is_empty() {
                        return Err(invalid(&place(), "a value is missing"));
                    }
                    let kind = if line.trim_matches('"').eq_ignore_ascii_case("none") { "none" } else { &keyword };
                    let words = vec![kind.to_owned(), line, file.to_string_lossy().into_owned()];
                    self.set("proxy", Value { words, place: place() }, applies)?;
                }
                "pubkeyacceptedkeytypes" => {
                    self.set("pubkeyacceptedalgorithms", Value { words: words()?, place: place() }, applies)?;
                }
                keyword => {
                    if let Some(keyword) = DECISIVE.iter().chain(OTHERS).find(|it| **it == keyword) {
                        self.set(keyword, Value { words: words()?, place: place() }, applies)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn include(&mut self, patterns: &[String], place: &str, applies: Applies, depth: usize) -> Result<()> {
        let home = self.found.query.home;
        let literal_home =
            Home { folder: glob::Pattern::escape(&home.folder.to_string_lossy()).into(), user: "".into() };
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        for pattern in patterns {
            let pattern =
                literal_home.ssh_file("").join(literal_home.expand_tilde(&self.found.expand_for_path(pattern, place)?));
            let files = glob::glob_with(&pattern.to_string_lossy(), options).map_err(|it| invalid(place, it.msg))?;
            for file in files {
                let file = file.map_err(|error| invalid(place, &error.error().to_string()))?;
                if !file.is_dir() {
                    self.read(&file, applies, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    fn set(&mut self, keyword: &'static str, value: Value, applies: Applies) -> Result<()> {
        let is_given = keyword == "port" && self.found.query.port.is_some()
            || keyword == "proxy" && self.found.query.jump.is_some()
            || keyword == "user" && self.found.query.user.is_some();
        if is_given || self.found.values.contains_key(keyword) {
            return Ok(());
        }
        // Of the two that it may be, the stricter one is safe.
        let is_stricter = keyword == "stricthostkeychecking" && !value.words[0].eq_ignore_ascii_case("accept-new");
        if applies == Applies::Unknown && !is_stricter {
            let is_harmless = !DECISIVE.contains(&keyword) || keyword == "proxy" && value.words[0] == "none";
            let problem = "it is under a Match, such as Match exec, that cannot be decided here";
            return if is_harmless { Ok(()) } else { Err(invalid(&value.place, problem)) };
        }
        if keyword == "identityfile" {
            self.found.identity_files.extend(value.words.into_iter().take(1));
        } else {
            self.found.values.insert(keyword, value);
        }
        Ok(())
    }

    fn host_applies(&self, patterns: &[String]) -> Result<Applies> {
        let name = if self.is_final_pass { self.found.host()? } else { self.found.query.host.to_owned() };
        Ok(if matches(patterns.iter().map(String::as_str), &name) { Applies::Yes } else { Applies::No })
    }

    fn match_applies(&mut self, words: &[String]) -> Result<Applies> {
        let (mut words, mut applies) = (words.iter().map(String::as_str), Applies::Yes);
        while let Some(word) = words.next() {
            let (criterion, attached) = word.split_once('=').map_or((word, None), |(name, it)| (name, Some(it)));
            let mut against = |name: &str| attached.or_else(|| words.next()).map(|list| matches_list(list, name));
            let is_met = match criterion.trim_start_matches('!').to_lowercase().as_str() {
                "all" => Some(true),
                "canonical" => Some(self.is_final_pass),
                "final" => {
                    self.wants_final_pass = true;
                    Some(self.is_final_pass)
                }
                "host" => against(&self.found.host()?),
                "originalhost" => against(self.found.query.host),
                "user" => against(self.found.user().unwrap_or(&self.found.query.home.user)),
                "localuser" => against(&self.found.query.home.user),
                _ => against("").and(None),
            };
            applies = applies.min(match is_met {
                Some(is_met) if is_met != criterion.starts_with('!') => Applies::Yes,
                Some(_) => Applies::No,
                None => Applies::Unknown,
            });
        }
        Ok(applies)
    }
}

//! The logins of a .netrc file. The crates for it keep one login for a host, and quote passwords in their errors.

use super::login::Login;

#[derive(Default)]
pub struct Netrc(Vec<Entry>);

struct Entry {
    /// `None` for the `default` entry.
    machine: Option<String>,
    login: Login,
}

impl Netrc {
    /// As curl reads it: words that are not known are passed over.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut entries: Vec<Entry> = Vec::new();
        let mut words = Words(text.trim_start_matches('\u{feff}'));
        while let Some(keyword) = words.keyword()? {
            match keyword.to_ascii_lowercase().as_str() {
                "machine" => entries.push(Entry { machine: Some(words.value()?), login: Login::default() }),
                "default" => entries.push(Entry { machine: None, login: Login::default() }),
                "macdef" => words.skip_macro(),
                name @ ("login" | "user" | "password" | "account") => {
                    let value = Some(words.value()?.into_bytes());
                    match (name, entries.last_mut()) {
                        ("login" | "user", Some(entry)) => entry.login.user = value,
                        ("password", Some(entry)) => entry.login.password = value,
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        Ok(Self(entries))
    }

    /// The first entry for `host`, or with `None` the `default` entry, that is not another user's.
    pub fn find(&self, host: Option<&str>, user: Option<&[u8]>) -> Option<&Login> {
        let is_for_host = |entry: &&Entry| match (&entry.machine, host) {
            (Some(machine), Some(host)) => {
                machine.trim_matches(['[', ']']).eq_ignore_ascii_case(host.trim_matches(['[', ']']))
            }
            (machine, host) => machine.is_none() && host.is_none(),
        };
        let mut logins = self.0.iter().filter(is_for_host).map(|entry| &entry.login);
        logins.find(|login| login.user.as_deref().zip(user).is_none_or(|(its, wanted)| its == wanted))
    }
}

struct Words<'a>(&'a str);

impl Words<'_> {
    /// A `#` starts a comment only here, since a password may start with one.
    fn keyword(&mut self) -> Result<Option<String>, String> {
        loop {
            self.0 = self.0.trim_ascii_start();
            match self.0.chars().next() {
                None => return Ok(None),
                Some('#') => self.0 = self.0.split_once('\n').map_or("", |(_, rest)| rest),
                Some(_) => return self.value().map(Some),
            }
        }
    }

    fn value(&mut self) -> Result<String, String> {
        let text = self.0.trim_ascii_start();
        let Some(quoted) = text.strip_prefix('"') else {
            let (word, rest) = text.split_at(text.find(|c: char| c.is_ascii_whitespace()).unwrap_or(text.len()));
            self.0 = rest;
            return Ok(word.to_owned());
        };
        let (mut word, mut characters) = (String::new(), quoted.chars());
        loop {
            word.push(match characters.next().ok_or("`netrc` has a quote that is never closed")? {
                '"' => break,
                '\\' => match characters.next() {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('t') => '\t',
                    other => other.unwrap_or('\\'),
                },
                other => other,
            });
        }
        self.0 = characters.as_str();
        Ok(word)
    }

    /// A macro ends at the first empty line.
    fn skip_macro(&mut self) {
        let lines = self.0.split_inclusive('\n').enumerate();
        let body = lines.take_while(|(index, line)| *index == 0 || !line.trim().is_empty());
        self.0 = &self.0[body.map(|(_, line)| line.len()).sum()..];
    }
}

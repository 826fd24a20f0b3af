//! Gives each source a file name of its own, inside the directory.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use percent_encoding::percent_decode_str;
use unicode_normalization::UnicodeNormalization;

use super::partial;
use crate::failure::{Code, Failure, Result};
use crate::item::{Source, fingerprint};

/// In bytes, as on nearly every file system.
const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 4000;
const LONGEST_EXTENSION: usize = 16;
const NAMELESS: &str = "index.html";
/// The owner of a name that is a directory on the way to a file.
const DIRECTORY: u64 = 0;

/// A hash stands for each name, so that a long list costs little memory.
pub type Key = u64;

pub struct Claim {
    pub path: String,
    pub key: Key,
    pub is_repeat: bool,
}

#[derive(Clone, Copy)]
struct Rules {
    /// Names that differ only in case or in Unicode form are one file.
    folds: bool,
    windows: bool,
}

pub struct Names {
    rules: Rules,
    owners: HashMap<Key, u64>,
}

impl Default for Names {
    fn default() -> Self {
        let rules = Rules { folds: cfg!(any(windows, target_os = "macos")), windows: cfg!(windows) };
        Self { rules, owners: HashMap::new() }
    }
}

impl Names {
    pub fn claim(&mut self, source: &Source, path: Option<&str>) -> Result<Claim> {
        let owner = self.owners.hasher().hash_one(source.identity()).max(DIRECTORY + 1);
        match path {
            Some(path) => self.claim_given(path, owner),
            None => Ok(self.claim_derived(source, owner)),
        }
    }

    fn claim_given(&mut self, given: &str, owner: u64) -> Result<Claim> {
        let path = self.rules.tidy_path(given).map_err(|reason| {
            let shown: String = given.chars().take(200).collect();
            Failure::new(Code::InvalidItem, format!("The path {shown:?} {reason}"))
        })?;
        let has_directories =
            path.match_indices('/').all(|(end, _)| self.take(path[..end].to_owned(), DIRECTORY).is_some());
        has_directories.then(|| self.take(path.clone(), owner)).flatten().ok_or_else(|| {
            Failure::new(Code::PathConflict, format!("The path {path:?} clashes with that of an earlier item"))
        })
    }

    fn claim_derived(&mut self, source: &Source, owner: u64) -> Claim {
        let name = self.rules.tidy_name(&last_segment(source));
        let mut candidate = name.clone();
        let mut attempt = 0;
        loop {
            if candidate.len() <= LONGEST_NAME
                && let Some(claim) = self.take(candidate, owner)
            {
                return claim;
            }
            candidate = with_suffix(&name, fingerprint(&[source.identity(), &attempt.to_string()]) as u32);
            attempt += 1;
        }
    }

    fn take(&mut self, path: String, owner: u64) -> Option<Claim> {
        let key = self.owners.hasher().hash_one(self.rules.fold(&path));
        let entry = self.owners.entry(key);
        let is_repeat = matches!(entry, Entry::Occupied(_));
        (*entry.or_insert(owner) == owner).then_some(Claim { path, key, is_repeat })
    }
}

fn last_segment(source: &Source) -> Cow<'_, str> {
    match source {
        Source::Url(url) => {
            let segment = url.path().rsplit('/').next().unwrap_or_default();
            percent_decode_str(segment).decode_utf8().unwrap_or(segment.into())
        }
        Source::Other(text) => text.rsplit('/').next().unwrap_or_default().into(),
    }
}

fn with_suffix(name: &str, suffix: u32) -> String {
    let is_extension = |start: &usize| *start > 0 && name.len() - start <= LONGEST_EXTENSION;
    let dot = name.rfind(".tar.").filter(is_extension).or(name.rfind('.').filter(is_extension));
    let (stem, extension) = name.split_at(dot.unwrap_or(name.len()));
    let ending = format!("-{suffix:08x}{extension}");
    let end = (0..=LONGEST_NAME - ending.len()).rfind(|end| stem.is_char_boundary(*end)).unwrap_or(0);
    format!("{}{ending}", &stem[..end])
}

impl Rules {
    fn fold(self, path: &str) -> Cow<'_, str> {
        if self.folds { path.to_uppercase().nfd().collect::<String>().into() } else { path.into() }
    }

    fn forbids(self, character: char) -> bool {
        character.is_control() || (self.windows && "<>:\"|?*".contains(character))
    }

    fn is_reserved(self, name: &str) -> bool {
        let is_device = || {
            let stem = name.split('.').next().unwrap_or_default().trim_end().to_uppercase();
            let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
            matches!(&*stem, "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$")
                || port.is_some_and(|number| number.chars().count() == 1 && number.chars().all(char::is_numeric))
        };
        name.get(..partial::PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(partial::PREFIX))
            || (self.windows && is_device())
    }

    /// Windows drops these from the end of a name.
    fn ends_badly(self, name: &str) -> bool {
        self.windows && name.ends_with(['.', ' '])
    }

    /// A name from a URL is repaired, since nobody chose it.
    fn tidy_name(self, segment: &str) -> String {
        if matches!(segment, "" | "." | "..") {
            return NAMELESS.into();
        }
        let mut name = segment.replace(|c| c == '/' || c == '\\' || self.forbids(c), "_");
        if self.is_reserved(&name) {
            name.insert(0, '_');
        }
        if self.ends_badly(&name) {
            name.push('_');
        }
        name
    }

    /// A path that the user chose is taken as it is, or refused.
    fn tidy_path(self, path: &str) -> std::result::Result<String, &'static str> {
        let is_separator = |c| c == '/' || (self.windows && c == '\\');
        let parts: Vec<&str> = path.split(is_separator).filter(|part| !matches!(*part, "" | ".")).collect();
        if path.starts_with(is_separator) || parts.contains(&"..") {
            Err("must be relative and have no \"..\", so that it stays inside the directory")
        } else if matches!(path.rsplit(is_separator).next(), Some("" | ".")) {
            Err("does not end in a file name")
        } else if path.len() > LONGEST_PATH || parts.iter().any(|part| part.len() > LONGEST_NAME) {
            Err("is too long: a name has at most 255 bytes, and a path 4000")
        } else if path.contains(|c| self.forbids(c)) {
            Err("has a character that a file name cannot have")
        } else if parts.iter().any(|part| self.is_reserved(part) || self.ends_badly(part)) {
            Err("has a reserved name in it")
        } else {
            Ok(parts.join("/"))
        }
    }
}

#[cfg(test)]
mod tests;

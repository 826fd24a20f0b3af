//! What all the listings beneath one of the user's folders share.

use std::sync::{Arc, OnceLock};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use url::Url;

use super::choice::Choice;
use super::filter::Filter;
use crate::model::Item;

/// With `~`, which would mean the home folder on SFTP.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub struct Tree {
    pub filter: Filter,
    pub choice: Choice,
    /// Once it has been listed: where redirects led, and the folder's item with its number in the run.
    pub url: OnceLock<Url>,
    pub top: OnceLock<(u64, Arc<Item>)>,
}

impl Tree {
    pub fn new(filter: Filter, choice: Choice) -> Arc<Self> {
        Arc::new(Self { filter, choice, url: OnceLock::new(), top: OnceLock::new() })
    }
}

/// Where a file is in its tree. One that the user listed counts as being directly in one.
#[derive(Clone, Copy)]
pub struct Position {
    /// How many names its path has from there.
    pub depth: u16,
    /// Whether a link to a folder leads to it, so that it really is somewhere else.
    pub is_behind_link: bool,
}

impl Default for Position {
    fn default() -> Self {
        Self { depth: 1, is_behind_link: false }
    }
}

/// With an empty name, the folder's own URL with a slash at its end.
pub fn beneath(folder: &Url, name: &[u8]) -> Url {
    let mut url = folder.clone();
    let start = folder.path().strip_suffix('/').unwrap_or(folder.path());
    url.set_path(&format!("{start}/{}", percent_encode(name, ESCAPED)));
    url
}

/// The same for a path in the directory.
pub fn local_path(folder: Option<&str>, name: &str) -> String {
    let parts = folder.unwrap_or_default().split('/').enumerate();
    // A slash at the start stays, so that the path is refused.
    let is_absolute = folder.is_some_and(|folder| folder.starts_with('/'));
    let kept = parts.filter(|(at, part)| !matches!(*part, "" | ".") || (is_absolute && *at == 0));
    kept.flat_map(|(_, part)| [part, "/"]).chain([name]).collect()
}

//! From a folder's listing to the items in it, without going round a loop of links.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use url::Url;

use super::filter::Filter;
use super::task::Task;
use crate::model::{Code, Failure, Item, Location, Result};
use crate::source::{Entry, EntryKind, Listing, Session};
use crate::store::safe_name;

/// With `~`, which would mean the home folder on SFTP.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const DEEPEST: usize = 256;
/// Some servers show a link as a folder. A loop of those shows only as the same listing, again and again.
const MOST_EQUAL_ANCESTORS: usize = 4;
/// Without files to go by, real trees repeat themselves too, as in `00/00/00/00/00`.
const MOST_EQUAL_BARE_ANCESTORS: usize = 12;

/// A folder that has been listed.
struct Visited {
    real_path: Option<Vec<u8>>,
    fingerprint: u64,
    parent: Option<Arc<Visited>>,
}

/// A folder that is yet to be listed.
pub struct Folder {
    pub filter: Filter,
    /// Where that follows from its parent's.
    real_path: Option<Vec<u8>>,
    is_link: bool,
    parent: Option<Arc<Visited>>,
}

impl Folder {
    pub fn listed(filter: Filter) -> Self {
        Self { filter, real_path: None, is_link: false, parent: None }
    }

    pub async fn list(&self, session: &dyn Session, item: &Item, url: &Url) -> Result<Vec<Task>> {
        let url = beneath(url, "");
        let Listing { real_path, mut entries } = session.list(&url, self.is_link || self.parent.is_none()).await?;
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        entries.dedup_by(|a, b| a.name == b.name);
        let real_path =
            real_path.map(|path| [path.strip_suffix(b"/").unwrap_or(&path), b"/"].concat()).or(self.real_path.clone());
        let visited = Arc::new(Visited { real_path, fingerprint: fingerprint(&entries), parent: self.parent.clone() });
        let has_files = entries.iter().any(|entry| matches!(entry.kind, EntryKind::File(_)));
        let most_equal = if has_files { MOST_EQUAL_ANCESTORS } else { MOST_EQUAL_BARE_ANCESTORS };
        if self.leads_back(&visited, most_equal)? {
            return Ok(Vec::new());
        }
        Ok(entries.into_iter().filter_map(|entry| self.child(entry, item, &url, &visited)).collect())
    }

    fn leads_back(&self, this: &Visited, most_equal: usize) -> Result<bool> {
        let ancestors = || std::iter::successors(self.parent.as_deref(), |folder| folder.parent.as_deref());
        let contains = |ancestor: &Visited| match (&this.real_path, &ancestor.real_path) {
            (Some(path), Some(ancestor)) => ancestor.starts_with(path),
            _ => ancestor.fingerprint == this.fingerprint,
        };
        if self.is_link && ancestors().any(contains) {
            return Ok(true);
        }
        let equal = ancestors().filter(|ancestor| ancestor.fingerprint == this.fingerprint).count();
        if equal >= most_equal || ancestors().count() >= DEEPEST {
            return Err(Failure::new(Code::BadResponse, "The folder seems to contain itself"));
        }
        Ok(false)
    }

    fn child(&self, Entry { name, kind }: Entry, parent: &Item, url: &Url, visited: &Arc<Visited>) -> Option<Task> {
        let text = String::from_utf8_lossy(&name);
        let filter = self.filter.follow(&text, matches!(kind, EntryKind::File(_)))?;
        let path = Some(match parent.path.as_deref().map(|path| path.trim_end_matches('/')) {
            None | Some("" | ".") => safe_name(&name),
            Some(folder) => format!("{folder}/{}", safe_name(&name)),
        });
        let url = beneath(url, &percent_encode(&name, ESCAPED).to_string());
        Some(match kind {
            EntryKind::File(version) => {
                Task::new(Item { path, listed: Some(version.into()), ..Item::new(Location::Url(url)) }, None)
            }
            EntryKind::Folder { is_link } => {
                let real_path =
                    visited.real_path.as_ref().filter(|_| !is_link).map(|path| [path, &name, &b"/"[..]].concat());
                let folder = Self { filter, real_path, is_link, parent: Some(visited.clone()) };
                Task::new(Item { path, ..Item::new(Location::Url(beneath(&url, ""))) }, Some(folder))
            }
        })
    }
}

fn beneath(folder: &Url, encoded_name: &str) -> Url {
    let mut url = folder.clone();
    url.set_path(&format!("{}/{encoded_name}", folder.path().strip_suffix('/').unwrap_or(folder.path())));
    url
}

fn fingerprint(entries: &[Entry]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for Entry { name, kind } in entries {
        match kind {
            EntryKind::File(version) => (name, version.length, version.modified).hash(&mut hasher),
            EntryKind::Folder { is_link } => (name, is_link).hash(&mut hasher),
        }
    }
    hasher.finish()
}

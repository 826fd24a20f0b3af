//! From a folder's listing to the items in it, without going round a loop of links.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::SystemTime;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use url::Url;

use super::filter::Filter;
use crate::engine::request::link::{Link, without_secrets};
use crate::model::{Code, Failure, Item, Location, Result};
use crate::source::{Entry, EntryKind, Listing, ListingBudget, quote};
use crate::store::{name_beside_folder, safe_name};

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

/// What a folder turns out to hold.
#[derive(Default)]
pub struct Contents {
    pub children: Vec<(Item, Option<Folder>)>,
    /// The links that lead nowhere or in a loop, and the special files, that the filter would have let through.
    pub left_out: u64,
    /// Why it holds more than these.
    pub shortfall: Option<Failure>,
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

    pub async fn list(&self, link: &Link<'_>, budget: &ListingBudget) -> Result<Contents> {
        let url = beneath(link.url()?, "");
        link.supervisor.trace(&|| format!("Listing {}", without_secrets(&url)));
        let listing = link.session.list(&url, self.is_link || self.parent.is_none(), budget).await?;
        let Listing { real_path, mut entries, latest, shortfall } = listing;
        latest.into_iter().for_each(|time| link.address.uploads.lock().clock.saw(time, SystemTime::now()));
        entries.sort_unstable_by(|a, b| (&a.name, is_folder(a)).cmp(&(&b.name, is_folder(b))));
        // A server that starts over when it is asked past the end gives its entries twice.
        entries.dedup();
        let real_path =
            real_path.map(|path| [path.strip_suffix(b"/").unwrap_or(&path), b"/"].concat()).or(self.real_path.clone());
        let visited = Arc::new(Visited { real_path, fingerprint: fingerprint(&entries), parent: self.parent.clone() });
        let has_files = entries.iter().any(|entry| matches!(entry.kind, EntryKind::File(_)));
        let most_equal = if has_files { MOST_EQUAL_ANCESTORS } else { MOST_EQUAL_BARE_ANCESTORS };
        let mut contents = Contents::default();
        let mut leave_out = |name: &[u8], what| {
            link.supervisor.trace(&|| format!("Leaving out {}{}, which is {what}", without_secrets(&url), quote(name)));
            contents.left_out += 1;
        };
        if self.leads_back(&visited, most_equal)? {
            leave_out(b"", "a link to a folder that contains it");
            return Ok(contents);
        }
        contents.shortfall = shortfall;
        let mut entries = entries.into_iter().peekable();
        while let Some(mut entry) = entries.next() {
            let Some(filter) = self.filter.follow(&String::from_utf8_lossy(&entry.name), !is_folder(&entry)) else {
                continue;
            };
            let twin = entries.peek().filter(|next| next.name == entry.name);
            let name = match (&mut entry.kind, twin) {
                (EntryKind::DeadLink, _) => {
                    leave_out(&entry.name, "a link that leads nowhere");
                    continue;
                }
                (EntryKind::Special, _) => {
                    leave_out(&entry.name, "a pipe, a socket or a device");
                    continue;
                }
                (EntryKind::File(_), Some(Entry { kind: EntryKind::File(_), .. })) => {
                    let message = format!(
                        "The folder has several files named {:?}, and only one can be asked for",
                        quote(&entry.name)
                    );
                    contents.shortfall.get_or_insert(Failure::new(Code::BadResponse, message));
                    continue;
                }
                (EntryKind::File(version), twin) => {
                    version.length.take_if(|_| link.rules.ignores_size);
                    if twin.is_some_and(is_folder) { name_beside_folder(&entry.name) } else { safe_name(&entry.name) }
                }
                (EntryKind::Folder { .. }, _) => safe_name(&entry.name),
            };
            contents.children.push(child(entry, name, filter, link.item(), &url, &visited));
        }
        Ok(contents)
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
}

fn is_folder(entry: &Entry) -> bool {
    matches!(entry.kind, EntryKind::Folder { .. })
}

fn child(
    Entry { name, kind }: Entry,
    local_name: String,
    filter: Filter,
    parent: &Item,
    url: &Url,
    visited: &Arc<Visited>,
) -> (Item, Option<Folder>) {
    let path = Some(match parent.path.as_deref().map(|path| path.trim_end_matches('/')) {
        None | Some("" | ".") => local_name,
        Some(folder) => format!("{folder}/{local_name}"),
    });
    let url = beneath(url, &percent_encode(&name, ESCAPED).to_string());
    if let EntryKind::File(version) = kind {
        return (Item { path, listed: Some(version.into()), ..Item::new(Location::Url(url)) }, None);
    }
    let is_link = kind == EntryKind::Folder { is_link: true };
    let real_path = visited.real_path.as_ref().filter(|_| !is_link).map(|path| [path, &name, &b"/"[..]].concat());
    let folder = Folder { filter, real_path, is_link, parent: Some(visited.clone()) };
    (Item { path, ..Item::new(Location::Url(beneath(&url, ""))) }, Some(folder))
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
            EntryKind::DeadLink | EntryKind::Special => {}
        }
    }
    hasher.finish()
}

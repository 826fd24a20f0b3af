//! From a folder's listing to the items in it, without going round a loop of links.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::SystemTime;

use url::Url;

use super::choice::{Detail, Facts};
use super::filter::Filter;

use super::removal::Disposal;
use super::strays::Seen;
use super::tree::{Position, Tree, beneath, local_path};
use crate::engine::request::link::{Flow, Link, without_secrets};
use crate::model::{Code, Failure, Item, Location, Result, Version, Withheld};
use crate::source::{Entry, EntryKind, Listing, ListingBudget, quote};
use crate::store::{name_beside_folder, safe_name};

const DEEPEST: usize = 256;
/// Some servers show a link as a folder. A loop of those shows only as the same listing, again and again.
const MOST_EQUAL_ANCESTORS: usize = 4;
/// Without files to go by, real trees repeat themselves too, as in `00/00/00/00/00`.
const MOST_EQUAL_BARE_ANCESTORS: usize = 12;

/// What a run does beside fetching files.
#[derive(Default)]
pub struct Errands {
    pub detail: Detail,
    pub disposal: Option<Disposal>,
    pub deletes_strays: bool,
    /// Whether the user is told of each file that goes.
    pub tells_removals: bool,
}

/// A folder that has been listed.
struct Visited {
    real_path: Option<Vec<u8>>,
    fingerprint: u64,
    parent: Option<Arc<Visited>>,
}

pub enum Child {
    File(Position),
    Folder(Box<Folder>),
    Undescribed(Undescribed),
}

/// What a folder turns out to hold.
#[derive(Default)]
pub struct Contents {
    pub children: Vec<(Item, Child)>,
    /// Those of its entries that a filter does not let through.
    pub filtered_out: u64,
    /// The links that lead nowhere or in a loop, and the special files, that the filter would have let through.
    pub left_out: u64,
    /// If strays are to be deleted: all of its entries, by their paths in the directory.
    pub seen: Vec<(String, Seen)>,
    /// Why it holds more than these.
    pub shortfall: Option<Failure>,
}

/// A folder that is yet to be listed.
pub struct Folder {
    pub tree: Arc<Tree>,
    pub filter: Filter,
    /// That of its entries.
    position: Position,
    /// Where that follows from its parent's.
    real_path: Option<Vec<u8>>,
    is_link: bool,
    parent: Option<Arc<Visited>>,
}

/// A file that its listing says too little of.
pub struct Undescribed {
    pub tree: Arc<Tree>,
    position: Position,
    facts: Facts,
}

impl Undescribed {
    /// Asks the server. It then stands for the file, or for nothing.
    pub async fn describe(&self, link: &mut Link<'_>) -> Flow<Contents> {
        let (mut item, mut facts) = (link.item().clone(), self.facts);
        // Opening may take a file from a mailbox.
        if let Some(Version { length, modified, .. }) =
            link.describe(!link.address.source.traits().serves_uploads).await?
        {
            facts.is_time_rough &= modified.is_none();
            (facts.length, facts.time) = (length.or(facts.length), modified.or(facts.time));
            let listed = item.listed.get_or_insert_default();
            (listed.length, listed.modified) = (facts.length, modified.or(listed.modified));
        }
        let unknown = || {
            Failure::new(Code::BadResponse, "The server does not tell the size or the time that the file is chosen by")
        };
        Ok(match self.tree.choice.admits(facts, SystemTime::now()).ok_or_else(unknown)? {
            true => Contents { children: vec![(item, Child::File(self.position))], ..Contents::default() },
            false => Contents { filtered_out: 1, ..Contents::default() },
        })
    }
}

/// A folder whose entries are being gone through.
struct Visit<'a> {
    folder: &'a Folder,
    link: &'a Link<'a>,
    errands: &'a Errands,
    url: Url,
    visited: Arc<Visited>,
    now: SystemTime,
    contents: Contents,
}

impl Folder {
    pub fn listed(tree: Arc<Tree>) -> Self {
        let (filter, position) = (tree.filter.clone(), Position::default());
        Self { tree, filter, position, real_path: None, is_link: false, parent: None }
    }

    pub async fn list(&self, link: &mut Link<'_>, errands: &Errands, budget: &ListingBudget) -> Flow<Contents> {
        let within = self.tree.url.get().filter(|_| self.parent.is_some());
        let listing = link.list(self.is_link || self.parent.is_none(), within, budget).await?;
        let Listing { real_path, mut entries, latest, shortfall } = listing;
        latest.into_iter().for_each(|time| link.address.uploads.lock().clock.saw(time, SystemTime::now()));
        entries.sort_unstable_by(|a, b| (&a.name, is_folder(a)).cmp(&(&b.name, is_folder(b))));
        // A server that starts over when it is asked past the end gives its entries twice.
        entries.dedup();
        let real_path =
            real_path.map(|path| [path.strip_suffix(b"/").unwrap_or(&path), b"/"].concat()).or(self.real_path.clone());
        let visited = Arc::new(Visited { real_path, fingerprint: fingerprint(&entries), parent: self.parent.clone() });
        let has_files = entries.iter().any(|entry| entry.kind.version().is_some());
        let most_equal = if has_files { MOST_EQUAL_ANCESTORS } else { MOST_EQUAL_BARE_ANCESTORS };
        let is_link = self.is_link || link.item().location.url() != Some(link.url()?);
        let leads_back = self.leads_back(&visited, is_link, most_equal)?;

        let url = where_listed(link)?;
        self.tree.url.get_or_init(|| url.clone());
        let (now, contents) = (SystemTime::now(), Contents::default());
        let mut visit = Visit { folder: self, link, errands, url, visited, now, contents };
        if leads_back {
            visit.leave_out(b"", link.item().path.clone().unwrap_or_default(), "a link to a folder that contains it");
            return Ok(visit.contents);
        }
        if self.parent.is_none() && visit.is_target_of_moves(&visit.url, visit.visited.real_path.as_deref(), 0) {
            return Err(
                Failure::new(Code::InvalidItem, "The folder is the one that its files would be moved to").into()
            );
        }
        visit.contents.shortfall = shortfall;
        let mut entries = entries.into_iter().peekable();
        while let Some(entry) = entries.next() {
            let twin = entries.peek().filter(|next| next.name == entry.name);
            visit.take(entry, twin);
        }
        Ok(visit.contents)
    }

    fn leads_back(&self, this: &Visited, is_link: bool, most_equal: usize) -> Result<bool> {
        let ancestors = || std::iter::successors(self.parent.as_deref(), |folder| folder.parent.as_deref());
        let contains = |ancestor: &Visited| match (&this.real_path, &ancestor.real_path) {
            (Some(path), Some(ancestor)) => ancestor.starts_with(path),
            _ => ancestor.fingerprint == this.fingerprint,
        };
        if is_link && ancestors().any(contains) {
            return Ok(true);
        }
        let equal = ancestors().filter(|ancestor| ancestor.fingerprint == this.fingerprint).count();
        if equal >= most_equal || ancestors().count() >= DEEPEST {
            return Err(Failure::new(Code::BadResponse, "The folder seems to contain itself"));
        }
        Ok(false)
    }
}

/// The folder that redirects have led to. Within its origin, it keeps the login of the listed URL.
fn where_listed(link: &Link<'_>) -> Result<Url> {
    let mut url = link.url()?.clone();
    let folder = url.path().rfind('/').map(|end| url.path()[..=end].to_owned());
    url.set_path(&folder.unwrap_or_default());
    if let Some(listed) =
        link.item().location.url().filter(|it| it.origin() == url.origin() && url.username().is_empty())
    {
        // These fail only for a URL without a host.
        let _ = (url.set_username(listed.username()), url.set_password(listed.password()));
    }
    Ok(url)
}

impl Visit<'_> {
    /// `twin` is the next entry, if it has the same name.
    fn take(&mut self, entry: Entry, twin: Option<&Entry>) {
        let is_file = !is_folder(&entry);
        let Entry { name, kind } = entry;
        let Some(filter) = self.folder.filter.follow(&String::from_utf8_lossy(&name), is_file) else {
            return self.contents.filtered_out += 1;
        };
        let local_name =
            if is_file && twin.is_some_and(is_folder) { name_beside_folder(&name) } else { safe_name(&name) };
        let path = local_path(self.link.item().path.as_deref(), &local_name);
        match kind {
            EntryKind::DeadLink => self.leave_out(&name, path, "a link that leads nowhere"),
            EntryKind::Special => self.leave_out(&name, path, "a pipe, a socket or a device"),
            EntryKind::Folder { is_link } => self.take_folder(&name, path, filter, is_link),
            _ if twin.is_some_and(|twin| twin.kind.version().is_some()) => {
                let message =
                    format!("The folder has several files named {:?}, and only one can be asked for", quote(&name));
                self.contents.shortfall.get_or_insert(Failure::new(Code::BadResponse, message));
            }
            EntryKind::File(version) => self.take_file(&name, path, version, None),
            EntryKind::RoughlyDated(version, time) => self.take_file(&name, path, version, Some(time)),
        }
    }

    fn see(&mut self, path: &str, seen: Seen) {
        self.contents.seen.extend(self.errands.deletes_strays.then(|| (path.into(), seen)));
    }

    fn leave_out(&mut self, name: &[u8], path: String, what: &str) {
        self.link
            .supervisor
            .trace(&|| format!("Leaving out {}{}, which is {what}", without_secrets(&self.url), quote(name)));
        self.contents.left_out += 1;
        self.see(&path, Seen::Other);
    }

    fn item(&self, url: Url, path: String) -> Item {
        let withheld = self.link.item().withheld.or(self.link.has_left_origin().then_some(Withheld::OtherHost));
        Item { path: Some(path), withheld, ..Item::new(Location::Url(url)) }
    }

    fn take_file(&mut self, name: &[u8], path: String, mut version: Version, rough_time: Option<SystemTime>) {
        let (Folder { tree, position, .. }, detail) = (self.folder, self.errands.detail);
        self.see(&path, Seen::Other);
        let facts = Facts {
            length: version.length,
            time: rough_time.or(version.modified),
            is_time_rough: rough_time.is_some(),
        };
        let is_described = facts.detail() >= if tree.choice.asks_user { Detail::LengthAndTime } else { detail };
        let child = match tree.choice.admits(facts, self.now) {
            Some(false) => return self.contents.filtered_out += 1,
            Some(true) if is_described => Child::File(*position),
            _ => Child::Undescribed(Undescribed { tree: tree.clone(), position: *position, facts }),
        };
        version.length.take_if(|_| self.link.rules.ignores_size);
        let item = Item { listed: Some(version.into()), ..self.item(beneath(&self.url, name), path) };
        self.contents.children.push((item, child));
    }

    fn take_folder(&mut self, name: &[u8], path: String, filter: Filter, is_link: bool) {
        let (Folder { tree, position, .. }, url) = (self.folder, beneath(&beneath(&self.url, name), b""));
        let real_path = self.visited.real_path.as_ref().map(|path| [path, name, b"/"].concat());
        if self.is_target_of_moves(&url, real_path.as_deref(), position.depth) {
            return;
        }
        self.see(&path, Seen::Folder);
        let position = Position { depth: position.depth + 1, is_behind_link: position.is_behind_link || is_link };
        let (tree, real_path, parent) = (tree.clone(), real_path.filter(|_| !is_link), Some(self.visited.clone()));
        let folder = Folder { tree, filter, position, real_path, is_link, parent };
        self.contents.children.push((self.item(url, path), Child::Folder(folder.into())));
    }

    fn is_target_of_moves(&self, url: &Url, real_path: Option<&[u8]>, depth: u16) -> bool {
        let Some(Disposal::MoveTo(relocation)) = &self.errands.disposal else { return false };
        let path = self.link.session.editor().and_then(|editor| editor.path_of(url).ok());
        path.as_deref().into_iter().chain(real_path).any(|path| relocation.is_at(path, depth))
    }
}

fn is_folder(entry: &Entry) -> bool {
    matches!(entry.kind, EntryKind::Folder { .. })
}

fn fingerprint(entries: &[Entry]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for Entry { name, kind } in entries {
        match kind {
            EntryKind::File(version) => (name, version.length, version.modified).hash(&mut hasher),
            EntryKind::RoughlyDated(version, time) => (name, version.length, time).hash(&mut hasher),
            EntryKind::Folder { is_link } => (name, is_link).hash(&mut hasher),
            EntryKind::DeadLink | EntryKind::Special => {}
        }
    }
    hasher.finish()
}

//! The files in the directory that were saved from a tree, and that its server no longer has.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use url::Url;

use super::choice::Facts;
use super::filter::Filter;
use super::tree::{Tree, beneath, local_path};
use crate::model::{Item, Location, Result, Version};
use crate::store::Directory;

/// What a listing had under a name.
#[derive(Clone, Copy, PartialEq)]
pub enum Seen {
    Folder,
    /// A file, or something that was not looked into, such as a link to a folder that is denied for now.
    Other,
}

/// By a hash of its path in the directory. Should two have one hash, a file is kept that could have gone.
#[derive(Default)]
pub struct Inventory {
    seen: HashMap<u64, Seen>,
    hasher: RandomState,
}

#[derive(Default)]
pub struct Strays {
    pub files: Vec<Item>,
    /// Those that the server no longer has, the innermost first.
    pub folders: Vec<String>,
}

impl Inventory {
    pub fn add(&mut self, path: &str, seen: Seen) {
        self.seen.insert(self.hasher.hash_one(path), seen);
    }

    /// Blocks.
    pub fn strays(&self, tree: &Tree, directory: &Directory) -> Result<Strays> {
        let (mut strays, now) = (Strays::default(), SystemTime::now());
        let Some((url, (_, top))) = tree.url.get().zip(tree.top.get()) else { return Ok(strays) };
        let mut folders: Vec<(String, Url, Filter)> =
            vec![(local_path(top.path.as_deref(), ""), url.clone(), tree.filter.clone())];
        while let Some((folder, url, filter)) = folders.pop() {
            for (name, is_folder) in directory.names_in(&folder)? {
                let path = local_path(Some(&folder), &name);
                let seen = self.seen.get(&self.hasher.hash_one(&path)).copied();
                let Some(filter) = filter.follow(&name, !is_folder).filter(|_| seen != Some(Seen::Other)) else {
                    continue;
                };
                let url = beneath(&url, name.as_bytes());
                if is_folder {
                    strays.folders.extend(seen.is_none().then(|| path.clone()));
                    folders.push((path, url, filter));
                    continue;
                }
                let item = Item { path: Some(path), ..Item::new(Location::Url(url)) };
                let Some((length, time)) = directory.unedited_copy_of(&item)? else { continue };
                let (length, time) = (Some(length), Some(time));
                if tree.choice.admits(Facts { length, time, is_time_rough: false }, now) == Some(true) {
                    let listed = Some(Version { length, modified: time, ..Version::default() }.into());
                    strays.files.push(Item { listed, ..item });
                }
            }
        }
        strays.folders.reverse();
        Ok(strays)
    }
}

//! Who has which name in this run, and who wants it.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use crate::store::spelling::fold;

/// The owner of a name that is a folder on the way to a file.
pub const FOLDER: u64 = 0;

#[derive(Clone, Copy, Default)]
pub struct Entry {
    /// Until it is taken, the first source that wanted it.
    pub owner: u64,
    /// A hash of the name as it was first written.
    spelling: u32,
    pub is_taken: bool,
    /// More than one source has a use for it.
    pub is_contested: bool,
    /// Its owner has taken it more than once.
    pub is_repeated: bool,
    /// There was no such file when it was taken.
    pub was_free: bool,
}

/// A hash stands for each name. A tree of them takes about 40 bytes a name, and never needs twice that to grow.
pub struct NameTable {
    entries: BTreeMap<u64, Entry>,
    hasher: RandomState,
    /// Whether names that differ only in case or in Unicode form are one file. Not known until two such meet.
    pub folds: Option<bool>,
    pub has_contests: bool,
}

/// Where a name is, or would be, in the table.
#[derive(Clone, Copy)]
pub struct Key {
    folded: u64,
    exact: u64,
}

impl NameTable {
    pub fn new(folds: Option<bool>) -> Self {
        Self { entries: BTreeMap::new(), hasher: RandomState::new(), folds, has_contests: false }
    }

    pub fn key(&self, path: &str) -> Key {
        Key { folded: self.hasher.hash_one((true, fold(path))), exact: self.hasher.hash_one((false, path)) }
    }

    pub fn has_other_spelling(&self, key: Key) -> bool {
        self.entries.get(&key.folded).is_some_and(|entry| entry.spelling != key.exact as u32)
    }

    fn index(&self, key: Key) -> u64 {
        if self.folds == Some(false) && self.has_other_spelling(key) { key.exact } else { key.folded }
    }

    pub fn get(&self, key: Key) -> Option<Entry> {
        self.entries.get(&self.index(key)).copied()
    }

    /// Notes that `owner` has a use for the name.
    pub fn want(&mut self, key: Key, owner: u64) -> &mut Entry {
        let new = Entry { owner, spelling: key.exact as u32, ..Entry::default() };
        let entry = self.entries.entry(self.index(key)).or_insert(new);
        entry.is_contested |= entry.owner != owner;
        self.has_contests |= entry.is_contested;
        entry
    }

    /// `None` if another has it.
    pub fn take(&mut self, key: Key, owner: u64, is_free: bool) -> Option<Entry> {
        let entry = self.want(key, owner);
        if !entry.is_taken {
            *entry = Entry { owner, is_taken: true, was_free: is_free, ..*entry };
        } else if entry.owner == owner {
            entry.is_repeated = true;
        }
        (entry.owner == owner).then_some(*entry)
    }
}

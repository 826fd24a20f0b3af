//! The dated names under which `existing: 'keep-both'` has kept further files of one name.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

use super::folder::Folder;
use super::names::{dated_name, without_date};

type ByName = HashMap<String, BTreeSet<String>>;

/// By folder, each of which is read once in a run.
pub struct Editions {
    folders: Mutex<HashMap<String, ByName>>,
    is_one_run: bool,
}

fn read(folder: &Folder) -> io::Result<ByName> {
    let mut all = ByName::new();
    for entry in folder.dir.entries()? {
        if let Ok(name) = entry?.file_name().into_string()
            && let Some(key) = without_date(&name)
        {
            all.entry(key).or_default().insert(name);
        }
    }
    Ok(all)
}

impl Editions {
    pub fn new(is_one_run: bool) -> Self {
        Self { folders: Mutex::default(), is_one_run }
    }

    fn with<T>(&self, folder: &Folder, work: impl FnOnce(&mut ByName) -> T) -> io::Result<T> {
        let mut folders = self.folders.lock();
        let mut all = folders.remove(&folder.path).map_or_else(|| read(folder), Ok)?;
        let result = work(&mut all);
        folders.extend(self.is_one_run.then(|| (folder.path.clone(), all)));
        Ok(result)
    }

    /// The latest first.
    pub fn of(&self, folder: &Folder, name: &str) -> io::Result<Vec<String>> {
        self.with(folder, |all| all.get(&dated_name(name, UNIX_EPOCH)).into_iter().flatten().rev().cloned().collect())
    }

    /// Gives out a new name: with this time, or with the next second that is free.
    pub fn add(&self, folder: &Folder, name: &str, time: SystemTime) -> io::Result<String> {
        self.with(folder, |all| {
            let taken = all.entry(dated_name(name, UNIX_EPOCH)).or_default();
            let times = (0..=taken.len() as u64).flat_map(|later| time.checked_add(Duration::from_secs(later)));
            let free = times.map(|time| dated_name(name, time)).find(|name| !taken.contains(name));
            let new = free.unwrap_or_else(|| dated_name(name, SystemTime::now()));
            taken.insert(new.clone());
            new
        })
    }
}

//! What the names and labels in the directory tell of earlier runs. It takes a pass over the directory,
//! so it is asked only when looking at an item's own names does not settle the matter.

use std::collections::{HashMap, HashSet};
use std::io;

use super::rules::without_suffix;
use crate::store::folder::Folder;
use crate::store::found::Found;
use crate::store::hashes::fingerprint;
use crate::store::spelling::fold;

#[derive(Default)]
pub struct Siblings {
    /// The plain names of which there is a suffixed one.
    contested: HashSet<u64>,
    /// By plain name and source: a suffix that the source does not lead to, such as that of an expired signed URL.
    suffixes: HashMap<(u64, u64), u32>,
}

fn key(plain: &str) -> u64 {
    fingerprint(&[plain])
}

/// As in `report-20240131.csv`.
fn is_date(suffix: u32) -> bool {
    matches!(suffix >> 24, 0x19 | 0x20) && format!("{suffix:x}").bytes().all(|digit| digit.is_ascii_digit())
}

fn for_each_name(root: &Folder, mut visit: impl FnMut(String) -> io::Result<()>) -> io::Result<()> {
    match root.dir.entries() {
        Ok(mut entries) => entries.try_for_each(|entry| entry?.file_name().into_string().map_or(Ok(()), &mut visit)),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        Err(error) => Err(error),
    }
}

impl Siblings {
    pub fn of(root: &Folder) -> io::Result<Self> {
        let mut siblings = Self::default();
        for_each_name(root, |name| {
            let Some((plain, suffix)) = without_suffix(&name) else { return Ok(()) };
            let Some(found) = Found::under(root, &name)?.filter(|found| found.is_file) else { return Ok(()) };
            match found.owner() {
                Some(owner) if owner as u32 != suffix => drop(siblings.suffixes.insert((key(&plain), owner), suffix)),
                None if is_date(suffix) => {}
                _ => drop(siblings.contested.insert(key(&fold(&plain)))),
            }
            Ok(())
        })?;
        Ok(siblings)
    }

    pub fn show_contest(&self, plain: &str) -> bool {
        self.contested.contains(&key(&fold(plain)))
    }

    pub fn suffix_of(&self, plain: &str, source: u64) -> Option<u32> {
        self.suffixes.get(&(key(plain), source)).copied()
    }
}

/// The name of each source's file, for names that servers chose. Of several it is the one with the latest time.
pub fn names_by_source(root: &Folder) -> io::Result<HashMap<u64, Box<str>>> {
    let mut latest = HashMap::new();
    for_each_name(root, |name| {
        if let Some(label) = Found::under(root, &name)?.and_then(|found| found.label)
            && latest.get(&label.source).is_none_or(|(modified, _)| *modified < label.modified)
        {
            latest.insert(label.source, (label.modified, name.into()));
        }
        Ok(())
    })?;
    Ok(latest.into_iter().map(|(source, (_, name))| (source, name)).collect())
}

//! What naming needs to know from the disk.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use super::siblings::{Siblings, names_by_source};
use crate::model::{Location, Result};
use crate::store::errors::if_found;
use crate::store::folder::{Folder, Folders, split};
use crate::store::found::Found;
use crate::store::label;
use crate::store::opening::open_options;
use crate::store::partial::{self, PREFIX, Partial};
use crate::store::settings::Settings;

/// Whose a name is, going by its file or else its partial file.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    Nobody,
    Own { is_finished: bool },
    Other,
    Unknown,
}

pub struct Survey {
    folders: Arc<Folders>,
    is_dry_run: bool,
    /// Never true outside a run, where the directory may change between any two calls.
    was_empty: Option<bool>,
    siblings: Option<Siblings>,
    names_by_source: Option<HashMap<u64, Box<str>>>,
}

impl Survey {
    pub fn new(folders: Arc<Folders>, settings: &Settings) -> Self {
        let was_empty = (!settings.is_one_run).then_some(false);
        Self { folders, is_dry_run: settings.is_dry_run, was_empty, siblings: None, names_by_source: None }
    }

    /// Should another program add a file meanwhile, the commit still finds it.
    pub fn was_empty(&mut self) -> Result<bool> {
        if self.was_empty.is_none() {
            let is_empty = |root: Arc<Folder>| root.dir.entries().is_ok_and(|mut entries| entries.next().is_none());
            self.was_empty = Some(self.folders.find("")?.is_none_or(is_empty));
        }
        Ok(self.was_empty == Some(true))
    }

    /// Gives the default if there is no folder for `path`, or nothing from before the run.
    fn ask<T: Default>(&mut self, path: &str, question: impl FnOnce(&Arc<Folder>, &str) -> io::Result<T>) -> Result<T> {
        let folder = if self.was_empty()? { None } else { self.folders.find(path)? };
        let Some(folder) = folder else { return Ok(T::default()) };
        let answer = question(&folder, split(path).1);
        if path.is_empty() {
            self.folders.check_root(answer)
        } else {
            answer.map_err(|error| self.folders.cannot_write(path, &error))
        }
    }

    pub fn has(&mut self, path: &str) -> Result<bool> {
        self.ask(path, |folder, name| folder.has(name))
    }

    pub fn is_marked_as_contested(&mut self, name: &str) -> Result<bool> {
        self.ask(name, |root, name| {
            let is_noted = Found::under(root, name)?.is_some_and(|found| found.is_noted_as_contested);
            Ok(is_noted || root.open(name).is_ok_and(|file| label::is_marked_as_contested(&file)))
        })
    }

    /// For when another run turns out to be at work in the directory.
    pub fn distrust(&mut self) {
        self.was_empty = Some(false);
    }

    pub fn holder(&mut self, name: &str, location: &Location, source: u64) -> Result<Holder> {
        let is_dry_run = self.is_dry_run;
        let holder = self.ask(name, |root, name| {
            Ok(match Found::under(root, name)?.map(|found| found.owner()) {
                Some(Some(owner)) if owner == source => Some(Holder::Own { is_finished: true }),
                Some(Some(_)) => Some(Holder::Other),
                Some(None) => Some(Holder::Unknown),
                None => match partial::read_record(root, name)? {
                    Some(record) if record.is_of(location) => Some(Holder::Own { is_finished: false }),
                    Some(_) => Some(Holder::Other),
                    None => {
                        // Bytes without a record are nobody's, and their URL may now get another name.
                        let _ = (!is_dry_run).then(|| Partial::clear(root, name));
                        None
                    }
                },
            })
        })?;
        Ok(holder.unwrap_or(Holder::Nobody))
    }

    pub fn siblings(&mut self) -> Result<&Siblings> {
        let siblings = match self.siblings.take() {
            Some(siblings) => siblings,
            None => self.ask("", |root, _| Siblings::of(root))?,
        };
        Ok(self.siblings.insert(siblings))
    }

    pub fn name_of(&mut self, source: u64) -> Result<Option<String>> {
        let names = match self.names_by_source.take() {
            Some(names) => names,
            None => self.ask("", |root, _| names_by_source(root))?,
        };
        Ok(self.names_by_source.insert(names).get(&source).map(|name| name.to_string()))
    }

    /// Whether the directory ignores case. Only trying tells, on a network or FUSE mount.
    pub fn ignores_case(&self) -> Result<bool> {
        if self.is_dry_run {
            return Ok(false);
        }
        let root = self.folders.find_or_make("")?;
        let name = format!("{PREFIX}{:016x}.case", fastrand::u64(..));
        let probe = || {
            root.dir.open_with(&name, open_options().write(true).create_new(true))?;
            let answer = root.has(&name.to_uppercase());
            if_found(root.dir.remove_file(&name)).and(answer)
        };
        match probe() {
            // Nothing can be saved there, but a rerun may still find that nothing has to be.
            Err(error)
                if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem) =>
            {
                Ok(false)
            }
            answer => self.folders.check_root(answer),
        }
    }
}

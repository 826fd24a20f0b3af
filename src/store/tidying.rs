//! What the directory does for files that are to go, here or on their server. All of it blocks.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::book::Note;
use super::label::{Label, since_epoch};

use super::directory::Directory;
use super::errors::{if_found, write_failure};
use super::folder::split;
use super::found::Found;
use super::{book, hashes, system};
use crate::model::{Item, Result};

pub struct Backdated {
    file: File,
    own: SystemTime,
}

impl Backdated {
    /// Whether the file has not got its own time back meanwhile.
    pub fn holds(&self) -> bool {
        self.file
            .metadata()
            .and_then(|it| it.modified())
            .is_ok_and(|now| since_epoch(now).as_secs() != since_epoch(self.own).as_secs())
    }
}

impl Drop for Backdated {
    fn drop(&mut self) {
        // With the wrong time it is only compared again.
        let _ = self.file.set_modified(self.own);
    }
}

impl Directory {
    /// Each name in a folder, and whether it is a folder itself. A link is none.
    pub fn names_in(&self, path: &str) -> Result<Vec<(String, bool)>> {
        let Some(folder) = self.0.folders.find(&format!("{}/", path.trim_end_matches('/')))? else {
            return Ok(Vec::new());
        };
        let mut names = Vec::new();
        let read = folder.dir.entries().and_then(|entries| {
            for entry in entries {
                let entry = entry?;
                let is_folder = if_found(entry.file_type())?.is_some_and(|kind| kind.is_dir());
                names.extend(entry.file_name().into_string().map(|name| (name, is_folder)));
            }
            Ok(())
        });
        match read {
            // Such as lost+found. Nothing in it can be shown to be ours.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(Vec::new()),
            read => {
                read.map(|()| names).map_err(|error| write_failure(&format!("Cannot read the folder {path:?}"), &error))
            }
        }
    }

    /// The length and time of the file at the item's `path`, if it was saved from the item and is as it was then.
    pub fn unedited_copy_of(&self, item: &Item) -> Result<Option<(u64, SystemTime)>> {
        let path = item.path.as_deref().unwrap_or_default();
        let Some(folder) = self.0.folders.find(path)? else { return Ok(None) };
        let found = Found::under(&folder, split(path).1).map_err(|error| self.0.folders.cannot_write(path, &error))?;
        let found = found.filter(|found| found.intact_label(hashes::of_source(&item.location)).is_some());
        Ok(found.and_then(|found| Some((found.length, UNIX_EPOCH.checked_add(found.modified)?))))
    }

    /// `None` if there is no such copy.
    pub fn delete_copy_of(&self, item: &Item) -> Result<Option<()>> {
        let path = item.path.as_deref().unwrap_or_default();
        let Some((_, folder)) = self.unedited_copy_of(item)?.zip(self.0.folders.find(path)?) else { return Ok(None) };
        if self.0.settings.is_dry_run {
            return Ok(Some(()));
        }
        if_found(folder.dir.remove_file(split(path).1))
            .map_err(|error| write_failure(&format!("Cannot delete {path:?}"), &error))
    }

    pub fn delete_if_empty(&self, path: &str) {
        if let Ok(Some(parent)) = self.0.folders.find(path)
            && !self.0.settings.is_dry_run
        {
            if self.names_in(path).is_ok_and(|names| matches!(&names[..], [(name, _)] if name == book::NAME)) {
                let _ = parent.dir.remove_file(format!("{}/{}", split(path).1, book::NAME));
            }
            // It fails if there is anything else in it.
            let _ = parent.dir.remove_dir(split(path).1);
        }
    }

    /// For a copy whose source is to go. It then counts as edited, so that it is never deleted as a stray.
    pub fn hand_over(&self, path: &str) -> Result<()> {
        let Some(folder) = self.0.folders.find(path)? else { return Ok(()) };
        let (name, cannot_write) = (split(path).1, |error| self.0.folders.cannot_write(path, &error));
        let Some(Found { label: Some(label), is_noted_as_contested: is_contested, .. }) =
            Found::under(&folder, name).map_err(cannot_write)?
        else {
            return Ok(());
        };
        let label = Label { length: u64::MAX, ..label };
        let mark = || match folder.open_to_touch(name)? {
            file if Label::read(&file).is_some() => {
                system::while_writable(&file, || label.write(&file)).and_then(|()| system::flush_file(&file))
            }
            _ => folder.book.replace(&folder.dir, name, Note { label, is_contested }),
        };
        if_found(mark()).map(drop).map_err(cannot_write)
    }

    /// Gives a file an earlier time for a while. If its server then shows that too, the two are one file.
    pub fn backdate(&self, path: &str) -> Result<Backdated> {
        let folder = self.0.folders.find(path)?;
        let backdate = || {
            let file = folder.ok_or(ErrorKind::NotFound)?.open_to_touch(split(path).1)?;
            // Another run that does the same would put back the wrong time.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(ErrorKind::ResourceBusy.into());
            }
            let own = file.metadata()?.modified()?;
            let offset = Duration::from_secs(fastrand::u64(60..86_400));
            file.set_modified(own.checked_sub(offset).ok_or(ErrorKind::InvalidData)?)?;
            Ok(Backdated { file, own })
        };
        backdate().map_err(|error| write_failure(&format!("Cannot tell {path:?} from its server's file"), &error))
    }

    /// Flushes a file that is there already, and the names that lead to it.
    pub fn make_durable(&self, path: &str) -> Result<()> {
        let check = |result: std::io::Result<()>| result.map_err(|error| self.0.folders.cannot_write(path, &error));
        let ancestors = std::iter::successors(Some(path), |path| Some(split(path).0).filter(|rest| !rest.is_empty()));
        for (level, path) in ancestors.enumerate() {
            let Some(folder) = self.0.folders.find(path)? else { continue };
            let flush = || {
                let file = if level == 0 { if_found(folder.open_to_touch(split(path).1))? } else { None };
                file.iter().try_for_each(|file| system::flush_file(file).and_then(|()| system::flush_drive(file)))?;
                system::flush_folder(&folder.dir)
            };
            check(flush())?;
        }
        Ok(())
    }
}

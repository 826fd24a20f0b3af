//! What lies under a name, and what can be told of it without reading it.

use std::fs::File;
use std::io;
use std::time::{Duration, SystemTime};

use super::errors::{if_found, if_possible};
use super::folder::Folder;
use super::hashes;
use super::label::{self, Label, since_epoch};
use crate::model::Version;

pub struct Found {
    /// False for a link, a folder and anything else that is never opened.
    pub is_file: bool,
    pub length: u64,
    pub modified: Duration,
    pub label: Option<Label>,
    /// That of a file with attributes is not read unless it is needed.
    pub is_noted_as_contested: bool,
}

impl Found {
    pub fn under(folder: &Folder, name: &str) -> io::Result<Option<Self>> {
        let Some(metadata) = if_found(folder.dir.symlink_metadata(name))? else { return Ok(None) };
        let file = if metadata.is_file() { if_possible(folder.open(name))? } else { None };
        let (is_file, length, modified) =
            (metadata.is_file(), metadata.len(), since_epoch(metadata.modified()?.into_std()));
        let attribute = file.as_ref().and_then(Label::read);
        let in_book = || if_possible(folder.book.find(&folder.dir, name, length, modified));
        let note = if is_file && attribute.is_none() { in_book()?.flatten() } else { None };
        let (label, is_noted_as_contested) =
            (attribute.or(note.map(|it| it.label)), note.is_some_and(|it| it.is_contested));
        Ok(Some(Self { is_file, length, modified, label, is_noted_as_contested }))
    }

    /// Whether `file` has not been replaced or changed since.
    pub fn is_still(&self, file: &File) -> bool {
        file.metadata()
            .is_ok_and(|now| now.len() == self.length && now.modified().ok().map(since_epoch) == Some(self.modified))
    }

    pub fn owner(&self) -> Option<u64> {
        self.label.map(|label| label.source)
    }

    /// Its label, if that is of `source` and the file has not been edited since.
    pub fn intact_label(&self, source: u64) -> Option<Label> {
        self.label.filter(|label| label.source == source && label.describes(self.length, self.modified))
    }

    pub fn has_stamp(&self, stamp: u32) -> bool {
        self.modified.subsec_nanos() == stamp
    }

    pub fn is_of_second(&self, time: SystemTime) -> bool {
        self.modified.as_secs() == since_epoch(time).as_secs()
    }

    /// Whether its label or its stamp shows it to be this version of this source.
    pub fn is_marked_as(&self, source: u64, url: &str, version: &Version) -> bool {
        let Some(validator) = &version.validator else { return false };
        let is_of_time = version.modified.is_some_and(|time| self.is_of_second(time));
        let compressed = version.as_compressed().filter(|_| is_of_time).as_ref().and_then(hashes::of_version);
        let mut hashes = hashes::all_of_version(version).filter(|_| !version.has_weak_validator()).chain(compressed);
        if let Some(labelled) = self.intact_label(source).and_then(|label| label.version) {
            return hashes.any(|hash| hash == labelled);
        }
        // Format 1 decoded nothing, so only the length tells that it saved the same form.
        let has_format_1_stamp = version.length == Some(self.length)
            && version.modified.is_none_or(|time| self.is_of_second(time))
            && self.has_stamp(label::format_1_stamp(url, validator));
        has_format_1_stamp || hashes.any(|hash| self.has_stamp(label::stamp(source, Some(hash))))
    }

    /// Whether nothing but its length and a whole-second time speaks for it, as after wget or `tar`.
    pub fn looks_like(&self, source: u64, version: &Version) -> bool {
        self.owner().is_none_or(|owner| owner == source)
            && self.intact_label(source).is_none()
            && self.has_stamp(0)
            && version.validator.is_some()
            && version.length == Some(self.length)
            && version.modified.is_some_and(|time| self.is_of_second(time))
    }

    /// Whether it has the time that an item gives. Whole seconds decide only if the label knows no better.
    pub fn has_time(&self, source: u64, time: SystemTime) -> bool {
        match self.intact_label(source) {
            Some(Label { listed: Some(listed), modified, .. }) => {
                listed == hashes::of_time(time) || modified == since_epoch(time)
            }
            _ => self.owner().is_none_or(|owner| owner == source) && self.is_of_second(time),
        }
    }
}

//! A file that is already there: whether it is the right one, and what happens if it is not.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::book::Note;
use super::folder::{Folder, split};
use super::found::Found;
use super::hashes;
use super::label::{self, Label};
use super::reading;
use super::settings::{Existing, Saved, Status};
use super::target::Target;
use crate::model::{Code, Failure, Remedy, Result, Verifier, Version};

pub struct OnDisk {
    target: Arc<Target>,
    folder: Arc<Folder>,
    found: Found,
    /// It has the plain name and no known owner, and the item has a suffixed name to fall back on.
    is_alternative: bool,
    /// Its path, if it is one of those that were kept beside the item's name.
    edition: Option<String>,
}

impl OnDisk {
    pub(super) fn find(target: &Arc<Target>, folder: &Arc<Folder>) -> Result<Option<Self>> {
        let own = target.check(Found::under(folder, target.name()))?;
        let is_alternative = own.is_none();
        let found = match (own, &target.claim.alternative) {
            (None, Some(plain)) => target
                .check(Found::under(folder, plain))?
                .filter(|found| found.is_file && found.owner().is_none_or(|owner| owner == target.source)),
            (own, _) => own,
        };
        let file = match found {
            Some(found) => {
                Some(Self { target: target.clone(), folder: folder.clone(), found, is_alternative, edition: None })
            }
            None => Self::editions(target, folder, None)?.next().transpose()?,
        };
        target.has_seen_file.store(file.is_some(), Relaxed);
        Ok(file)
    }

    /// The files that were kept beside the item's name, the latest first. With `length`, only those of that.
    fn editions<'a>(
        target: &'a Arc<Target>,
        folder: &'a Arc<Folder>,
        length: Option<u64>,
    ) -> Result<impl Iterator<Item = Result<Self>> + 'a> {
        let names =
            target.keeps_both().then(|| target.check(target.context.editions.of(folder, target.name()))).transpose()?;
        let fits = move |name: &String| {
            length.is_none_or(|length| folder.dir.symlink_metadata(name).is_ok_and(|it| it.len() == length))
        };
        Ok(names.into_iter().flatten().filter(fits).filter_map(|name| {
            let (found, edition) = (target.check(Found::under(folder, &name)).transpose()?, Some(target.beside(&name)));
            Some(found.map(|found| Self {
                target: target.clone(),
                folder: folder.clone(),
                found,
                is_alternative: false,
                edition,
            }))
        }))
    }

    /// The first verdict on this file, or on one that was kept beside it.
    fn or_editions(
        &self,
        length: Option<u64>,
        judge: impl Fn(&Self) -> Result<Option<Saved>>,
    ) -> Result<Option<Saved>> {
        if let Some(saved) = judge(self)? {
            return Ok(Some(saved));
        }
        Self::editions(&self.target, &self.folder, length)?
            .find_map(|file| file.and_then(|it| judge(&it)).transpose())
            .transpose()
    }

    /// Whether it is another URL's, and has come since the name was found free. The commit sorts that out.
    pub(super) fn is_of_other_run(&self) -> bool {
        let Target { item, claim, .. } = &*self.target;
        item.path.is_none() && !claim.is_occupied && self.edition.is_none() && self.is_of_other_url()
    }

    fn is_of_other_url(&self) -> bool {
        self.found.owner().is_some_and(|owner| owner != self.target.source)
    }

    /// Whether the item fails if this differs.
    pub fn is_protected(&self) -> bool {
        self.target.context.settings.existing == Existing::Fail && !self.is_alternative
    }

    /// Whether a server could show it to be right, where the item itself could not.
    pub fn may_be_current(&self) -> bool {
        let item = &self.target.item;
        let is_listed = item.listed.as_ref().is_some_and(|listed| listed.validator.is_some());
        // One that was saved while it was fresh has nothing to hold its listing against.
        let has_listing_told = is_listed && self.found.label.is_some_and(|label| label.listed.is_some());
        self.found.is_file && item.checksums.is_empty() && !has_listing_told && self.trusts_marks()
    }

    /// `Some` if the file is shown to be of this version, or may stay as it is. An error if it is shown to differ
    /// and may not be replaced. `None` if it has to be fetched. Called with what `stat` and then `read` say.
    pub fn judge(&self, version: &Version) -> Result<Option<Saved>> {
        self.or_editions(version.length, |file| file.judge_version(version))
    }

    pub fn differs_in_length(&self, version: &Version) -> bool {
        version.length.is_some_and(|length| length != self.found.length)
    }

    fn trusts_marks(&self) -> bool {
        !self.target.context.settings.trusts_only_bytes
    }

    fn judge_version(&self, version: &Version) -> Result<Option<Saved>> {
        if self.is_skipped() {
            return Ok(Some(self.saved(Status::Skipped)));
        }
        if !self.found.is_file || self.differs_in_length(version) {
            return self.differs(true);
        }
        // A checksum outranks what a server says, and it has not vouched for this file.
        if !self.target.item.checksums.is_empty() || !self.trusts_marks() || !self.is_of(version) {
            return Ok(None);
        }
        self.keep(self.target.label(Some(version)))
    }

    /// As `judge`, going by the item alone.
    pub(super) fn judge_locally(&self) -> Result<Option<Saved>> {
        self.or_editions(self.target.item.known_length(), Self::judge_by_item)
    }

    fn judge_by_item(&self) -> Result<Option<Saved>> {
        let Target { item, source, .. } = &*self.target;
        if self.is_skipped() {
            return Ok(Some(self.saved(Status::Skipped)));
        }
        if !self.found.is_file {
            return self.differs(false);
        }
        if !self.trusts_marks() {
            return Ok(None);
        }
        if !item.checksums.is_empty() {
            return if self.meets_checksums()? { self.keep(self.target.label(None)) } else { self.differs(false) };
        }
        let is_as_given = !self.is_alternative
            && item.size == Some(self.found.length)
            && item.modified.is_some_and(|time| self.found.has_time(*source, time));
        let is_as_listed = item.listed.as_deref().is_some_and(|listed| self.is_as_listed(listed));
        if is_as_given || is_as_listed { self.keep(self.target.label(None)) } else { Ok(None) }
    }

    /// As `judge`, going by the bytes of a finished download. `is_labelled` is whether that could take a label.
    /// One that `is_only_copy` is never dropped for a file that differs from it.
    pub(super) fn judge_bytes(
        &self,
        file: &File,
        label: Label,
        version: &Version,
        is_labelled: bool,
        is_only_copy: bool,
    ) -> Result<Option<Saved>> {
        if self.is_skipped() && !is_only_copy {
            return Ok(Some(self.saved(Status::Skipped)));
        }
        let same = self.or_editions(Some(label.length), |old| match old.open_if_same(file, label.length) {
            Ok(Some(existing)) if old.adopt()? => {
                self.target.mark(&existing, label, version).into_iter().for_each(|label| old.note(label));
                Ok(Some(old.unchanged()))
            }
            Err(error) if self.is_protected() => self.target.check(Err(error)),
            _ => Ok(None),
        })?;
        if same.is_some() {
            return Ok(same);
        }
        match self.differs(!is_labelled) {
            Ok(Some(_)) if is_only_copy => Err(self.in_the_way()),
            verdict => verdict,
        }
    }

    pub(super) fn open_if_same(&self, file: &File, length: u64) -> std::io::Result<Option<File>> {
        if !self.found.is_file || self.found.length != length {
            return Ok(None);
        }
        let existing = self.folder.open_to_touch(split(self.path()).1)?;
        Ok(reading::have_same_bytes(&existing, file, length)?.then_some(existing))
    }

    /// Whether saving the item puts an end to this file.
    pub(super) fn is_in_the_way(&self) -> bool {
        !self.is_alternative && self.edition.is_none()
    }

    fn path(&self) -> &str {
        let alternative = self.target.claim.alternative.as_ref().filter(|_| self.is_alternative);
        alternative.or(self.edition.as_ref()).unwrap_or(&self.target.claim.path)
    }

    fn is_skipped(&self) -> bool {
        self.target.context.settings.existing == Existing::Skip && !self.is_alternative
    }

    fn is_of(&self, version: &Version) -> bool {
        let Target { item, source, .. } = &*self.target;
        self.found.is_marked_as(*source, item.location.as_str(), version)
            || (!self.is_alternative && self.found.looks_like(*source, version))
    }

    fn is_as_listed(&self, listed: &Version) -> bool {
        let labelled = self.found.intact_label(self.target.source).and_then(|label| label.listed);
        listed.length.is_none_or(|length| length == self.found.length)
            && labelled.map_or_else(|| self.is_of(listed), |hash| hashes::of_version(listed) == Some(hash))
    }

    fn meets_checksums(&self) -> Result<bool> {
        let Target { item, source, .. } = &*self.target;
        let hash = Some(hashes::of_checksums(&item.checksums));
        let label = self.found.intact_label(*source);
        if label.is_some_and(|label| label.checksums == hash) || self.found.has_stamp(label::stamp(*source, hash)) {
            return Ok(true);
        }
        let mut verifier = Verifier::new(&item.checksums);
        let file = self.folder.open(split(self.path()).1);
        self.target.check(file.and_then(|file| reading::hash(&file, 0..self.found.length, &mut verifier)))?;
        Ok(verifier.verify().is_ok())
    }

    fn adopt(&self) -> Result<bool> {
        if self.is_alternative {
            self.target.context.namer.lock().adopt(self.path(), self.target.source)
        } else {
            Ok(true)
        }
    }

    /// For a file that is right. Its label gains what `new` adds, and its time stays.
    fn keep(&self, new: Label) -> Result<Option<Saved>> {
        if !self.adopt()? {
            return Ok(None);
        }
        let old = self.found.intact_label(new.source);
        let Found { length, modified, .. } = self.found;
        let old = old.unwrap_or(Label { source: new.source, length, modified, ..Label::default() });
        let label = Label { version: new.version.or(old.version), listed: new.listed.or(old.listed), ..old };
        if Some(label) != self.found.label
            && !self.target.context.settings.is_dry_run
            && let Ok(file) = self.folder.open(split(self.path()).1)
            && self.found.is_still(&file)
            && label.write(&file).is_err()
        {
            self.note(label);
        }
        Ok(Some(self.unchanged()))
    }

    fn note(&self, label: Label) {
        let note = Note { label, is_contested: self.found.is_noted_as_contested };
        self.folder.book.add(&self.folder.dir, split(self.path()).1, note);
    }

    fn unchanged(&self) -> Saved {
        self.saved(Status::Unchanged)
    }

    fn saved(&self, status: Status) -> Saved {
        Saved { path: self.path().into(), status, bytes: self.found.length }
    }

    /// Replace it, count it as done, or fail.
    fn differs(&self, may_lack_label: bool) -> Result<Option<Saved>> {
        let Target { context, item, source, claim, .. } = &*self.target;
        if self.is_alternative || matches!(context.settings.existing, Existing::Overwrite | Existing::KeepBoth) {
            return Ok(None);
        }
        // A URL listed twice is no error, even if the server's answer changes in between.
        let is_own_copy = context.settings.is_one_run
            && self.trusts_marks()
            && item.checksums.is_empty()
            && self.found.owner().map_or(may_lack_label, |owner| owner == *source)
            && context.namer.lock().entry(&claim.path)?.is_some_and(|entry| entry.is_repeated && entry.was_free);
        if is_own_copy {
            return Ok(Some(self.unchanged()));
        }
        Err(self.in_the_way())
    }

    fn in_the_way(&self) -> Failure {
        let message = format!("{:?} is already there and differs", self.target.claim.path);
        match self.is_of_other_url() {
            true => Failure::new(Code::FileExists, message + ": it came from another URL").with_remedy(Remedy::OwnPath),
            false => Failure::new(Code::FileExists, message),
        }
    }
}

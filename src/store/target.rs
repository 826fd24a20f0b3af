//! An item and its name: what a destination, the file on disk and the staged file all refer to.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::context::Context;
use super::folder::{Folder, split};
use super::hashes;
use super::label::{self, Label, since_epoch};
use super::names::{Claim, kept_name};
use super::settings::{Existing, Saved, Status};
use crate::model::{Item, Result, Version};

pub struct Target {
    pub context: Arc<Context>,
    pub item: Arc<Item>,
    /// The hash of the item's identity.
    pub source: u64,
    pub claim: Claim,
    /// Whether anything has been seen under the name, or the alternative one.
    pub has_seen_file: AtomicBool,
    pub has_made_partial: AtomicBool,
}

impl Target {
    pub fn new(context: &Arc<Context>, item: &Arc<Item>, source: u64, claim: Claim) -> Arc<Self> {
        let (context, item, has_seen_file) = (context.clone(), item.clone(), claim.is_occupied.into());
        Arc::new(Self { context, item, source, claim, has_seen_file, has_made_partial: false.into() })
    }

    /// The name that it has to make do with, now that another run has given its own to another URL.
    pub fn after_other_run(&self) -> Result<Option<Arc<Self>>> {
        let Self { context, item, source, claim, .. } = self;
        let is_sure = context.has_whole_list.load(Relaxed) && !claim.is_suggested;
        let claim = context.namer.lock().claim_after_other_run(&item.location, *source, &claim.path, is_sure)?;
        Ok(claim.map(|claim| Self::new(context, item, *source, claim)))
    }

    /// A name beside its own, the same for the same file on every run.
    pub fn aside(&self, label: Label, version: &Version, attempt: u8) -> Arc<Self> {
        let time = version.modified.map_or(0, hashes::of_time);
        let suffix = hashes::fingerprint(&[&format!("{} {} {time} {attempt}", self.source, label.length)]) as u32;
        self.renamed(&kept_name(self.name(), suffix))
    }

    /// A new name beside its own, for a file that differs from all that have been kept under that.
    pub fn next_edition(&self, folder: &Folder, modified: Option<SystemTime>) -> Result<Arc<Self>> {
        Ok(self.renamed(&self.check(self.context.editions.add(folder, self.name(), self.time_or_now(modified)))?))
    }

    pub fn time_or_now(&self, modified: Option<SystemTime>) -> SystemTime {
        self.time_given(modified).unwrap_or_else(SystemTime::now)
    }

    fn time_given(&self, modified: Option<SystemTime>) -> Option<SystemTime> {
        self.item.modified.or(modified).or(self.item.listed.as_ref().and_then(|it| it.modified))
    }

    fn renamed(&self, name: &str) -> Arc<Self> {
        Self::new(&self.context, &self.item, self.source, Claim { path: self.beside(name), ..Claim::default() })
    }

    /// The path of another name in its folder.
    pub fn beside(&self, name: &str) -> String {
        format!("{}{name}", &self.claim.path[..self.claim.path.len() - self.name().len()])
    }

    pub fn keeps_both(&self) -> bool {
        self.context.settings.existing == Existing::KeepBoth
    }

    pub fn is_contested(&self) -> bool {
        let is_contested = || {
            self.context.namer.lock().entry(&self.claim.path).is_ok_and(|entry| entry.is_some_and(|it| it.is_contested))
        };
        self.item.path.is_none() && self.context.has_contests.load(Relaxed) && is_contested()
    }
    pub fn name(&self) -> &str {
        split(&self.claim.path).1
    }

    pub fn check<T>(&self, result: io::Result<T>) -> Result<T> {
        result.map_err(|error| self.context.folders.cannot_write(&self.claim.path, &error))
    }

    pub fn may_meet_file(&self) -> bool {
        self.has_seen_file.load(Relaxed)
    }

    pub fn saved(&self, bytes: u64) -> Saved {
        Saved { path: self.claim.path.clone(), status: Status::Downloaded, bytes }
    }

    /// It still lacks the file's length and time.
    pub fn label(&self, version: Option<&Version>) -> Label {
        Label {
            source: self.source,
            version: version.and_then(hashes::of_version),
            listed: self
                .item
                .listed
                .as_deref()
                .and_then(hashes::of_version)
                .or(self.item.modified.map(hashes::of_time)),
            ..Label::default()
        }
    }

    /// Gives a file that is known to be right its time and its label. Gives the label back if it cannot be an
    /// attribute, and so is for the book.
    pub fn mark(&self, file: &File, label: Label, version: &Version) -> Option<Label> {
        let is_attached = self.attach(file, label, version);
        (!is_attached).then(|| time_of(file)).flatten().map(|modified| Label { modified, ..label })
    }

    fn attach(&self, file: &File, label: Label, version: &Version) -> bool {
        let given = self.time_given(version.modified);
        let proof = label.checksums.or(label.version);
        // In the past, so that even an edit within this tick of the clock changes it.
        let just_now = || Duration::from_secs(since_epoch(SystemTime::now()).as_secs().saturating_sub(1));
        let chosen = given.map(since_epoch).or_else(|| proof.map(|_| just_now()));
        let modified = chosen.or_else(|| time_of(file));
        let is_labelled = modified.is_some_and(|modified| Label { modified, ..label }.write(file).is_ok());
        let Some(time) = chosen else { return is_labelled };
        if is_labelled || (proof.is_none() && self.item.modified.is_some()) {
            set_time(file, time);
            return is_labelled;
        }
        // Without a proof the stamp still says that the server's time is not to be gone by.
        let stamped = Duration::new(time.as_secs(), label::stamp(self.source, proof));
        set_time(file, stamped);
        if proof.is_some() && time_of(file) != Some(stamped) {
            // The file system has coarse times, and what is left of the stamp would look like an edit.
            set_time(file, Duration::from_secs(time.as_secs()));
        }
        false
    }
}

fn time_of(file: &File) -> Option<Duration> {
    file.metadata().and_then(|metadata| metadata.modified()).ok().map(since_epoch)
}

fn set_time(file: &File, time: Duration) {
    if let Some(time) = UNIX_EPOCH.checked_add(time) {
        let _ = file.set_modified(time);
    }
}

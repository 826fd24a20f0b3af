//! Where one item goes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::context::Context;
use super::names::{Claim, dated_name};
use super::on_disk::OnDisk;
use super::partial::Partial;
use super::settings::{Existing, Names, Saved};
use super::staged::StagedFile;
use super::system;
use super::target::Target;
use crate::model::{Code, Failure, Item, Result, Version};

/// For a smaller file, asking how much room there is costs more than finding out by writing.
const SMALLEST_WEIGHED: u64 = 4 << 20;

/// Cheap to clone, small, and holds no descriptor: 100,000 may wait in a queue.
#[derive(Clone)]
pub struct Destination(Arc<Target>);

impl Destination {
    pub(super) fn new(context: &Arc<Context>, item: &Arc<Item>, source: u64, claim: Claim) -> Self {
        Self(Target::new(context, item, source, claim))
    }

    pub fn path(&self) -> &str {
        &self.0.claim.path
    }

    /// Where a dry run expects a download to go.
    pub fn planned_path(&self) -> String {
        let target = &self.0;
        match target.keeps_both() && self.is_occupied() {
            true => target.beside(&dated_name(target.name(), target.time_or_now(None))),
            false => self.path().into(),
        }
    }

    /// Whether `claim` found something under the name. No I/O.
    pub fn is_occupied(&self) -> bool {
        self.0.claim.is_occupied
    }

    /// Whether the server's answer decides the name, so that `renamed` has to come before `stage`.
    pub fn is_named_by_server(&self) -> bool {
        self.0.context.settings.names == Names::Server && self.0.item.path.is_none()
    }

    /// The destination for the name that a server suggests, which may be anything. Items may come in any order.
    pub fn renamed(&self, suggested: Option<&str>) -> Result<Self> {
        let Target { context, item, source, .. } = &*self.0;
        let claim = context.namer.lock().claim_suggested(&item.location, *source, suggested)?;
        let is_same = claim.path == self.path() && !self.0.claim.is_stand_in;
        Ok(if is_same { self.clone() } else { Self::new(context, item, *source, claim) })
    }

    /// Whether `renamed` has changed nothing, so that what `look` gave still holds.
    pub fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Settles the item without a server if that can be done: by `Existing::Skip`, the item's checksums, its `size`
    /// and `modified`, or its `listed` version. Blocks, and hashes the file if the item has checksums.
    /// Called once, after the claim, if `is_occupied`. An error is final, such as `FileExists`.
    pub fn settle_locally(&self) -> Result<Option<Saved>> {
        let Target { context, item, claim, .. } = &*self.0;
        let is_described = !item.checksums.is_empty() || item.modified.is_some() || item.listed.is_some();
        if claim.is_stand_in || !(is_described || context.settings.existing == Existing::Skip) {
            return Ok(None);
        }
        let Some(folder) = context.folders.find(&claim.path)? else { return Ok(None) };
        let saved = match OnDisk::find(&self.0, &folder)?.map_or(Ok(None), |file| file.judge_locally()) {
            // The file that is now wanted may well have another name.
            Err(failure)
                if failure.code == Code::FileExists && self.is_named_by_server() && !self.0.claim.is_suggested =>
            {
                None
            }
            saved => saved?,
        };
        if saved.is_some() && !context.settings.is_dry_run {
            // The item is done whether or not this works.
            let _ = Partial::clear(&folder, self.0.name());
        }
        Ok(saved)
    }

    /// At the start of each attempt: the file under the name that a server could show to be current, and what an
    /// earlier attempt left that can be resumed. Waits for another transfer of the same name.
    pub async fn look(&self) -> Result<(Option<OnDisk>, Option<StagedFile>)> {
        let target = &self.0;
        let is_untouched =
            target.claim.is_untouched && !target.has_made_partial.load(Relaxed) && !target.may_meet_file();
        if is_untouched || target.claim.is_stand_in {
            return Ok((None, None));
        }
        let glance = || {
            let target = target.clone();
            self.0.context.looking.run(0, move || {
                let Some(folder) = target.context.folders.find(&target.claim.path)? else { return Ok((None, None)) };
                // First, since a transfer may be about to give the file its name.
                let has_partial = target.check(Partial::exists(&folder, target.name()))?;
                let existing = OnDisk::find(&target, &folder)?.filter(|file| !file.is_of_other_run());
                Ok((existing, Some(folder).filter(|_| has_partial && !target.context.settings.is_dry_run)))
            })
        };
        let (existing, with_partial) = glance().await?;
        let Some(folder) = with_partial else { return Ok((existing, None)) };
        // Boxed, so that the future of every transfer stays small.
        let leftover = Box::pin(StagedFile::left_over(target, &folder)).await?;
        Ok((glance().await?.0, leftover))
    }

    pub fn check_writable(&self) -> Result<()> {
        let folder = self.0.context.folders.find_nearest(self.path());
        self.0.check(folder.map_or(Ok(()), |folder| system::check_writable(&folder.dir)))
    }

    /// Smaller files may still fit, so this does not end the run as a full disk does.
    pub fn check_room_for(&self, bytes: u64) -> Result<()> {
        let folder = (bytes >= SMALLEST_WEIGHED).then(|| self.0.context.folders.find_nearest(self.path())).flatten();
        let Some(free) = folder.and_then(|folder| system::free_space(&folder.dir)).filter(|free| *free < bytes) else {
            return Ok(());
        };
        let message =
            format!("Cannot write {:?}: it needs {bytes} bytes, and the disk has room for {free}", self.path());
        Err(Failure { system_code: Some("ENOSPC"), ..Failure::new(Code::Write, message) })
    }

    /// Starts a new file. It can be resumed if `version` has a validator and is large or of unknown length.
    pub async fn stage(&self, version: &Version) -> Result<StagedFile> {
        if self.0.claim.is_stand_in {
            return Err(Failure::new(Code::Internal, "A file was begun before the server had named it"));
        }
        StagedFile::new(&self.0, version).await
    }
}

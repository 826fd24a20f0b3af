//! A link that gives a file only once it has held still, on a server that others upload to.
//!
//! A file that has been opened may be gone from a mailbox. So where it may be fresh, or of the wrong size, it is looked
//! at first. If it turns out fresh only when it is opened, it is fetched all the same, and watched before it is saved.

use std::time::Instant;

use super::bounds::{bound, check_largest};
use super::link::{Flow, Link, Stop};
use super::stillness::{Sighting, Stillness};
use crate::model::{Code, Failure, Fault, Remedy, Version};
use crate::source::{Content, Part};

pub struct Reader<'a> {
    pub link: Link<'a>,
    /// It outlasts the attempt.
    pub sighting: Option<Box<Sighting>>,
    /// `None` where no file is waited for.
    stillness: Option<Stillness>,
    /// Whether the server has described the file in this attempt.
    has_looked: bool,
}

impl<'a> Reader<'a> {
    pub fn new(link: Link<'a>, sighting: Option<Box<Sighting>>) -> Self {
        let applies = link.address.source.traits().serves_uploads && !link.rules.ignores_size;
        let stillness = Some(link.rules.stillness).filter(|stillness| applies && stillness.is_on());
        Self { link, sighting, stillness, has_looked: false }
    }

    pub async fn stat(&mut self) -> Flow<Option<Version>> {
        let version = self.link.stat().await?;
        version.iter().try_for_each(|version| self.observe(version))?;
        Ok(version)
    }

    /// For bytes that can be held back until `confirm`.
    pub async fn read(&mut self, part: Option<Part<'_>>) -> Flow<Content> {
        self.open(part, part.is_some()).await
    }

    /// For bytes that are handed on as they come.
    pub async fn read_settled(&mut self) -> Flow<Content> {
        let content = self.open(None, true).await?;
        if self.link.carries_several() { Box::pin(self.watch()).await } else { self.defer_if_unsettled() }?;
        self.take(&content.version);
        Ok(content)
    }

    async fn open(&mut self, part: Option<Part<'_>>, must_look: bool) -> Flow<Content> {
        let (item, largest) = (self.link.item(), self.link.rules.largest);
        self.look_first(must_look).await?;
        let content = self.link.read(part).await?;
        self.observe(&content.version)?;
        self.sighting.iter_mut().for_each(|sighting| sighting.has_been_opened = true);
        if self.has_changed() {
            self.defer_if_unsettled()?;
        }
        Ok(bound(content, item, largest)?)
    }

    async fn look_first(&mut self, must_look: bool) -> Flow<()> {
        let (item, largest) = (self.link.item(), self.link.rules.largest);
        let may_not_fit = (item.size.is_some() || (largest.is_some() && item.listed.is_none()))
            && self.link.address.source.traits().serves_uploads
            && self.link.answered_at.is_none();
        if !may_not_fit && (self.has_looked || !self.is_due_for_a_look(must_look)) {
            return self.defer_if_unsettled();
        }
        let Some(Version { length, .. }) = Box::pin(self.look()).await? else { return Ok(()) };
        self.defer_if_unsettled()?;
        Ok(length.map_or(Ok(()), |length| check_largest(length, largest).and(item.check_size(length)))?)
    }

    fn is_due_for_a_look(&self, must_look: bool) -> bool {
        let Some(stillness) = self.stillness else { return false };
        match &self.sighting {
            Some(sighting) => sighting.unsettled_since.is_some(),
            None if must_look => true,
            None => stillness.is_worth_a_look(self.link.item(), &self.link.address.uploads.lock(), self.link.zone()),
        }
    }

    /// For a file that has arrived whole. With `is_pieced`, no one answer has vouched for all of it.
    pub async fn confirm(&mut self, version: &Version, is_pieced: bool) -> Flow<()> {
        let is_unchecked =
            is_pieced && !self.link.address.source.traits().checks_parts && !self.link.rules.ignores_size;
        if is_unchecked && self.link.stat_again().await?.is_some_and(|now| now.contradicts(version)) {
            return Err(Failure::changed().into());
        }
        if self.is_unsettled() {
            Box::pin(self.watch()).await?;
        }
        self.take(version);
        Ok(())
    }

    fn take(&self, version: &Version) {
        let since = self.sighting.as_ref().and_then(|sighting| sighting.since(version));
        self.link.supervisor.took(version, since.unwrap_or_else(Instant::now));
    }

    /// Waits for a file that has been opened to hold still, and is deferred if it changes.
    async fn watch(&mut self) -> Flow<()> {
        while let Some(stillness) = self.stillness.filter(|_| self.is_unsettled()) {
            self.link.supervisor.stop_clock();
            if self.look().await?.is_none() {
                // A look that is refused shows nothing, and there is nothing more to wait for.
                break;
            }
            match self.defer_if_unsettled() {
                Err(Stop::Deferred(wait)) if !self.has_changed() => {
                    tokio::time::sleep(wait.min(stillness.step())).await
                }
                result => return result,
            }
        }
        Ok(())
    }

    /// A file whose bytes did not fit its size, time or checksum has not failed, if it is being written.
    pub async fn excuse(&mut self, stop: Stop) -> Stop {
        let (Stop::Failed(failure), Some(sighting)) = (&stop, &self.sighting) else { return stop };
        let before = sighting.changes;
        let looked = match failure {
            Failure { code: Code::Checksum, .. } => self.watch().await,
            Failure { remedy: Some(Remedy::IgnoreSize), fault: Fault::Transient, .. } => {
                self.look().await.and_then(|_| self.defer_if_unsettled())
            }
            _ => return stop,
        };
        looked.err().filter(|_| self.sighting.as_ref().is_some_and(|now| now.changes > before)).unwrap_or(stop)
    }

    pub fn has_changed(&self) -> bool {
        self.sighting.as_ref().is_some_and(|sighting| sighting.changes > 0)
    }

    /// Whether the file has yet to hold still.
    pub fn is_unsettled(&self) -> bool {
        self.sighting.as_ref().is_some_and(|sighting| sighting.unsettled_since.is_some())
    }

    /// `None` if the server will not say.
    async fn look(&mut self) -> Flow<Option<Version>> {
        let mut version = self.link.stat_again().await?;
        let describes_paths = {
            let uploads = &mut *self.link.address.uploads.lock();
            (uploads.has_answered, uploads.describes_paths) = (true, uploads.describes_paths || version.is_some());
            uploads.describes_paths
        };
        // Some describe only a file that is open. One that has been opened before has nothing more to lose.
        if !describes_paths && self.sighting.as_ref().is_some_and(|sighting| sighting.has_been_opened) {
            version = match self.link.read(None).await {
                Err(Stop::Failed(Failure { status: Some(_), .. })) => None,
                content => Some(content?.version),
            };
        }
        version.iter().try_for_each(|version| self.observe(version))?;
        Ok(version)
    }

    fn observe(&mut self, version: &Version) -> Result<(), Failure> {
        let Some(stillness) = self.stillness else { return Ok(()) };
        self.has_looked = true;
        stillness.observe(&mut self.sighting, version, &mut self.link.address.uploads.lock(), self.link.zone())
    }

    fn defer_if_unsettled(&self) -> Flow<()> {
        let wait =
            self.stillness.zip(self.sighting.as_ref()).and_then(|(stillness, sighting)| stillness.wait(sighting));
        wait.map_or(Ok(()), |wait| Err(Stop::Deferred(wait)))
    }
}

//! A link that gives a file only once it has held still, on a server that others upload to.
//!
//! A file that has been opened may be gone from a mailbox. So where it may be fresh, its time is asked for first.
//! If it turns out fresh only when it is opened, it is fetched all the same, and watched before it is saved.

use super::link::{Flow, Link, Stop};
use super::stillness::{Sighting, Stillness};
use crate::model::{Failure, Fault, Remedy, Version};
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
        self.defer_if_unsettled().map(|()| content)
    }

    async fn open(&mut self, part: Option<Part<'_>>, must_look: bool) -> Flow<Content> {
        if let Some(stillness) = self.stillness {
            let is_due = match &self.sighting {
                Some(sighting) => sighting.unsettled_since.is_some(),
                None => {
                    must_look
                        || stillness.is_worth_a_look(
                            self.link.item(),
                            &self.link.address.uploads.lock(),
                            self.link.zone(),
                        )
                }
            };
            if is_due && !self.has_looked {
                Box::pin(self.look()).await?;
            }
            self.defer_if_unsettled()?;
        }
        let content = self.link.read(part).await?;
        self.observe(&content.version)?;
        if self.has_changed() {
            self.defer_if_unsettled()?;
        }
        Ok(content)
    }

    /// For a file that has arrived whole. With `is_pieced`, no one answer has vouched for all of it.
    pub async fn confirm(&mut self, version: &Version, is_pieced: bool) -> Flow<()> {
        if is_pieced && !self.link.address.source.traits().checks_parts && !self.link.rules.ignores_size {
            self.link.allow_request();
            if self.link.stat_again().await?.is_some_and(|now| now.contradicts(version)) {
                return Err(Failure::changed().into());
            }
        }
        while let Some(stillness) = self.stillness.filter(|_| self.is_unsettled()) {
            self.link.allow_request();
            self.look().await?;
            // Waiting here counts against `timeout`.
            let has_time = self
                .link
                .context
                .and_then(|context| context.timeout)
                .is_none_or(|timeout| timeout > stillness.still_for * 2);
            match self.defer_if_unsettled() {
                Err(Stop::Deferred(wait)) if has_time && !self.has_changed() => {
                    tokio::time::sleep(wait.min(stillness.step())).await
                }
                result => return result,
            }
        }
        Ok(())
    }

    /// A file whose bytes did not fit its size or time has not failed, if it is being written.
    pub async fn excuse(&mut self, stop: Stop) -> Stop {
        let is_suspect = matches!(&stop, Stop::Failed(failure) if failure.remedy == Some(Remedy::IgnoreSize) && failure.fault == Fault::Transient);
        let Some(before) = self.sighting.as_ref().filter(|_| is_suspect).map(|sighting| sighting.changes) else {
            return stop;
        };
        self.link.allow_request();
        let Ok(Some(version)) = self.link.stat_again().await else { return stop };
        match self.observe(&version).map_err(Stop::from).and_then(|()| self.defer_if_unsettled()) {
            Err(instead) if self.sighting.as_ref().is_some_and(|sighting| sighting.changes > before) => instead,
            _ => stop,
        }
    }

    pub fn has_changed(&self) -> bool {
        self.sighting.as_ref().is_some_and(|sighting| sighting.changes > 0)
    }

    fn is_unsettled(&self) -> bool {
        self.sighting.as_ref().is_some_and(|sighting| sighting.unsettled_since.is_some())
    }

    async fn look(&mut self) -> Flow<()> {
        let version = self.link.stat_again().await?;
        self.observe(version.as_ref().unwrap_or(&Version::default()))?;
        if let Some(sighting) = self.sighting.as_mut().filter(|_| version.is_none()) {
            // A look that is refused shows nothing, and there is nothing more to wait for.
            sighting.unsettled_since = None;
        }
        Ok(())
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

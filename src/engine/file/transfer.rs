//! The one way of a file to the directory, from any source: look, skip or resume, fetch, verify.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::arrived::Arrived;
use super::assembly::{Assembly, Piece, Status};
use super::headway::Headway;
use crate::engine::request::link::{Flow, Route, Stop};
use crate::engine::request::meter::Meter;
use crate::model::{Code, Failure, Fault, Item, Version};
use crate::source::{Content, Part};
use crate::store::{Destination, OnDisk, Saved, StagedFile, off_thread};
use parking_lot::Mutex;

/// A smaller file is over before a second socket is up to speed.
const SMALLEST_SPLIT: u64 = 2 * 1024 * 1024;

/// Where a file's bytes come from.
pub trait Origin: Send {
    /// Whether a file may be gone once it has been opened, as from a mailbox.
    fn may_give_once(&self) -> bool;
    /// The file's version, if that can be had without its bytes.
    fn stat(&mut self) -> impl Future<Output = Flow<Option<Version>>> + Send;
    /// The same for a compressed copy of it, which some servers keep.
    fn stat_copy(&mut self) -> impl Future<Output = Flow<Option<Version>>> + Send;
    /// Comes between `stat` and `read`.
    fn rewind(&mut self) -> Flow<()>;
    fn read(&mut self, part: Option<Part<'_>>) -> impl Future<Output = Flow<Content>> + Send;
    /// Lets other connections take parts of the file. `latency` is how long `read` took.
    fn share(&self, assembly: &Arc<Assembly>, latency: Duration);
}

pub enum Fetched {
    Arrived(Arrived),
    Kept(Saved),
    Planned,
}

enum Assembled {
    Arrived(Arrived),
    /// With the whole file, if the server has begun to send it.
    StartOver(Option<Content>),
}

/// What a file's attempts hand on to each other, and to their helpers.
#[derive(Default)]
pub struct Progress {
    pub destination: Option<Destination>,
    /// Its parts did not fit together.
    avoids_parts: bool,
    /// While other connections may take parts of it: the file, and where they are to ask.
    pub shared: Option<Box<(Arc<Assembly>, Route)>>,
}

pub struct Transfer<'a> {
    item: &'a Item,
    progress: &'a Mutex<Progress>,
    meter: &'a Arc<Meter>,
    is_dry_run: bool,
    /// Here and not in `run`, so that `wind_up` finds it if that is dropped.
    assembly: Option<Arc<Assembly>>,
}

impl<'a> Transfer<'a> {
    pub fn new(item: &'a Item, progress: &'a Mutex<Progress>, meter: &'a Arc<Meter>, is_dry_run: bool) -> Self {
        Self { item, progress, meter, is_dry_run, assembly: None }
    }

    pub async fn run(&mut self, origin: &mut impl Origin, mut destination: Destination) -> Flow<Fetched> {
        let (mut existing, mut leftover) = destination.look().await?;
        let (is_last_chance, mut has_other_length) = (origin.may_give_once(), false);
        if let Some(file) =
            existing.as_ref().filter(|file| file.may_be_current() || (is_last_chance && file.is_protected()))
        {
            // Boxed, like all that is rare, so that the future of every transfer stays small.
            let told = Box::pin(origin.stat()).await?;
            has_other_length = told.as_ref().is_some_and(|version| file.differs_in_length(version));
            let mut verdict =
                told.as_ref().or(self.item.listed.as_deref()).map_or(Ok(None), |version| file.judge(version));
            if matches!(verdict, Ok(None)) && told.is_some() && !has_other_length {
                verdict = Box::pin(origin.stat_copy()).await?.map_or(Ok(None), |version| file.judge(&version));
            }
            match verdict {
                Ok(Some(saved)) => return Ok(keep(saved, leftover)),
                Err(failure) if is_last_chance && !self.is_dry_run => return Err(failure.into()),
                // A HEAD may be wrong about the length, so it is the GET that decides.
                _ if !self.is_dry_run => origin.rewind()?,
                _ => {}
            }
        }
        if self.is_dry_run {
            return Ok(Fetched::Planned);
        }
        if is_last_chance {
            destination.check_writable()?;
        }
        let held: u64 = leftover.iter().flat_map(StagedFile::written).map(|range| range.end - range.start).sum();
        destination.check_room_for(self.item.known_length().unwrap_or(0).saturating_sub(held))?;
        let mut answer = None;
        loop {
            if let Some(file) = leftover.take() {
                match Box::pin(self.assemble(origin, file, None)).await? {
                    Assembled::Arrived(whole) => return Ok(Fetched::Arrived(whole)),
                    Assembled::StartOver(content) => answer = content,
                }
            }
            let asked_at = Instant::now();
            let content = match answer.take() {
                Some(content) => content,
                None => origin.read(None).await?,
            };
            let latency = asked_at.elapsed();
            if destination.is_named_by_server() {
                let renamed = destination.renamed(content.name.as_deref())?;
                if !renamed.is_same_as(&destination) {
                    self.progress.lock().destination = Some(renamed.clone());
                    destination = renamed;
                    if let Some(saved) = Box::pin(settle_renamed(&destination, &mut existing)).await? {
                        return Ok(Fetched::Kept(saved));
                    }
                }
            }
            // Compression hides the length, which may be all that shows a change.
            let may_be_same = !has_other_length || content.version.length.is_some();
            match existing.as_ref().filter(|_| may_be_same).map_or(Ok(None), |file| file.judge(&content.version)) {
                Ok(Some(saved)) => return Ok(Fetched::Kept(saved)),
                // Now that it is open, it is fetched all the same, and the commit keeps it.
                Err(failure) if !is_last_chance => return Err(failure.into()),
                _ => destination.check_room_for(content.version.length.unwrap_or(0))?,
            }
            let file = destination.stage(&content.version).await?;
            match Box::pin(self.assemble(origin, file, Some((content, latency)))).await? {
                Assembled::Arrived(whole) => return Ok(Fetched::Arrived(whole)),
                Assembled::StartOver(content) => {
                    // It was made of parts, or it could not have come to this. Without them it cannot again.
                    self.progress.lock().avoids_parts = true;
                    answer = content;
                }
            }
        }
    }

    /// Fetches what the file lacks. `whole` is the answer that a new file was staged for, and how long that took.
    async fn assemble(
        &mut self,
        origin: &mut impl Origin,
        file: StagedFile,
        whole: Option<(Content, Duration)>,
    ) -> Flow<Assembled> {
        let assembly = self.assembly.insert(Assembly::new(file, self.meter)).clone();
        let mut work =
            Assembling { progress: self.progress, assembly: &assembly, version: None, is_pieced: whole.is_none() };
        let (mut failure, mut headway) = (None, Headway::default());
        if let Some(((content, latency), piece)) = whole.and_then(|whole| Some((whole, assembly.take_piece()?))) {
            work.begin(origin, &content, latency);
            failure = piece.fill(content).await.err();
        }
        let other_form_matches = loop {
            match assembly.status()? {
                Status::Whole { other_form_matches } => break other_form_matches,
                Status::Spoilt => return Ok(self.start_over(None)),
                // While other connections get on with the file, this one's failure need not be the file's.
                Status::Unfinished { is_being_fetched: true } if failure.is_some() => {
                    assembly.review().await;
                    continue;
                }
                _ => {}
            }
            if let Some(failure) = failure.take() {
                // A helper's cut is made good by another request, and so is this one's while the file gains.
                let has_gained = headway.is_made(u64::MAX - assembly.with_plan(|plan| plan.left()));
                if !(failure.fault == Fault::Transient && has_gained && assembly.has_had_help()) {
                    return Err(failure.into());
                }
            }
            let Some(piece) = assembly.take_piece() else {
                assembly.review().await;
                continue;
            };
            match Box::pin(work.fetch(origin, piece)).await {
                Ok(None) => {}
                Ok(Some(other)) => return Ok(self.start_over(Some(other).filter(|content| content.start == 0))),
                Err(Stop::Failed(failed)) => failure = Some(failed),
                Err(moved) => return Err(moved),
            }
        };
        let is_pieced = work.is_pieced || assembly.has_had_help();
        let version = work.version.unwrap_or_else(|| assembly.version.clone());
        let file = self.take_file().ok_or_else(|| Failure::new(Code::Internal, "A staged file went missing"))?;
        match file.verify().await {
            Err(failure) if !(failure.code == Code::Checksum && other_form_matches) => {
                file.discard();
                if is_pieced && failure.code == Code::Checksum {
                    Ok(Assembled::StartOver(None))
                } else {
                    Err(failure.into())
                }
            }
            _ => Ok(Assembled::Arrived(Arrived { file, version, is_pieced })),
        }
    }

    fn take_file(&mut self) -> Option<StagedFile> {
        let assembly = self.assembly.take()?;
        self.progress.lock().shared = None;
        assembly.take_file()
    }

    fn start_over(&mut self, content: Option<Content>) -> Assembled {
        self.take_file().into_iter().for_each(StagedFile::discard);
        Assembled::StartOver(content)
    }

    /// After `run` has failed or been dropped: keeps what a later attempt can use, and returns how many bytes that is.
    pub async fn wind_up(&mut self, is_of_no_use: bool) -> u64 {
        let is_spoilt = self.assembly.as_ref().is_some_and(|assembly| matches!(assembly.status(), Ok(Status::Spoilt)));
        let Some(file) = self.take_file() else { return 0 };
        if is_of_no_use || is_spoilt || !file.can_resume() {
            file.discard();
            return 0;
        }
        let kept = file.written().iter().map(|range| range.end - range.start).sum();
        Box::pin(file.suspend()).await;
        kept
    }
}

/// The requests of the connection that has the file.
struct Assembling<'a> {
    progress: &'a Mutex<Progress>,
    assembly: &'a Arc<Assembly>,
    /// As the first answer gave it, which says more than a resume record.
    version: Option<Version>,
    /// Whether it has more than one answer's bytes from this connection.
    is_pieced: bool,
}

impl Assembling<'_> {
    fn begin(&mut self, origin: &impl Origin, content: &Content, latency: Duration) {
        self.assembly.expect(&content.version);
        if self.version.is_some() {
            return;
        }
        let Version { length, validator, .. } = &self.assembly.version;
        let is_large = length.is_some_and(|length| length >= SMALLEST_SPLIT);
        if is_large && validator.is_some() && content.offers_parts && !self.progress.lock().avoids_parts {
            origin.share(self.assembly, latency);
        }
        self.version = Some(content.version.clone());
    }

    /// Gives back an answer that does not fit the file.
    async fn fetch(&mut self, origin: &mut impl Origin, piece: Piece<'_>) -> Flow<Option<Content>> {
        let asked_at = Instant::now();
        let Some(content) = piece.while_wanted(origin.read(Some(piece.part()))).await.transpose()? else {
            return Ok(None);
        };
        if !piece.is_answered_by(&content) {
            return Ok(Some(content));
        }
        self.is_pieced = true;
        self.begin(origin, &content, asked_at.elapsed());
        piece.fill(content).await?;
        Ok(None)
    }
}

fn keep(saved: Saved, leftover: Option<StagedFile>) -> Fetched {
    leftover.into_iter().for_each(StagedFile::discard);
    Fetched::Kept(saved)
}

/// What the intake and `look` do for a name, for one that the server has just given.
async fn settle_renamed(destination: &Destination, existing: &mut Option<OnDisk>) -> Flow<Option<Saved>> {
    if let Some(saved) = settle_off_thread(destination).await? {
        return Ok(Some(saved));
    }
    let (found, leftover) = destination.look().await?;
    leftover.into_iter().for_each(StagedFile::discard);
    *existing = found;
    Ok(None)
}

pub async fn settle_off_thread(destination: &Destination) -> Result<Option<Saved>, Failure> {
    if !destination.is_occupied() {
        return Ok(None);
    }
    let destination = destination.clone();
    off_thread(move || destination.settle_locally()).await
}

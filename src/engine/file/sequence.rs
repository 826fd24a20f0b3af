//! A file's bytes in order, for the user's own `save`: as one buffer, or as a stream.

use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::assembly::check_length;
use super::headway::Headway;
use crate::engine::request::link::{Flow, Link, OVERLAP};
use crate::engine::request::meter::Tally;
use crate::engine::request::reader::Reader;
use crate::model::{Code, Failure, Fault, Item, Remedy, Result, Verifier, Version};
use crate::source::{Body, Content, Part, Start};

/// How far a stream is read ahead of its consumer, in chunks.
const READ_AHEAD: usize = 8;
/// An announced length is trusted up to this, so that a false one takes no memory.
const LARGEST_RESERVED: u64 = 64 * 1024 * 1024;

/// How far a file has been handed on.
struct Sequence {
    version: Version,
    offers_parts: bool,
    position: u64,
    /// The first bytes, for a server that has redirected, and may do so to another file next time.
    head: Vec<u8>,
    /// The last bytes, which a resumed answer has to repeat.
    tail: Vec<u8>,
    verifier: Verifier,
}

struct Answer {
    body: Box<dyn Body>,
    /// What it has yet to repeat.
    overlap: Bytes,
    tally: Tally,
}

fn changed() -> Failure {
    Failure::new(Code::BadResponse, "The file changed while it was being downloaded").with_fault(Fault::Transient)
}

impl Start for Sequence {
    fn starts_with(&self, bytes: &[u8]) -> bool {
        self.head.starts_with(bytes)
    }
}

impl Sequence {
    fn begin(link: &Link<'_>, content: Content) -> (Self, Answer) {
        let Content { version, offers_parts, body, .. } = content;
        let tally = link.meter().expect(0, version.length);
        let verifier = Verifier::new(link.item().checksums_for(&version));
        (
            Self { version, offers_parts, position: 0, head: Vec::new(), tail: Vec::new(), verifier },
            Answer { body, overlap: Bytes::new(), tally },
        )
    }

    fn can_resume(&self) -> bool {
        self.offers_parts && self.version.validator.is_some() && self.position > 0
    }

    /// The inner error is an answer that does not continue the file.
    async fn resume(&mut self, reader: &mut Reader<'_>) -> Flow<std::result::Result<Answer, Content>> {
        let start = self.position - self.tail.len() as u64;
        let content = reader.read(Some(Part { start, end: None, of: &self.version, held: &*self })).await?;
        if content.start != start || !self.version.is_same_as(&content.version) {
            return Ok(Err(content));
        }
        // One that began compressed learns its length only now.
        self.version.length = self.version.length.or(content.version.length);
        let tally = reader.link.meter().expect(self.position, self.version.length);
        Ok(Ok(Answer { body: content.body, overlap: self.tail.clone().into(), tally }))
    }

    fn keep_ends(&mut self, chunk: &[u8]) {
        if self.version.place().is_some() {
            self.head.extend(chunk.iter().take(OVERLAP as usize - self.head.len()));
        }
        let new = &chunk[chunk.len().saturating_sub(OVERLAP as usize)..];
        self.tail.drain(..(self.tail.len() + new.len()).saturating_sub(OVERLAP as usize));
        self.tail.extend_from_slice(new);
    }

    /// `None` only for a file that is whole and matches its checksums.
    async fn next(&mut self, item: &Item, answer: &mut Answer) -> Result<Option<Bytes>> {
        while let Some(mut chunk) =
            answer.body.chunk().await.inspect_err(|failure| self.offers_parts &= !failure.taints)?
        {
            let repeated = answer.overlap.len().min(chunk.len());
            if chunk.split_to(repeated) != answer.overlap.split_to(repeated) {
                self.offers_parts = false;
                return Err(changed());
            }
            if !chunk.is_empty() {
                self.position += chunk.len() as u64;
                self.offers_parts &= self.version.length.is_none_or(|length| self.position <= length);
                check_length(self.position, self.version.length.filter(|length| self.position > *length))?;
                self.keep_ends(&chunk);
                self.verifier.update(&chunk);
                answer.tally.add(chunk.len());
                return Ok(Some(chunk));
            }
        }
        let repeated_up_to = self.position - answer.overlap.len() as u64;
        check_length(repeated_up_to, self.version.length.or(Some(self.position)))?;
        let verified = item.check_size(self.position).and_then(|()| self.verifier.verify());
        self.offers_parts &= verified.is_ok();
        if answer.body.other_form_matches() { Ok(None) } else { verified.map(|()| None) }
    }
}

/// The start of a file, which outlasts a failed attempt.
pub struct Collected {
    sequence: Sequence,
    bytes: Vec<u8>,
}

impl Collected {
    /// How many bytes a later attempt can go on from.
    pub fn kept(&self) -> u64 {
        if self.sequence.can_resume() { self.sequence.position } else { 0 }
    }
}

/// Reads the file into memory, going on from `held` where it can.
pub async fn collect(reader: &mut Reader<'_>, held: &mut Option<Box<Collected>>, limit: usize) -> Flow<Vec<u8>> {
    let resumed = match held.as_mut().filter(|held| held.kept() > 0) {
        Some(held) => Some(Box::pin(held.sequence.resume(reader)).await?),
        None => None,
    };
    let (collected, mut answer) = match (resumed, held.take()) {
        (Some(Ok(answer)), Some(collected)) => (collected, answer),
        (other, _) => {
            let content = match other.and_then(|other| other.err()).filter(|content| content.start == 0) {
                Some(content) => content,
                None => reader.read(None).await?,
            };
            let length = content.version.length.unwrap_or(0);
            check_size(length, limit)?;
            let (sequence, answer) = Sequence::begin(&reader.link, content);
            (Box::new(Collected { sequence, bytes: Vec::with_capacity(length.min(LARGEST_RESERVED) as usize) }), answer)
        }
    };
    let Collected { sequence, bytes } = &mut **held.insert(collected);
    while let Some(chunk) = sequence.next(reader.link.item(), &mut answer).await? {
        check_size(sequence.position, limit)?;
        let no_memory = |_| Failure::new(Code::TooLarge, "There is not enough memory for the file");
        bytes.try_reserve(chunk.len()).map_err(no_memory)?;
        bytes.extend_from_slice(&chunk);
    }
    drop(answer);
    // The last answer was read to the end, and vouches for the version of those before it.
    reader.confirm(&sequence.version, false).await?;
    Ok(held.take().map(|collected| collected.bytes).unwrap_or_default())
}

fn check_size(size: u64, limit: usize) -> Result<()> {
    if size > limit as u64 {
        return Err(Failure::new(Code::TooLarge, format!("The file has more than {limit} bytes"))
            .with_remedy(Remedy::MaxBufferSize));
    }
    Ok(())
}

/// The consumer's end of a stream. Dropping it stops the transfer.
pub struct Chunks {
    /// That of the transfer.
    pub thread: Handle,
    pub length: Option<u64>,
    chunks: mpsc::Receiver<Result<Option<Bytes>>>,
    ending: Option<Result<()>>,
}

impl Chunks {
    /// All that has arrived, or `None` at the end of a whole file.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let (mut received, mut chunks) = (Vec::new(), Vec::new());
        if self.ending.is_none() && self.chunks.recv_many(&mut received, READ_AHEAD).await == 0 {
            self.ending = Some(Err(Failure::closed()));
        }
        for message in received {
            match message {
                Ok(Some(chunk)) => chunks.push(chunk),
                ending => self.ending = Some(ending.map(drop)),
            }
        }
        match &self.ending {
            Some(ending) if chunks.is_empty() => ending.clone().map(|()| None),
            _ => Ok(Some(chunks.concat())),
        }
    }
}

/// Once the server has answered, it gives the stream to `hand_over`, and from then on any failure is the stream's.
pub async fn stream(reader: &mut Reader<'_>, hand_over: impl FnOnce(Chunks)) -> Flow<()> {
    // A stream cannot start over, and what began as a server's compressed copy cannot be resumed.
    reader.link.needs_length = !reader.link.session.must_compress();
    let content = reader.read_settled().await?;
    let (sender, chunks) = mpsc::channel(READ_AHEAD);
    hand_over(Chunks { thread: Handle::current(), length: content.version.length, chunks, ending: None });
    let pump = async {
        let (mut sequence, mut answer) = Sequence::begin(&reader.link, content);
        let mut headway = Headway::default();
        loop {
            match sequence.next(reader.link.item(), &mut answer).await {
                Ok(Some(chunk)) => drop(sender.send(Ok(Some(chunk))).await),
                Ok(None) => return Ok(None),
                Err(failure) => {
                    drop(answer);
                    if !(failure.fault == Fault::Transient
                        && headway.is_made(sequence.position)
                        && sequence.can_resume()
                        && reader.link.is_usable())
                    {
                        return Err(failure);
                    }
                    answer = match sequence.resume(reader).await {
                        Ok(Ok(answer)) => answer,
                        Ok(Err(_)) | Err(_) => return Err(failure),
                    };
                }
            }
        }
    };
    let ending = tokio::select! {
        ending = pump => ending,
        () = sender.closed() => return Ok(()),
    };
    let _ = sender.send(ending).await;
    Ok(())
}

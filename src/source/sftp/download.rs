//! The bytes of an open file.

use std::collections::VecDeque;
use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;

use super::attributes::Attributes;
use super::batch::{self, Batch, Piece};
use super::channel::Handle;
use super::failures;
use super::packet::Request;
use super::pending::{Pending, unless_refused};
use super::read_ahead::ReadAhead;
use crate::model::{Failure, Result};
use crate::source::Body;

/// One odd short read must not make a crawl of the rest.
const SMALLEST_READ: u32 = 4096;

pub struct OpenFile {
    pub handle: Handle,
    pub path: Vec<u8>,
    /// As they were before the first read. Those that are left out are not checked.
    pub attributes: Attributes,
    /// `None` if it is read until the server says that it ends.
    pub length: Option<u64>,
}

impl OpenFile {
    fn check(&self, by_path: bool) -> Pending {
        self.handle.channel.send(if by_path { Request::Stat(&self.path) } else { Request::StatHandle(&self.handle.id) })
    }
}

pub struct Download {
    file: OpenFile,
    not_asked: Range<u64>,
    read_size: u32,
    read_ahead: ReadAhead,
    batches: VecDeque<Batch>,
    checked: VecDeque<Bytes>,
    /// For a server that describes a handle wrongly, or not at all.
    checks_by_path: bool,
}

impl Download {
    /// The first reads go out at once.
    pub fn start(file: OpenFile, range: Range<u64>, read_size: u32, read_ahead: ReadAhead) -> Self {
        let (batches, checked) = Default::default();
        let mut download =
            Self { file, not_asked: range, read_size, read_ahead, batches, checked, checks_by_path: false };
        download.ask_ahead();
        download
    }

    /// Waits for the next bytes, or the end.
    pub async fn fill(&mut self) -> Result<()> {
        while self.checked.is_empty() {
            self.ask_ahead();
            let Some(next) = self.batches.front_mut() else { break };
            next.arrive().await;
            if let Some(batch) = self.batches.pop_front() {
                self.settle(batch)?;
            }
        }
        Ok(())
    }

    fn ask_ahead(&mut self) {
        while let Some((size, mark)) = self.read_ahead.grant(self.not_asked.end - self.not_asked.start, self.read_size)
        {
            let (start, end) = (self.not_asked.start, self.not_asked.start + size);
            self.not_asked.start = end;
            let pieces = batch::ask(&self.file.handle, start..end, self.read_size).collect();
            let past_end = (self.file.length == Some(end)).then(|| batch::ask_past_end(&self.file.handle, end));
            self.batches.push_back(Batch { pieces, past_end, check: self.file.check(self.checks_by_path), mark });
        }
    }

    /// Moves what it can of a batch that has arrived to `checked`, and asks again for the rest.
    fn settle(&mut self, Batch { pieces, past_end, check, mark }: Batch) -> Result<()> {
        let is_changed = unless_refused(check.attributes())?.map(|now| now.contradict(&self.file.attributes));
        // A mailbox refuses to describe a file that has been opened. That shows nothing, so the length decides.
        let is_done_checking = self.checks_by_path || self.file.attributes == Attributes::default();
        if is_changed.unwrap_or(!is_done_checking) {
            if std::mem::replace(&mut self.checks_by_path, true) {
                return Err(Failure::changed());
            }
            self.batches.iter_mut().for_each(|later| later.check = self.file.check(true));
            self.batches.push_front(Batch { pieces, past_end, check: self.file.check(true), mark });
            return Ok(());
        }
        // Some servers call a read past the end a failure.
        if let Some(answer) = past_end
            && unless_refused(answer.data())?.is_some_and(|more| !more.is_empty())
        {
            return Err(Failure::changed());
        }
        let mut pieces = self.fill_gaps(pieces)?;
        while let Some(Piece::Here(bytes)) = pieces.front_mut() {
            self.read_ahead.release(bytes.len() as u64);
            self.checked.push_back(std::mem::take(bytes));
            pieces.pop_front();
        }
        if pieces.is_empty() {
            self.read_ahead.adapt(mark, self.file.handle.channel.round_trip());
        } else {
            self.batches.push_front(Batch {
                pieces,
                past_end: None,
                check: self.file.check(self.checks_by_path),
                mark,
            });
        }
        Ok(())
    }

    /// A server may give less than it was asked for, anywhere in a file.
    fn fill_gaps(&mut self, pieces: VecDeque<Piece>) -> Result<VecDeque<Piece>> {
        let mut filled = VecDeque::with_capacity(pieces.len());
        for piece in pieces {
            let Piece::Asked { range, answer } = piece else {
                filled.push_back(piece);
                continue;
            };
            let bytes = answer.data()?;
            let gap = range.start + bytes.len() as u64..range.end;
            if gap.start > gap.end {
                return Err(failures::bad_response("more than was asked for"));
            }
            if bytes.is_empty() && self.file.length.is_some() {
                return Err(Failure::changed());
            }
            if bytes.is_empty() {
                self.not_asked.end = self.not_asked.start;
                self.batches.clear();
                break;
            }
            if !gap.is_empty() {
                self.read_size = self.read_size.min((bytes.len() as u32).max(SMALLEST_READ));
            }
            filled.push_back(Piece::Here(bytes));
            filled.extend(batch::ask(&self.file.handle, gap, self.read_size));
        }
        Ok(filled)
    }
}

#[async_trait]
impl Body for Download {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.fill().await?;
        Ok(self.checked.pop_front())
    }
}

//! Reads that go out together, followed by a look at the file's size and time.
//!
//! SFTP has no way to read on condition of a version. So no byte is handed on until a later look has found the
//! file unchanged, and a reader that stops anywhere has bytes of one version only.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

use super::channel::Handle;
use super::packet::Request;
use super::pending::Pending;
use super::read_ahead::Mark;

pub struct Batch {
    pub pieces: VecDeque<Piece>,
    /// A read at what should be the end of the file.
    pub past_end: Option<Pending>,
    pub check: Pending,
    pub mark: Mark,
}

pub enum Piece {
    Asked { range: Range<u64>, answer: Pending },
    Here(Bytes),
}

pub fn ask(file: &Handle, range: Range<u64>, read_size: u32) -> impl Iterator<Item = Piece> {
    range.clone().step_by(read_size as usize).map(move |offset| {
        let length = (range.end - offset).min(read_size.into());
        let answer = file.channel.send(Request::Read { handle: &file.id, offset, length: length as u32 });
        Piece::Asked { range: offset..offset + length, answer }
    })
}

pub fn ask_past_end(file: &Handle, end: u64) -> Pending {
    file.channel.send(Request::Read { handle: &file.id, offset: end, length: 1 })
}

impl Batch {
    pub async fn arrive(&mut self) {
        // Most servers answer in order, so the task is woken once.
        self.check.arrive().await;
        for piece in &mut self.pieces {
            if let Piece::Asked { answer, .. } = piece {
                answer.arrive().await;
            }
        }
        if let Some(answer) = &mut self.past_end {
            answer.arrive().await;
        }
    }
}

//! The packets of SFTP version 3 (draft-ietf-secsh-filexfer-02) that are needed here.
//!
//! Names and handles stay bytes. `russh-sftp` makes strings of both, which loses those that are not UTF-8.

use bytes::{Buf, BufMut, Bytes, BytesMut};

use super::attributes::{Attributes, Kind};
use super::failures;
use crate::model::{Failure, Result};

pub const INIT: [u8; 9] = [0, 0, 0, 5, 1, 0, 0, 0, 3];
pub const VERSION: u8 = 2;
pub const STATUS: u8 = 101;
pub const HANDLE: u8 = 102;
pub const DATA: u8 = 103;
pub const NAME: u8 = 104;
pub const ATTRS: u8 = 105;
pub const EXTENDED_REPLY: u8 = 201;

pub const LIMITS: &[u8] = b"limits@openssh.com";
/// Four times what OpenSSH's own client takes.
pub const LONGEST: usize = 1 << 20;
/// Room for any answer but a file's bytes and a folder's names.
const LONGEST_SHORT_ANSWER: usize = 32 * 1024;

#[derive(Clone, Copy)]
pub enum Request<'a> {
    Open(&'a [u8]),
    Close(&'a [u8]),
    Read { handle: &'a [u8], offset: u64, length: u32 },
    StatHandle(&'a [u8]),
    OpenFolder(&'a [u8]),
    ReadFolder(&'a [u8]),
    RealPath(&'a [u8]),
    Stat(&'a [u8]),
    Remove(&'a [u8]),
    MakeFolder(&'a [u8]),
    Rename { from: &'a [u8], to: &'a [u8] },
    Limits,
}

impl Request<'_> {
    pub fn encode(self, id: u32, out: &mut BytesMut) {
        const FOR_READING: u32 = 1;
        const NO_ATTRIBUTES: u32 = 0;
        let (kind, subject, rest) = match self {
            Self::Open(path) => (3, path, 8),
            Self::Close(handle) => (4, handle, 0),
            Self::Read { handle, .. } => (5, handle, 12),
            Self::StatHandle(handle) => (8, handle, 0),
            Self::OpenFolder(path) => (11, path, 0),
            Self::ReadFolder(handle) => (12, handle, 0),
            Self::Remove(path) => (13, path, 0),
            Self::MakeFolder(path) => (14, path, 4),
            Self::Rename { from, to } => (18, from, 4 + to.len() as u32),
            Self::RealPath(path) => (16, path, 0),
            Self::Stat(path) => (17, path, 0),
            Self::Limits => (200, LIMITS, 0),
        };
        out.put_u32(9 + subject.len() as u32 + rest);
        out.put_u8(kind);
        out.put_u32(id);
        out.put_u32(subject.len() as u32);
        out.put_slice(subject);
        match self {
            Self::Open(_) => {
                out.put_u32(FOR_READING);
                out.put_u32(NO_ATTRIBUTES);
            }
            Self::MakeFolder(_) => out.put_u32(NO_ATTRIBUTES),
            Self::Rename { to, .. } => {
                out.put_u32(to.len() as u32);
                out.put_slice(to);
            }
            Self::Read { offset, length, .. } => {
                out.put_u64(offset);
                out.put_u32(length);
            }
            _ => {}
        }
    }

    pub fn longest_answer(self) -> usize {
        match self {
            Self::Read { length, .. } => length as usize + LONGEST_SHORT_ANSWER,
            Self::ReadFolder(_) => LONGEST,
            _ => LONGEST_SHORT_ANSWER,
        }
    }
}

/// Cuts the channel's bytes into packets, each in an allocation of its own size.
#[derive(Default)]
pub struct Splitter {
    partial: Vec<u8>,
    /// Known once the four bytes that give it have come.
    length: Option<usize>,
}

impl Splitter {
    /// Takes from `input` until a packet is whole.
    pub fn next(&mut self, input: &mut &[u8]) -> Result<Option<Fields>> {
        loop {
            let wanted = self.length.unwrap_or(4);
            let (taken, rest) = input.split_at(input.len().min(wanted - self.partial.len()));
            self.partial.extend_from_slice(taken);
            *input = rest;
            if self.partial.len() < wanted {
                return Ok(None);
            }
            if self.length.take().is_some() {
                return Ok(Some(Fields(std::mem::take(&mut self.partial).into())));
            }
            let length = self.partial.as_slice().get_u32() as usize;
            if length > LONGEST {
                return Err(failures::bad_response("something that is not SFTP, such as a login script's output"));
            }
            (self.partial, self.length) = (Vec::with_capacity(length), Some(length));
        }
    }
}

/// What is left of a packet.
pub struct Fields(Bytes);

fn cut_short<T>(_: T) -> Failure {
    failures::bad_response("a packet that is cut short")
}

impl Fields {
    pub fn remaining(&self) -> usize {
        self.0.len()
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.0.try_get_u8().map_err(cut_short)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.0.try_get_u32().map_err(cut_short)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.0.try_get_u64().map_err(cut_short)
    }

    pub fn string(&mut self) -> Result<Bytes> {
        let length = self.u32()? as usize;
        if length > self.0.len() { Err(cut_short(())) } else { Ok(self.0.split_to(length)) }
    }

    pub fn attributes(&mut self) -> Result<Attributes> {
        const SIZE: u32 = 1;
        const OWNERS: u32 = 2;
        const MODE: u32 = 4;
        const TIMES: u32 = 8;
        const EXTENDED: u32 = 1 << 31;
        let flags = self.u32()?;
        let mut attributes = Attributes::default();
        if flags & SIZE != 0 {
            // A negative size is how some servers say that they know none.
            attributes.size = Some(self.u64()?).filter(|&size| i64::try_from(size).is_ok());
        }
        if flags & OWNERS != 0 {
            self.u64()?;
        }
        if flags & MODE != 0 {
            attributes.kind = Kind::of_mode(self.u32()?);
        }
        if flags & TIMES != 0 {
            let _accessed = self.u32()?;
            attributes.modified = Some(self.u32()?);
        }
        if flags & EXTENDED != 0 {
            for _ in 0..self.u32()? {
                let (_name, _value) = (self.string()?, self.string()?);
            }
        }
        Ok(attributes)
    }

    pub fn names(&mut self) -> Result<Vec<(Vec<u8>, Attributes)>> {
        let count = self.u32()?;
        let name = |_| {
            let (name, as_ls_shows_it, attributes) = (self.string()?, self.string()?, self.attributes()?);
            Ok((name.to_vec(), Attributes { kind: attributes.kind.or(Kind::of_line(&as_ls_shows_it)), ..attributes }))
        };
        (0..count).map(name).collect()
    }
}

//! Reads what MLSD and LIST send. The crates for this take names for UTF-8, drop their leading spaces, and hide how
//! coarse a time is.

use std::time::SystemTime;

use super::time::{self, Listed, number};
use crate::model::{Code, Failure, Result};
use crate::source::quote::quote;

#[derive(Clone, Copy)]
pub enum Format {
    /// MLSD's (RFC 3659, 7).
    Facts,
    /// LIST's: that of Unix's `ls -l`, or of DOS's `dir`.
    Text,
}

#[derive(Debug, PartialEq)]
pub struct Line {
    pub name: Vec<u8>,
    pub kind: Kind,
    pub time: Option<Listed>,
}

#[derive(Debug, PartialEq)]
pub enum Kind {
    File {
        length: Option<u64>,
    },
    Folder,
    Link,
    /// The listed folder, or the one above it.
    Here,
    Special,
}

impl Line {
    fn new(name: &[u8], kind: Kind, time: Option<Listed>) -> Self {
        Self { name: name.to_vec(), kind: if matches!(name, b"." | b"..") { Kind::Here } else { kind }, time }
    }
}

/// A line that cannot be read fails the listing, since passing over it could lose a file.
pub fn parse(text: &[u8], format: Format, now: SystemTime) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for line in split_lines(text).filter(|line| !line.is_empty()) {
        let parsed = match format {
            Format::Facts => facts(line),
            Format::Text if line.get(..6).is_some_and(|start| start.eq_ignore_ascii_case(b"total ")) => continue,
            Format::Text => unix(line, now).or_else(|| dos(line)),
        };
        lines.push(parsed.filter(|line| !line.name.is_empty()).ok_or_else(|| {
            Failure::new(Code::BadResponse, format!("The folder's listing is in an unknown format: {}", quote(line)))
        })?);
    }
    Ok(lines)
}

/// Where lines end in CRLF, an LF alone is part of a name.
fn split_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends_in_crlf = text.ends_with(b"\r\n");
    let mut previous = 0;
    let is_end = move |&byte: &u8| (std::mem::replace(&mut previous, byte) == b'\r' || !ends_in_crlf) && byte == b'\n';
    text.split(is_end).map(|line| line.strip_suffix(b"\r").unwrap_or(line))
}

fn split_once<'a>(text: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let at = text.windows(separator.len()).position(|window| window == separator)?;
    Some((&text[..at], &text[at + separator.len()..]))
}

/// The next word, and what follows the one space after it.
fn word(text: &[u8]) -> Option<(&[u8], &[u8])> {
    split_once(text.trim_ascii_start(), b" ")
}

/// `type=file;size=3;modify=20200203040506; name`
fn facts(line: &[u8]) -> Option<Line> {
    let (facts, name) = split_once(line, b"; ").or_else(|| split_once(line, b" "))?;
    let fact = |wanted: &[u8]| {
        let mut pairs = facts.split(|&byte| byte == b';').filter_map(|pair| split_once(pair, b"="));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
    };
    let kind = match &fact(b"type")?.to_ascii_lowercase()[..] {
        b"file" => Kind::File { length: fact(b"size").and_then(number) },
        b"dir" => Kind::Folder,
        b"cdir" | b"pdir" => Kind::Here,
        // `OS.unix=slink:target`, `OS.unix=symlink` or `link`
        other => split_once(other, b"link").map_or(Kind::Special, |_| Kind::Link),
    };
    Some(Line::new(name, kind, fact(b"modify").and_then(time::parse_exact).map(Listed::Exact)))
}

/// `-rw-r--r-- 1 owner group 3 Feb  3 04:05 name`. The columns before the size vary, so the date is looked for.
fn unix(line: &[u8], now: SystemTime) -> Option<Line> {
    const MOST_COLUMNS: usize = 12;
    let (mode, mut rest) = word(line).filter(|(mode, _)| mode.len() >= 10 && b"-dlbcpsD".contains(&mode[0]))?;
    let (length, time, name) = (0..MOST_COLUMNS).find_map(|_| {
        let size;
        (size, rest) = word(rest)?;
        let length = number(size)?;
        let (first, after) = word(rest)?;
        let (second, after) = word(after)?;
        if let Some(time) = time::parse_numeric(first, second) {
            return Some((length, time, after));
        }
        let (third, name) = word(after)?;
        Some((length, time::parse_unix(first, second, third, now)?, name))
    })?;
    let (name, kind) = match mode[0] {
        b'-' => (name, Kind::File { length: Some(length) }),
        b'd' => (name, Kind::Folder),
        b'l' => (split_once(name, b" -> ").map_or(name, |(name, _target)| name), Kind::Link),
        _ => (name, Kind::Special),
    };
    Some(Line::new(name, kind, Some(time)))
}

/// `02-03-20  04:05AM  <DIR>  name`, or with a size in place of `<DIR>`.
fn dos(line: &[u8]) -> Option<Line> {
    let (date, rest) = word(line)?;
    let (clock, rest) = word(rest)?;
    let (clock, rest) = match word(rest)? {
        (half @ (b"AM" | b"PM"), rest) => ([clock, half].concat(), rest),
        _ => (clock.to_vec(), rest),
    };
    let time = Some(time::parse_numeric(date, &clock)?);
    let (name, kind) = match word(rest)? {
        (b"<DIR>", name) => (name.trim_ascii_start(), Kind::Folder),
        (b"<JUNCTION>" | b"<SYMLINKD>" | b"<SYMLINK>", name) => (name.trim_ascii_start(), Kind::Link),
        (size, name) => {
            let digits: Vec<u8> = size.iter().copied().filter(|&byte| byte != b',').collect();
            (name, Kind::File { length: Some(number(&digits)?) })
        }
    };
    Some(Line::new(name, kind, time))
}

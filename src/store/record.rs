//! The resume record: which parts of which version of which source a partial file holds.

use std::time::{Duration, UNIX_EPOCH};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::hashes::{self, fingerprint};
use super::label::since_epoch;
use super::ranges::Ranges;
use crate::model::{Location, Version};

const FORMAT_1: &str = "pooled-download resume 1";
const FORMAT_2: &str = "pooled-download resume 2";
const UNKNOWN: &str = "unknown";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
/// Any beyond these are left out, and fetched again.
const MOST_RANGES: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub source: u64,
    pub version: Version,
    /// False for a file that was begun in format 1, until a server's answer tells.
    pub knows_context: bool,
    /// `None` in format 1, which claims all of the partial file.
    pub written: Option<Ranges>,
}

impl Record {
    pub fn is_of(&self, location: &Location) -> bool {
        self.source
            == if self.written.is_some() { hashes::of_source(location) } else { fingerprint(&[location.as_str()]) }
    }

    /// It ends in a hash of itself, so that it can be written over the last one: a torn write then shows.
    pub fn to_text(&self) -> String {
        let Version { length, modified, validator, context, .. } = &self.version;
        let ranges = self.written.iter().flat_map(Ranges::as_slice).take(MOST_RANGES);
        let lines = [
            FORMAT_2.into(),
            format!("{:016x}", self.source),
            length.map_or(UNKNOWN.into(), |length| length.to_string()),
            validator.clone().unwrap_or_default(),
            modified.map_or(UNKNOWN.into(), |time| since_epoch(time).as_secs().to_string()),
            if self.knows_context { format!("={}", utf8_percent_encode(context, ESCAPED)) } else { UNKNOWN.into() },
            ranges.map(|range| format!("{}-{}", range.start, range.end)).collect::<Vec<_>>().join(" "),
        ];
        let text = lines.join("\n");
        format!("{text}\n{:016x}\n", fingerprint(&[&text]))
    }

    /// `None` if it is cut short, damaged or of another format.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(bytes);
        let lines: Vec<&str> = text.splitn(9, '\n').collect();
        let [format, source, length, validator, ref rest @ ..] = lines[..] else { return None };
        let source = u64::from_str_radix(source, 16).ok()?;
        let length = number_or_unknown(length)?;
        let mut version = Version { length, validator: Some(validator.into()), ..Version::default() };
        match (format, rest) {
            (FORMAT_1, [""]) => Some(Self { source, version, knows_context: false, written: None }),
            // What follows the hash is the end of an earlier, longer record.
            (FORMAT_2, &[modified, context, ranges, hash, _])
                if hash == format!("{:016x}", fingerprint(&lines[..7])) =>
            {
                let seconds = number_or_unknown(modified)?;
                version.modified = seconds.and_then(|seconds| UNIX_EPOCH.checked_add(Duration::from_secs(seconds)));
                let context = context.strip_prefix('=');
                version.context = percent_decode_str(context.unwrap_or_default()).decode_utf8().ok()?.into();
                Some(Self { source, version, knows_context: context.is_some(), written: Some(parse_ranges(ranges)?) })
            }
            _ => None,
        }
    }
}

fn number_or_unknown(text: &str) -> Option<Option<u64>> {
    if text == UNKNOWN { Some(None) } else { text.parse().ok().map(Some) }
}

fn parse_ranges(text: &str) -> Option<Ranges> {
    let mut ranges = Ranges::default();
    for range in text.split_whitespace().take(MOST_RANGES) {
        let (start, end) = range.split_once('-')?;
        ranges.add(start.parse().ok()?..end.parse().ok()?);
    }
    Some(ranges)
}

#[cfg(test)]
mod tests;

//! Which names a file may have, and how others are repaired.

use std::borrow::Cow;

use std::time::{SystemTime, UNIX_EPOCH};

use chrono::{DateTime, Timelike};
use percent_encoding::percent_decode_str;

use crate::model::{Location, is_invisible_control};
use crate::store::hashes::fingerprint;
use crate::store::partial::PREFIX;

/// In bytes, as on nearly every file system.
pub const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 4000;
const LONGEST_EXTENSION: usize = 16;
const SUFFIX_DIGITS: usize = 8;
/// Of year 9999.
const LAST_SECOND: u64 = 253_402_300_799;
const NAMELESS: &str = "index.html";

#[derive(Clone, Copy)]
pub struct Rules {
    pub windows: bool,
}

pub const NATIVE: Rules = Rules { windows: cfg!(windows) };

/// Makes one name from a server's listing into one safe part of an item's `path`. Distinct names stay distinct.
pub fn safe_name(name: &[u8]) -> String {
    NATIVE.listed_name(name)
}

/// For a listed file that has the same name as a folder, which object stores allow.
pub fn name_beside_folder(name: &[u8]) -> String {
    with_suffix(&safe_name(name), fingerprint(&[&hex::encode(name), "file"]) as u32)
}

/// For a file that cannot have `name`. No URL's own suffix looks like this.
pub fn kept_name(name: &str, suffix: u32) -> String {
    with_ending(name, &format!(".kept-{suffix:0SUFFIX_DIGITS$x}"))
}

/// For another file of the same name: `report.2027-01-04T120000Z.csv`.
pub fn dated_name(name: &str, time: SystemTime) -> String {
    let seconds = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().min(LAST_SECOND);
    let time = DateTime::from_timestamp(seconds as i64, 0).unwrap_or_default().naive_utc();
    let (date, (hour, minute, second)) = (time.date(), (time.hour(), time.minute(), time.second()));
    with_ending(name, &format!(".{date}T{hour:02}{minute:02}{second:02}Z"))
}

/// The name that `dated_name` would have made for time 0, if it made this one. A long name cannot be had back whole.
pub fn without_date(name: &str) -> Option<String> {
    let zero = dated_name("", UNIX_EPOCH);
    let fits =
        |text: &[u8]| text.iter().zip(zero.bytes()).all(|(a, b)| *a == b || (a.is_ascii_digit() && b.is_ascii_digit()));
    let at = name.as_bytes().windows(zero.len()).rposition(fits)?;
    Some([&name[..at], &zero, &name[at + zero.len()..]].concat())
}

fn split_extension(name: &str) -> (&str, &str) {
    let is_extension = |start: &usize| *start > 0 && name.len() - start <= LONGEST_EXTENSION;
    let dot = name.rfind(".tar.").filter(is_extension).or(name.rfind('.').filter(is_extension));
    name.split_at(dot.unwrap_or(name.len()))
}

pub fn with_suffix(name: &str, suffix: u32) -> String {
    with_ending(name, &format!("-{suffix:0SUFFIX_DIGITS$x}"))
}

fn with_ending(name: &str, ending: &str) -> String {
    let (stem, extension) = split_extension(name);
    let ending = [ending, extension].concat();
    let end = (0..=(LONGEST_NAME - ending.len()).min(stem.len())).rfind(|end| stem.is_char_boundary(*end));
    format!("{}{ending}", &stem[..end.unwrap_or(0)])
}

/// The name and the suffix that `with_suffix` would make this name from.
pub fn without_suffix(name: &str) -> Option<(String, u32)> {
    let (stem, extension) = split_extension(name);
    let (stem, digits) = stem.rsplit_once('-')?;
    let (plain, suffix) = (format!("{stem}{extension}"), u32::from_str_radix(digits, 16).ok()?);
    (with_suffix(&plain, suffix) == name).then_some((plain, suffix))
}

impl Rules {
    fn forbids(self, character: char) -> bool {
        character.is_control() || (self.windows && "<>:\"|?*".contains(character))
    }

    fn is_separator(self, character: char) -> bool {
        character == '/' || (self.windows && character == '\\')
    }

    fn is_reserved(self, name: &str) -> bool {
        let is_device = || {
            let stem = name.split('.').next().unwrap_or_default().trim_end().to_uppercase();
            let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
            matches!(&*stem, "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$")
                || port.is_some_and(|number| number.chars().count() == 1 && number.chars().all(char::is_numeric))
        };
        name.get(..PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(PREFIX))
            || (self.windows && is_device())
    }

    /// Windows drops these from the end of a name.
    fn ends_badly(self, name: &str) -> bool {
        self.windows && name.ends_with(['.', ' '])
    }

    /// It may still be too long.
    fn repair(self, segment: &str) -> String {
        if matches!(segment, "" | "." | "..") {
            return NAMELESS.into();
        }
        let mut name = segment.replace(|c| c == '/' || c == '\\' || self.forbids(c) || is_invisible_control(c), "_");
        if self.is_reserved(&name) {
            name.insert(0, '_');
        }
        if self.ends_badly(&name) {
            name.push('_');
        }
        name
    }

    /// A name from a URL is repaired, since nobody chose it.
    pub fn derived_name(self, location: &Location) -> String {
        let segment: Cow<str> = match location {
            Location::Url(url) => {
                let segment = url.path().rsplit('/').next().unwrap_or_default();
                percent_decode_str(segment).decode_utf8().unwrap_or(segment.into())
            }
            Location::Other(text) => text.rsplit('/').next().unwrap_or_default().into(),
        };
        self.repair(&segment)
    }

    /// As RFC 6266 (4.3) asks, only the last segment counts. A server does not get to make a file such as `.profile`.
    pub fn suggested_name(self, suggested: &str) -> Option<String> {
        let segment = suggested.rsplit(['/', '\\']).next().unwrap_or_default().trim();
        let visible = if segment.starts_with('.') { format!("_{segment}") } else { segment.into() };
        (!matches!(segment, "" | "." | "..")).then(|| self.repair(&visible))
    }

    /// A usable name stays as it is. Any other is repaired, and gets a suffix from its bytes to keep it apart.
    pub fn listed_name(self, name: &[u8]) -> String {
        let mut text = String::new();
        for chunk in name.utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|byte| percent_encoding::percent_encode_byte(*byte)));
        }
        if text.as_bytes() == name
            && !text.contains(|c| self.is_separator(c) || is_invisible_control(c))
            && self.given_path(&text).is_ok()
        {
            return text;
        }
        with_suffix(&self.repair(&text), fingerprint(&[&hex::encode(name)]) as u32)
    }

    /// A path that the user chose is taken as it is, or refused.
    pub fn given_path(self, path: &str) -> Result<String, &'static str> {
        let is_separator = |c| self.is_separator(c);
        let parts: Vec<&str> = path.split(is_separator).filter(|part| !matches!(*part, "" | ".")).collect();
        if path.starts_with(is_separator) || parts.contains(&"..") {
            Err("must be relative and have no \"..\", so that it stays inside the directory")
        } else if matches!(path.rsplit(is_separator).next(), Some("" | ".")) {
            Err("does not end in a file name")
        } else if path.len() > LONGEST_PATH || parts.iter().any(|part| part.len() > LONGEST_NAME) {
            Err("is too long: a name has at most 255 bytes, and a path 4000")
        } else if path.contains(|c| self.forbids(c)) {
            Err("has a character that a file name cannot have")
        } else if parts.iter().any(|part| self.is_reserved(part) || self.ends_badly(part)) {
            Err("has a reserved name in it")
        } else {
            Ok(parts.join("/"))
        }
    }
}

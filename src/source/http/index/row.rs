//! What an index page says beside a link. Anything that is not understood is left for the server to be asked.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, NaiveDateTime};

use crate::model::Version;
use crate::source::{Entry, EntryKind};

/// Those of nginx, Apache and lighttpd. None names its zone.
const FORMATS: [&str; 3] = ["%d-%b-%Y %H:%M", "%Y-%m-%d %H:%M", "%Y-%b-%d %H:%M:%S"];
/// In any zone, a file of this age cannot change and keep its time.
const SETTLED_AFTER: Duration = Duration::from_secs(24 * 3600);
const LONGEST_TEXT: usize = 512;

pub struct Row {
    pub entry: Entry,
    pub is_labelled_by_name: bool,
    is_labelled_like_file: bool,
    text: String,
    /// From attributes, as Caddy gives them.
    length: Option<u64>,
    modified: Option<SystemTime>,
}

fn number(text: &str) -> Option<u64> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

impl Row {
    pub fn new(entry: Entry) -> Self {
        Self {
            entry,
            is_labelled_by_name: false,
            is_labelled_like_file: false,
            text: String::new(),
            length: None,
            modified: None,
        }
    }

    /// The link's own text. A bare word such as `login` does not look like a file or a folder.
    pub fn add_label(&mut self, label: &[u8]) {
        let (label, name) = (label.trim_ascii(), &self.entry.name[..]);
        let is_name = label.strip_suffix(b"/").unwrap_or(label) == name;
        self.is_labelled_by_name |= is_name;
        self.is_labelled_like_file |= is_name && (label.ends_with(b"/") || name.contains(&b'.'));
    }

    pub fn add_text(&mut self, text: &[u8]) {
        if self.text.len() < LONGEST_TEXT {
            self.text += &String::from_utf8_lossy(text);
        }
    }

    pub fn add_cell(&mut self, size: Option<&[u8]>, time: Option<&[u8]>) {
        self.add_text(b" ");
        let [size, time] = [size, time].map(|bytes| str::from_utf8(bytes?).ok());
        self.length = self.length.or(size.and_then(number));
        self.modified = self.modified.or(time.and_then(|time| DateTime::parse_from_rfc3339(time).ok()).map(Into::into));
    }

    /// The time that follows the link, and the size after that unless it is rounded.
    fn columns(&self) -> Option<(SystemTime, Option<u64>)> {
        let mut words = self.text.split_whitespace();
        let text = format!("{} {}", words.next()?, words.next()?);
        let time = FORMATS.iter().find_map(|format| NaiveDateTime::parse_from_str(&text, format).ok())?;
        let time =
            SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(time.and_utc().timestamp().try_into().ok()?))?;
        // What follows a number may be its unit.
        Some((time, words.next().and_then(number).filter(|_| words.next().is_none())))
    }

    /// Also tells whether it looks like a row of an index.
    pub fn finish(self, now: SystemTime) -> (Entry, bool) {
        let (rough_time, length) = self.columns().unzip();
        let (mut entry, modified, length) = (self.entry, self.modified, self.length.or(length.flatten()));
        let time = modified.or(rough_time);
        if let EntryKind::File(_) = entry.kind {
            let settled = time.filter(|time| now.duration_since(*time).is_ok_and(|age| age > SETTLED_AFTER));
            let seconds = settled.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
            let validator = length.zip(seconds).map(|(length, time)| format!("{length} {}", time.as_secs()));
            let version = Version { length, modified, validator, ..Version::default() };
            entry.kind = match rough_time.filter(|_| modified.is_none()) {
                Some(time) => EntryKind::RoughlyDated(version, time),
                None => EntryKind::File(version),
            };
        }
        (entry, self.is_labelled_like_file || time.is_some())
    }
}

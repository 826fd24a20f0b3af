//! What a server says about a file.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::model::Version;

/// File systems keep times to within two seconds at worst.
const TICK: Duration = Duration::from_secs(2);
/// A time that is further ahead is no error of a clock or a time zone, but was set by hand.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A pipe, a device or a socket.
    Special,
}

/// A server may leave out any of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Attributes {
    pub kind: Option<Kind>,
    pub size: Option<u64>,
    /// In seconds since 1970.
    pub modified: Option<u32>,
}

impl Kind {
    pub fn of_mode(mode: u32) -> Option<Self> {
        match mode & 0o170_000 {
            0 => None,
            0o100_000 => Some(Self::File),
            0o040_000 => Some(Self::Folder),
            0o120_000 => Some(Self::Link),
            _ => Some(Self::Special),
        }
    }
}

impl Attributes {
    /// `now` is from before the server was asked.
    pub fn version(&self, now: SystemTime) -> Version {
        // Servers that keep no times send 0.
        let seconds = self.modified.filter(|&seconds| seconds > 0);
        let modified = seconds.map(|seconds| UNIX_EPOCH + Duration::from_secs(seconds.into()));
        let has_settled = modified.is_some_and(|time| time + TICK <= now || time > now + DAY);
        let known = self.size.zip(seconds).filter(|_| has_settled);
        let validator = known.map(|(size, seconds)| format!("{size} {seconds}"));
        Version { length: self.size, modified, validator, context: String::new() }
    }

    pub fn contradict(&self, other: &Self) -> bool {
        self.size.zip(other.size).is_some_and(|(ours, theirs)| ours != theirs)
            || self.modified.zip(other.modified).is_some_and(|(ours, theirs)| ours != theirs)
    }
}

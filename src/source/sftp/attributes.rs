//! What a server says about a file.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::model::{Version, Zone, has_settled};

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

    /// From a line as `ls -l` shows it.
    pub fn of_line(line: &[u8]) -> Option<Self> {
        let (kind, permissions) = line.get(..10)?.split_first()?;
        (*kind == b'd' && permissions.iter().all(|letter| b"-rwxsStT".contains(letter))).then_some(Self::Folder)
    }
}

impl Attributes {
    /// `now` is from before the server was asked.
    pub fn version(&self, now: SystemTime) -> Version {
        // Servers that keep no times send 0.
        let seconds = self.modified.filter(|&seconds| seconds > 0);
        let modified = seconds.map(|seconds| UNIX_EPOCH + Duration::from_secs(seconds.into()));
        let is_settled = modified.is_some_and(|time| has_settled(time, Duration::ZERO, Zone::Utc, now));
        let known = self.size.zip(seconds).filter(|_| is_settled);
        let validator = known.map(|(size, seconds)| format!("{size} {seconds}"));
        Version { length: self.size, modified, validator, ..Version::default() }
    }

    pub fn contradict(&self, other: &Self) -> bool {
        self.size.zip(other.size).is_some_and(|(ours, theirs)| ours != theirs)
            || self.modified.zip(other.modified).is_some_and(|(ours, theirs)| ours != theirs)
    }
}

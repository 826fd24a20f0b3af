//! A saved file's modification time records which version of which URL it holds, so that a
//! later run can tell from headers alone, and nothing else needs to be kept.

use std::fs::File;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::place::OnDisk;
use crate::item::fingerprint;

/// NTFS keeps times in steps of this many nanoseconds.
const STEP: u64 = 100;

#[derive(Clone, Copy)]
pub struct Stamp {
    /// The server's `Last-Modified`.
    seconds: Option<u64>,
    /// From the URL and the validator, and never zero. `None` if there is no validator.
    nanoseconds: Option<u32>,
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

impl Stamp {
    pub fn new(source: &str, validator: Option<&str>, modified: Option<SystemTime>) -> Self {
        let fraction = |validator| (fingerprint(&[source, validator]) % (1_000_000_000 / STEP - 1) + 1) * STEP;
        Self {
            seconds: modified.map(|at| since_epoch(at).as_secs()),
            nanoseconds: validator.map(|v| fraction(v) as u32),
        }
    }

    pub fn is_on(self, file: &OnDisk) -> bool {
        let (Some(nanoseconds), Some(modified)) = (self.nanoseconds, file.modified.map(since_epoch)) else {
            return false;
        };
        let is_same_second = self.seconds.map(|seconds| seconds == modified.as_secs());
        match modified.subsec_nanos() {
            // From wget or `curl -R`, or on a file system that keeps whole seconds.
            0 => is_same_second == Some(true),
            fraction => fraction == nanoseconds && is_same_second != Some(false),
        }
    }

    pub(super) fn put_on(self, file: &File) {
        if let Some(nanoseconds) = self.nanoseconds {
            let seconds = self.seconds.unwrap_or_else(|| since_epoch(SystemTime::now()).as_secs().saturating_sub(1));
            // Where times cannot be set, a later run compares the bytes instead.
            let _ = file.set_modified(UNIX_EPOCH + Duration::new(seconds, nanoseconds));
        }
    }
}

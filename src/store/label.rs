//! A finished file's label says which version of which source it holds. It is an extended attribute.
//! Where there are none it is in the folder's book, and the file has a stamp: a hash in the fraction of its time.

use std::fs::File;
use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::hashes::fingerprint;
use super::system;

const ATTRIBUTE: &str = "user.pooled-download";
/// On a file whose name other URLs want too. Another run may come by before their own files show that.
const CONTESTED: &str = "user.pooled-download.contested";
const FORMAT: u8 = 2;
/// NTFS keeps times in steps of this many nanoseconds.
const STAMP_STEP: u64 = 100;

/// As bytes it is small enough for ext4 to keep it inside the inode.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Label {
    pub source: u64,
    pub version: Option<u64>,
    /// What its folder's listing said, or else the item's `modified`.
    pub listed: Option<u64>,
    /// Checksums that matched the file's other form, compressed or decoded, which hashing it cannot confirm.
    pub checksums: Option<u64>,
    /// All but `source` holds only while the file has this length and this time.
    pub length: u64,
    pub modified: Duration,
}

pub fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// Never zero, which is how a time without a stamp looks.
fn fraction(hash: u64) -> u32 {
    ((hash % (1_000_000_000 / STAMP_STEP - 1) + 1) * STAMP_STEP) as u32
}

/// The nanoseconds that stand for `proof`: the hash of a version or of checksums.
pub fn stamp(source: u64, proof: Option<u64>) -> u32 {
    fraction(source ^ proof.unwrap_or(0))
}

pub fn format_1_stamp(url: &str, validator: &str) -> u32 {
    fraction(fingerprint(&[url, validator]))
}

pub fn mark_as_contested(file: &File) {
    // Where there are no attributes, the book has it.
    let _ = system::set_attribute(file, CONTESTED, b"1");
}

pub fn is_marked_as_contested(file: &File) -> bool {
    system::attribute(file, CONTESTED).is_some()
}

impl Label {
    pub fn read(file: &File) -> Option<Self> {
        Self::parse(&system::attribute(file, ATTRIBUTE)?)
    }

    pub fn write(&self, file: &File) -> io::Result<()> {
        system::set_attribute(file, ATTRIBUTE, &self.to_bytes())
    }

    /// Whether a file has not been edited since. A copy may have lost the fraction.
    pub fn describes(&self, length: u64, modified: Duration) -> bool {
        self.length == length && [self.modified, Duration::from_secs(self.modified.as_secs())].contains(&modified)
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let [version, listed, checksums] = [self.version, self.listed, self.checksums].map(|hash| hash.unwrap_or(0));
        let mut bytes = Vec::with_capacity(53);
        bytes.push(FORMAT);
        for number in [self.source, version, listed, checksums, self.length, self.modified.as_secs()] {
            bytes.extend(number.to_be_bytes());
        }
        bytes.extend(self.modified.subsec_nanos().to_be_bytes());
        bytes
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (numbers, nanoseconds) = bytes.strip_prefix(&[FORMAT])?.as_chunks::<8>();
        let [source, version, listed, checksums, length, seconds] =
            <[_; 6]>::try_from(numbers).ok()?.map(u64::from_be_bytes);
        let [version, listed, checksums] = [version, listed, checksums].map(|hash| (hash != 0).then_some(hash));
        let nanoseconds = Some(u32::from_be_bytes(nanoseconds.try_into().ok()?)).filter(|n| *n < 1_000_000_000)?;
        Some(Self { source, version, listed, checksums, length, modified: Duration::new(seconds, nanoseconds) })
    }
}

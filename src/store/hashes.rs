//! The hashes that are kept on disk. They must stay the same on every machine and in every release.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::digest::{SHA256, digest};

use crate::model::{Checksum, Location, Version};

pub fn fingerprint(parts: &[&str]) -> u64 {
    let mut lines = Vec::with_capacity(parts.iter().map(|part| part.len() + 1).sum());
    for part in parts {
        lines.extend_from_slice(part.as_bytes());
        lines.push(b'\n');
    }
    digest(&SHA256, &lines).as_ref()[..8].iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// Its low half is the first suffix that `location` tries, so a label shows whether a name ends in a suffix.
pub fn of_source(location: &Location) -> u64 {
    fingerprint(&[&location.identity(), "0"])
}

pub fn suffix(identity: &str, attempt: u32) -> u32 {
    fingerprint(&[identity, &attempt.to_string()]) as u32
}

/// `None` for a version that proves nothing.
pub fn of_version(version: &Version) -> Option<u64> {
    Some(fingerprint(&[version.validator.as_ref()?, &version.steady_context()]))
}

/// A label may also hold the hash of a redirect's whole URL, tokens and all.
pub fn all_of_version(version: &Version) -> impl Iterator<Item = u64> {
    let whole = std::iter::once_with(|| Some(fingerprint(&[version.validator.as_ref()?, &version.context])));
    of_version(version).into_iter().chain(whole.flatten())
}

pub fn of_time(time: SystemTime) -> u64 {
    fingerprint(&[&time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().to_string()])
}

pub fn of_checksums(checksums: &[Checksum]) -> u64 {
    let mut digests: Vec<String> = checksums.iter().map(|checksum| hex::encode(&checksum.digest)).collect();
    digests.sort();
    fingerprint(&[&digests.join(" ")])
}

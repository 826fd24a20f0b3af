//! What the removals on one server know of each other.

use std::collections::HashSet;
use std::time::Instant;

use parking_lot::Mutex;

use crate::source::Listing;

#[derive(Default)]
pub struct Inbox {
    /// The paths that files are on their way to. The server would say of each that it is free.
    targets: Mutex<HashSet<Vec<u8>>>,
    /// On a mailbox every file is gone by its last look, and one listing shows that for many.
    last_listing: Mutex<Option<Names>>,
}

struct Names {
    folder: Vec<u8>,
    names: HashSet<Vec<u8>>,
    asked_at: Instant,
}

pub struct Claim<'a> {
    inbox: &'a Inbox,
    pub path: Vec<u8>,
}

/// The folder with its slash, and the name.
pub fn split_name(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(path.iter().rposition(|byte| *byte == b'/').map_or(0, |at| at + 1))
}

impl Inbox {
    pub fn claim(&self, path: Vec<u8>) -> Option<Claim<'_>> {
        let is_free = self.targets.lock().insert(path.to_ascii_lowercase());
        is_free.then(|| Claim { inbox: self, path })
    }

    /// `listing` is of the folder that `path` is in.
    pub fn saw(&self, path: &[u8], listing: &Listing, asked_at: Instant) {
        if listing.shortfall.is_none() {
            let names = listing.entries.iter().map(|entry| entry.name.clone()).collect();
            *self.last_listing.lock() = Some(Names { folder: split_name(path).0.into(), names, asked_at });
        }
    }

    pub fn was_missing(&self, path: &[u8], since: Instant) -> bool {
        let (folder, name) = split_name(path);
        self.last_listing
            .lock()
            .as_ref()
            .is_some_and(|it| it.asked_at > since && it.folder == folder && !it.names.contains(name))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.inbox.targets.lock().remove(&self.path.to_ascii_lowercase());
    }
}

//! Keeps a run a bounded way ahead of its reader.
//!
//! An item may start once its number is within the lead of the count that the reader has taken. So the one that a
//! reader in list order waits for is never held back, and neither is a retry.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::pool::{FIRST_FOUND, ServerId, Work};

pub type Stretch = (ServerId, Range<u64>, Work);

pub struct Lead {
    /// The first number that may not start: of the listed items, and of those found in folders.
    horizons: [u64; 2],
    parked: BTreeMap<u64, Stretch>,
    pub parked_count: u64,
}

impl Lead {
    pub fn new(lead: u64) -> Self {
        Self { horizons: [lead, FIRST_FOUND + lead], parked: BTreeMap::new(), parked_count: 0 }
    }

    pub fn listed_horizon(&self) -> u64 {
        self.horizons[0]
    }

    /// Keeps what is beyond the horizon, and returns the rest.
    pub fn admit(&mut self, (server, items, work): Stretch) -> Range<u64> {
        let cut = self.horizons[usize::from(items.start >= FIRST_FOUND)].clamp(items.start, items.end);
        if cut < items.end {
            self.parked_count += items.end - cut;
            self.parked.insert(cut, (server, cut..items.end, work));
        }
        items.start..cut
    }

    /// The reader is done with an item. Returns a stretch that is to be admitted again.
    pub fn advance(&mut self, taken: u64) -> Option<Stretch> {
        let horizon = &mut self.horizons[usize::from(taken >= FIRST_FOUND)];
        *horizon += 1;
        self.parked.remove(&(*horizon - 1)).inspect(|(_, items, _)| self.parked_count -= items.end - items.start)
    }

    pub fn into_parked(self) -> impl Iterator<Item = Stretch> {
        self.parked.into_values()
    }
}

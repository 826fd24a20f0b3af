//! The parts of a file that have been written.

use std::ops::Range;

/// Sorted, and neither touching nor empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ranges(Vec<Range<u64>>);

impl Ranges {
    pub fn up_to(end: u64) -> Self {
        let mut ranges = Self::default();
        ranges.add(0..end);
        ranges
    }

    pub fn add(&mut self, range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        let first = self.0.partition_point(|known| known.end < range.start);
        let last = self.0.partition_point(|known| known.start <= range.end);
        let joined = self.0[first..last].iter().fold(range, |a, b| a.start.min(b.start)..a.end.max(b.end));
        self.0.splice(first..last, [joined]);
    }

    pub fn covers(&self, range: &Range<u64>) -> bool {
        range.is_empty() || self.0.iter().any(|known| known.start <= range.start && range.end <= known.end)
    }

    pub fn end(&self) -> u64 {
        self.0.last().map_or(0, |last| last.end)
    }

    pub fn as_slice(&self) -> &[Range<u64>] {
        &self.0
    }
}

//! What the fuzz tests of the sources' parsers share.

use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::test_settings::setting;

const LONGEST_RUN: Duration = Duration::from_secs(300);
/// Enough for a test to see that its cases reach the parser's every outcome.
const FEWEST_CASES: usize = 200;

/// Seeded with `FUZZ_SEED`, or else with `usual`.
pub fn seeded(usual: u64) -> Rng {
    Rng::with_seed(setting("FUZZ_SEED", usual))
}

/// As many as `FUZZ_CASES` says, or else `usual`, unless time runs out first.
pub fn cases(usual: usize) -> impl Iterator<Item = usize> {
    let (count, start) = (setting("FUZZ_CASES", usual), Instant::now());
    (0..count.max(FEWEST_CASES)).take_while(move |_| start.elapsed() < LONGEST_RUN)
}

/// The sample, with a few short stretches replaced by `splices` or by any byte.
pub fn mangle(random: &mut Rng, sample: &[u8], splices: &[&[u8]]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = (start + random.usize(..4)).min(bytes.len());
        let any = [random.u8(..)];
        let splice = if random.u8(..4) == 0 { &any } else { splices[random.usize(..splices.len())] };
        bytes.splice(start..end, splice.iter().copied());
    }
    bytes
}

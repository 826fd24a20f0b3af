//! Where two answers meet, they overlap and are compared, since a server's word on versions and offsets is not
//! always true. Bytes of two answers never touch in the file before that, so whatever has been recorded as one
//! range is sound, however the run ends.

use super::plan::Claim;
use crate::model::Result;
use crate::store::StagedFile;

/// What one answer brings on either side of its claim.
#[derive(Default)]
pub struct Joints {
    /// Kept until the first write, since the bytes to compare it with may come later.
    before: Vec<u8>,
    /// The claim's last byte, which is held back, and what follows it.
    after: Vec<u8>,
}

/// What became of some bytes.
pub struct Step {
    pub taken: usize,
    pub written: usize,
    pub fits: bool,
}

impl Joints {
    /// Takes the first of `bytes`, which belong at `at`, before `claim.needs_until()`.
    pub fn take(&mut self, file: &StagedFile, claim: &Claim, at: u64, bytes: &[u8]) -> Result<Step> {
        let (start, held_from, last) = (claim.range.start, claim.held_from(), claim.needs_until());
        let until = [start, held_from].into_iter().find(|bound| at < *bound).unwrap_or(last);
        let bytes = &bytes[..(until - at).min(bytes.len() as u64) as usize];
        let is_complete = at + bytes.len() as u64 == until;
        let to_write = if at < start {
            self.before.extend_from_slice(bytes);
            &[]
        } else if at < held_from {
            bytes
        } else {
            self.after.extend_from_slice(bytes);
            &self.after[..is_complete.into()]
        };
        let is_gathering = !is_complete && to_write.is_empty();
        let fits = (is_gathering || agrees(file, start - self.before.len() as u64, &self.before)?)
            && (to_write.is_empty() || agrees(file, held_from, &self.after)?);
        if fits && !to_write.is_empty() {
            file.write_at(start, to_write)?;
            self.before = Vec::new();
        }
        Ok(Step { taken: bytes.len(), written: if fits { to_write.len() } else { 0 }, fits })
    }
}

/// Whether the file has the same, wherever it has anything.
fn agrees(file: &StagedFile, at: u64, bytes: &[u8]) -> Result<bool> {
    if bytes.is_empty() {
        return Ok(true);
    }
    for written in file.written() {
        let (from, to) = (written.start.max(at), written.end.min(at + bytes.len() as u64));
        if from < to && !file.holds(from, &bytes[(from - at) as usize..(to - at) as usize])? {
            return Ok(false);
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Instant;

    use super::Joints;
    use crate::engine::file::plan::Plan;
    use crate::engine::request::link::OVERLAP;
    use crate::model::{Item, Location, Version};
    use crate::store::{Directory, Settings};

    const LENGTH: u64 = 8 * OVERLAP;
    const MIDDLE: u64 = LENGTH / 2;

    /// Feeds one half of a file with zeros and the other with `second`, a stretch at a time, each from whichever
    /// `rng` picks. Returns whether the halves ever touched.
    async fn do_halves_touch(second: u8, rng: &mut fastrand::Rng) -> bool {
        let path = std::env::temp_dir().join(format!("pooled-download-joints-{}", std::process::id()));
        let (existing, names) = ("fail".parse().unwrap(), "url".parse().unwrap());
        let settings = Settings {
            path: path.clone(),
            existing,
            names,
            fsync: false,
            is_one_run: true,
            is_dry_run: false,
            trusts_only_bytes: false,
        };
        let destination = Directory::new(settings).claim(&Arc::new(Item::new(Location::Other("a".into()))));
        let file = destination.unwrap().unwrap().stage(&Version::default()).await.unwrap();
        let mut plan = Plan::new(std::slice::from_ref(&(MIDDLE..MIDDLE)), LENGTH);
        let mut halves = [0, second].map(|byte| {
            let claim = plan.take(Instant::now()).unwrap();
            (claim.id, claim.range.start.saturating_sub(OVERLAP), Joints::default(), [byte; 8192])
        });
        let lead = rng.u8(1..10);
        for _ in 0..1000 {
            let (id, at, joints, bytes) = &mut halves[usize::from(rng.u8(..10) < lead)];
            let claim = plan.claim(*id).unwrap();
            if *at < claim.needs_until() {
                let step = joints.take(&file, claim, *at, &bytes[..rng.usize(1..=bytes.len())]).unwrap();
                claim.advance(step.written, Instant::now());
                *at = if step.fits { *at + step.taken as u64 } else { u64::MAX };
            }
        }
        let touch = file.written().iter().any(|range| range.start < MIDDLE && MIDDLE < range.end);
        file.discard();
        std::fs::remove_dir_all(path).unwrap();
        touch
    }

    #[tokio::test]
    async fn two_answers_touch_only_if_they_agree_in_whatever_order_they_come() {
        for seed in 0..200 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            assert_eq!((do_halves_touch(0, rng).await, do_halves_touch(1, rng).await), (true, false), "seed {seed}");
        }
    }
}

use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;

use super::Record;
use crate::model::Version;
use crate::store::ranges::Ranges;
use crate::test_settings::setting;

fn any_record(rng: &mut Rng) -> Record {
    let mut written = Ranges::default();
    for _ in 0..rng.usize(..6) {
        written.add(rng.u64(..1000)..rng.u64(..1000));
    }
    let knows_context = rng.bool();
    let contexts = ["", "unknown", "W/\"é\"\nhttp://h/%41"];
    let version = Version {
        weak_tag: None,
        digest: None,
        length: rng.bool().then(|| rng.u64(..)),
        modified: rng.bool().then(|| UNIX_EPOCH + Duration::from_secs(rng.u32(..).into())),
        validator: Some(format!("\"{}\"", rng.u32(..))),
        context: contexts[if knows_context { rng.usize(..3) } else { 0 }].into(),
    };
    Record { source: rng.u64(..), version, knows_context, written: Some(written) }
}

#[test]
fn a_record_reads_back_even_when_written_over_a_longer_one() {
    let mut rng = Rng::with_seed(setting("FUZZ_SEED", 1));
    for _ in 0..setting("FUZZ_CASES", 1000) {
        let (earlier, record) = (any_record(&mut rng).to_text(), any_record(&mut rng));
        let mut bytes = record.to_text().into_bytes();
        bytes.extend(earlier.bytes().skip(bytes.len()));
        assert_eq!(Record::parse(&bytes), Some(record));
    }
}

#[test]
fn a_damaged_record_never_claims_anything_else() {
    let mut rng = Rng::with_seed(setting("FUZZ_SEED", 2));
    for _ in 0..setting("FUZZ_CASES", 5000) {
        let (record, other) = (any_record(&mut rng), any_record(&mut rng));
        let mut bytes = record.to_text().into_bytes();
        let at = rng.usize(..bytes.len());
        match rng.u8(..5) {
            0 => bytes.truncate(at),
            1 => bytes[at] = rng.u8(..),
            2 => bytes.insert(at, b"\n 019-"[rng.usize(..6)]),
            3 => bytes[at..].fill(0),
            _ => drop(bytes.splice(at.., other.to_text().into_bytes().into_iter().skip(at))),
        }
        let parsed = Record::parse(&bytes);
        assert!([None, Some(record), Some(other)].contains(&parsed), "{parsed:?}");
    }
}

#[test]
fn ranges_hold_exactly_what_was_added() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..500 {
        let (mut ranges, mut added) = (Ranges::default(), [false; 40]);
        for _ in 0..8 {
            let start = rng.u64(..35);
            let range = start..start + rng.u64(..6);
            range.clone().for_each(|offset| added[offset as usize] = true);
            ranges.add(range);
        }
        assert_eq!(std::array::from_fn(|offset| ranges.covers(&(offset as u64..offset as u64 + 1))), added);
        assert!(ranges.as_slice().windows(2).all(|pair| pair[0].end < pair[1].start), "{ranges:?}");
    }
}

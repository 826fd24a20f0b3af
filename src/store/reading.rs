//! Reads files back in blocks. All of it blocks the thread.

use std::fs::File;
use std::io;
use std::ops::Range;

use super::system;
use crate::model::Verifier;

const BLOCK: u64 = 256 * 1024;

/// Stops as soon as `accept` says no, and tells whether it never did.
fn all_blocks(
    file: &File,
    range: Range<u64>,
    mut accept: impl FnMut(u64, &[u8]) -> io::Result<bool>,
) -> io::Result<bool> {
    let mut block = Vec::new();
    for offset in range.clone().step_by(BLOCK as usize) {
        block.resize((range.end - offset).min(BLOCK) as usize, 0);
        system::read_exact_at(file, &mut block, offset)?;
        if !accept(offset, &block)? {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn hash(file: &File, range: Range<u64>, verifier: &mut Verifier) -> io::Result<()> {
    let add = |_, block: &[u8]| {
        verifier.update(block);
        Ok(true)
    };
    all_blocks(file, range, add).map(drop)
}

pub fn has_bytes(file: &File, start: u64, bytes: &[u8]) -> io::Result<bool> {
    let range = start..start + bytes.len() as u64;
    all_blocks(file, range, |offset, block| Ok(bytes[(offset - start) as usize..].starts_with(block)))
}

pub fn have_same_bytes(a: &File, b: &File, length: u64) -> io::Result<bool> {
    all_blocks(a, 0..length, |offset, block| has_bytes(b, offset, block))
}

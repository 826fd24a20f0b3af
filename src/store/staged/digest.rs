//! Hashes the bytes that arrive in order as they arrive, and reads back only the rest.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::model::{Checksum, Result, Verifier};
use crate::store::reading;

pub struct Digest {
    verifier: Mutex<Verifier>,
    /// How far it has got. It is outside the lock so that other parts need not wait to learn that it is not their turn.
    position: AtomicU64,
}

impl Digest {
    pub fn new(checksums: &[Checksum]) -> Option<Self> {
        (!checksums.is_empty()).then(|| Self { verifier: Mutex::new(Verifier::new(checksums)), position: 0.into() })
    }

    pub fn position(&self) -> u64 {
        self.position.load(Relaxed)
    }

    pub fn offer(&self, offset: u64, bytes: &[u8]) {
        if offset == self.position() {
            let mut verifier = self.verifier.lock();
            if self.position.compare_exchange(offset, offset + bytes.len() as u64, Relaxed, Relaxed).is_ok() {
                verifier.update(bytes);
            }
        }
    }

    /// Blocks.
    pub fn read_up_to(&self, file: &File, end: u64) -> io::Result<()> {
        let mut verifier = self.verifier.lock();
        let mut advanced = verifier.clone();
        reading::hash(file, self.position()..end, &mut advanced)?;
        *verifier = advanced;
        self.position.fetch_max(end, Relaxed);
        Ok(())
    }

    pub fn verify(&self) -> Result<()> {
        self.verifier.lock().verify()
    }
}

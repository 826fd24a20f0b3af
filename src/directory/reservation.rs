//! Asks for a file's blocks before writing them, which on ext4 saves booking them page by page.

use std::fs::File;

const SMALLEST: u64 = 256 * 1024;
/// A stretch at a time, so that a false length cannot fill the disk.
const STRETCH: u64 = 16 * 1024 * 1024;

#[derive(Default)]
pub struct Reservation {
    unreserved: u64,
    unwritten: u64,
}

impl Reservation {
    pub fn new(file: &File, bytes: u64) -> Self {
        Self { unreserved: if bytes >= SMALLEST && system::gains(file) { bytes } else { 0 }, unwritten: 0 }
    }

    /// Call before each write.
    pub fn prepare(&mut self, file: &File, bytes: u64) {
        if self.unreserved > 0 && bytes > self.unwritten {
            let stretch = self.unreserved.min(STRETCH);
            system::reserve(file, self.unwritten, stretch);
            self.unreserved -= stretch;
            self.unwritten += stretch;
        }
        self.unwritten = self.unwritten.saturating_sub(bytes);
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs::File;

    use rustix::fs::{FallocateFlags, fallocate, fstatfs, tell};

    const EXT4_MAGIC: u16 = 0xef53;

    pub fn gains(file: &File) -> bool {
        fstatfs(file).is_ok_and(|system| system.f_type.try_into() == Ok(EXT4_MAGIC))
    }

    /// The file's length stays that of what was written, which resuming relies on. If the disk is
    /// full, the write says so.
    pub fn reserve(file: &File, skip: u64, bytes: u64) {
        let _ = tell(file).and_then(|position| fallocate(file, FallocateFlags::KEEP_SIZE, position + skip, bytes));
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::fs::File;

    pub fn gains(_: &File) -> bool {
        false
    }

    pub fn reserve(_: &File, _: u64, _: u64) {}
}

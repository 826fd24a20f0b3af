//! Linux's unnamed files, and its ways to flush many files at once.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cap_std::fs::Dir;
use rustix::fs::{AtFlags, CWD, FallocateFlags, Mode, OFlags};
use rustix::io::Errno;

use super::FileSystem;

/// The numbers are those of `statfs(2)`.
pub fn file_system(dir: &Dir) -> FileSystem {
    const TMPFS: u32 = 0x0102_1994;
    const RAMFS: u32 = 0x8584_58f6;
    const EXT4: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683e;
    const F2FS: u32 = 0xf2f5_2010;
    const OVERLAY: u32 = 0x794c_7630;
    match rustix::fs::fstatfs(dir).map(|system| system.f_type as u32) {
        Ok(TMPFS | RAMFS) => FileSystem::Memory,
        Ok(EXT4) => FileSystem::Ext4,
        Ok(XFS | BTRFS | F2FS | OVERLAY) => FileSystem::Local,
        _ => FileSystem::Other,
    }
}

/// It vanishes if the process dies, and naming it costs far less than locking and renaming a partial file.
pub fn create_unnamed(dir: &Dir, mode: u32) -> io::Result<File> {
    static CAN_BE_LINKED: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/self/fd").exists());
    if !*CAN_BE_LINKED {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(dir, c".", flags, Mode::from_raw_mode(mode))?.into())
}

/// Fails if the name is taken.
pub fn link_unnamed(file: &File, dir: &Dir, name: &str) -> io::Result<()> {
    // Before Linux 6.10 only a privileged process may link a descriptor directly.
    static NEEDS_PROC: AtomicBool = AtomicBool::new(false);
    if !NEEDS_PROC.load(Relaxed) {
        match rustix::fs::linkat(file, c"", dir, name, AtFlags::EMPTY_PATH) {
            Err(Errno::NOENT) => NEEDS_PROC.store(true, Relaxed),
            result => return Ok(result?),
        }
    }
    Ok(rustix::fs::linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), dir, name, AtFlags::SYMLINK_FOLLOW)?)
}

/// Leaves the file's length as it is. If the disk is full, the write says so.
pub fn preallocate(file: &File, range: Range<u64>) {
    let _ = rustix::fs::fallocate(file, FallocateFlags::KEEP_SIZE, range.start, range.end - range.start);
}

fn sync_file_range(file: &File, flags: u32) -> io::Result<()> {
    // SAFETY: the call takes no pointer, and `file` keeps the descriptor open.
    match unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Does not wait for the disk. An error is left for the next flush to report.
pub fn start_write_back(file: &File) {
    let _ = sync_file_range(file, libc::SYNC_FILE_RANGE_WRITE);
}

pub fn flush_file_system(file: &File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(file)?)
}

/// Whether writing this file back has failed, which `syncfs` does not tell before Linux 5.8.
pub fn check_write_back(file: &File) -> io::Result<()> {
    sync_file_range(file, libc::SYNC_FILE_RANGE_WAIT_AFTER)
}

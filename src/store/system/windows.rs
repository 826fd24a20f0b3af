//! Windows has no extended attributes that we use, and a file takes its permissions from its folder.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::windows::fs::FileExt;
use std::os::windows::io::{AsHandle, BorrowedHandle, HandleOrInvalid, OwnedHandle};

use cap_std::fs::{Dir, Metadata, OpenOptions};

const ERROR_TOO_MANY_OPEN_FILES: i32 = 4;
const GENERIC_WRITE: u32 = 0x4000_0000;
/// Others may read, write and delete, as with every file that Rust opens.
const FILE_SHARE_ALL: u32 = 7;

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn ReOpenFile(file: BorrowedHandle, access: u32, sharing: u32, flags: u32) -> HandleOrInvalid;
}

pub fn descriptor_shortage(error: &io::Error) -> Option<&'static str> {
    (error.raw_os_error() == Some(ERROR_TOO_MANY_OPEN_FILES)).then_some("EMFILE")
}

pub fn read_exact_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    let mut done = 0;
    while done < bytes.len() {
        match file.seek_read(&mut bytes[done..], offset + done as u64)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            count => done += count,
        }
    }
    Ok(())
}

pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    let mut done = 0;
    while done < bytes.len() {
        match file.seek_write(&bytes[done..], offset + done as u64)? {
            0 => return Err(ErrorKind::WriteZero.into()),
            count => done += count,
        }
    }
    Ok(())
}

pub fn attribute(_: &File, _name: &str) -> Option<Vec<u8>> {
    None
}

pub fn set_attribute(_: &File, _name: &str, _value: &[u8]) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

pub fn while_writable<T>(_: &File, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    work()
}

pub fn let_owner_in(_: &Dir, _: &std::path::Path) -> io::Result<()> {
    Ok(())
}

/// A folder that is open cannot be removed.
pub fn is_removed(_: &Dir) -> bool {
    false
}

pub fn check_writable(_: &Dir) -> io::Result<()> {
    Ok(())
}

pub fn free_space(_: &Dir) -> Option<u64> {
    None
}

pub fn set_mode(_: &mut OpenOptions, _mode: u32) {}

pub fn is_private(_: &Metadata) -> bool {
    false
}

pub fn make_private(_: &File) {}

pub fn copy_permissions(_old: &Metadata, _old_file: Option<&File>, _new: &File) -> io::Result<()> {
    Ok(())
}

pub fn rename_without_replacing(_: &Dir, _from: &str, _to: &str) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

pub fn check_close(_: &File) -> io::Result<()> {
    Ok(())
}

pub fn for_flushing(dir: Dir) -> io::Result<Dir> {
    Ok(dir)
}

/// Windows flushes only through a handle that may write.
pub fn flush_file(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => for_writing(file)?.sync_all(),
        result => result,
    }
}

fn for_writing(file: &File) -> io::Result<File> {
    let handle = OwnedHandle::try_from(ReOpenFile(file.as_handle(), GENERIC_WRITE, FILE_SHARE_ALL, 0));
    handle.map(File::from).map_err(|_| io::Error::last_os_error())
}

/// A folder cannot be flushed through the handle that we have. The file is flushed again once it has its name.
pub fn flush_folder(_: &Dir) -> io::Result<()> {
    Ok(())
}

pub fn flush_drive(_: &File) -> io::Result<()> {
    Ok(())
}

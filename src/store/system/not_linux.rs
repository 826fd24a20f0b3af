//! Other systems do without the short cuts that Linux has.

use std::fs::File;
use std::io::{self, ErrorKind::Unsupported};
use std::ops::Range;

use cap_std::fs::Dir;

use super::FileSystem;

pub fn file_system(_: &Dir) -> FileSystem {
    FileSystem::Other
}

pub fn create_unnamed(_: &Dir, _mode: u32) -> io::Result<File> {
    Err(Unsupported.into())
}

pub fn link_unnamed(_: &File, _: &Dir, _name: &str) -> io::Result<()> {
    Err(Unsupported.into())
}

pub fn preallocate(_: &File, _: Range<u64>) {}

pub fn start_write_back(_: &File) {}

pub fn flush_file_system(_: &File) -> io::Result<()> {
    Err(Unsupported.into())
}

pub fn check_write_back(_: &File) -> io::Result<()> {
    Err(Unsupported.into())
}

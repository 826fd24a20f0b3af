//! How files in the directory are opened.

use std::fs::File;
use std::io::{self, ErrorKind};

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};

use super::system;

/// For reading. A link is not followed, and a named pipe is not waited for.
pub fn open_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No).nonblock(true);
    options
}

/// For one of our hidden files, which a umask may have made read-only.
pub fn open_to_write(dir: &Dir, name: &str, options: &OpenOptions) -> io::Result<File> {
    let open = |options| Ok(dir.open_with(name, options)?.into_std());
    let to_read = open_options();
    open(options).or_else(|error: io::Error| match error.kind() {
        ErrorKind::PermissionDenied => {
            open(&to_read).and_then(|file| system::while_writable(&file, || open(options))).or(Err(error))
        }
        _ => Err(error),
    })
}

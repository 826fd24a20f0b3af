//! Files without a name (Linux's `O_TMPFILE`). They vanish if the process dies, and naming one
//! costs far less than locking and renaming a partial file.

#[cfg(target_os = "linux")]
pub use linux::{create, link};
#[cfg(not(target_os = "linux"))]
pub use unsupported::{create, link};

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;

    use cap_std::fs::Dir;
    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, openat};
    use rustix::io::Errno;

    pub fn create(dir: &Dir) -> io::Result<File> {
        Ok(openat(dir, c".", OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, Mode::from_raw_mode(0o666))?.into())
    }

    /// Fails if the name is taken.
    pub fn link(file: &File, dir: &Dir, name: &str) -> io::Result<()> {
        match linkat(file, c"", dir, name, AtFlags::EMPTY_PATH) {
            // Before Linux 6.10 only a privileged process may link a descriptor directly.
            Err(Errno::NOENT) => {
                Ok(linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), dir, name, AtFlags::SYMLINK_FOLLOW)?)
            }
            result => Ok(result?),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod unsupported {
    use std::fs::File;
    use std::io;

    use cap_std::fs::Dir;

    pub fn create(_: &Dir) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Dir, _: &str) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

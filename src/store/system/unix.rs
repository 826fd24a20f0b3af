//! Attributes, permissions and flushing on Linux and macOS.

use std::fs::{File, Permissions};
use std::io;
use std::os::fd::{AsFd, IntoRawFd};
use std::os::unix::fs::{FileExt, PermissionsExt, fchown};

use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::io::{Errno, retry_on_intr};
use xattr::FileExt as _;

/// Where Linux keeps a file's access control list.
const ACL: &str = "system.posix_acl_access";

pub fn descriptor_shortage(error: &io::Error) -> Option<&'static str> {
    match Errno::from_io_error(error)? {
        Errno::MFILE => Some("EMFILE"),
        Errno::NFILE => Some("ENFILE"),
        _ => None,
    }
}

pub fn read_exact_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(bytes, offset)
}

pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

pub fn attribute(file: &File, name: &str) -> Option<Vec<u8>> {
    file.get_xattr(name).ok()?
}

pub fn set_attribute(file: &File, name: &str, value: &[u8]) -> io::Result<()> {
    match file.set_xattr(name, value) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            while_writable(file, || file.set_xattr(name, value))
        }
        result => result,
    }
}

/// For one of our files that a umask such as 222 has made read-only.
pub fn while_writable<T>(file: &File, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let permissions = file.metadata()?.permissions();
    file.set_permissions(Permissions::from_mode(permissions.mode() | 0o200))?;
    let result = work();
    file.set_permissions(permissions).and(result)
}

/// As `mkdir -p` does for the folders on its way, whatever the umask.
pub fn let_owner_in(dir: &Dir, path: &std::path::Path) -> io::Result<()> {
    let mode = dir.metadata(path)?.mode();
    if mode & 0o300 != 0o300 {
        dir.set_permissions(path, cap_std::fs::Permissions::from_std(Permissions::from_mode(mode | 0o300)))?;
    }
    Ok(())
}

pub fn is_removed(dir: &Dir) -> bool {
    dir.dir_metadata().map_or_else(|error| error.kind() == io::ErrorKind::StaleNetworkFileHandle, |it| it.nlink() == 0)
}

pub fn check_writable(dir: &Dir) -> io::Result<()> {
    match rustix::fs::accessat(dir, ".", rustix::fs::Access::WRITE_OK, rustix::fs::AtFlags::EACCESS) {
        Err(error @ (Errno::ACCESS | Errno::ROFS)) => Err(error.into()),
        _ => Ok(()),
    }
}

/// `None` where the file system does not say, as some that are mounted from the network.
pub fn free_space(dir: &Dir) -> Option<u64> {
    let counts = rustix::fs::fstatvfs(dir).ok().filter(|counts| counts.f_blocks > 0)?;
    Some(counts.f_bavail.saturating_mul(counts.f_frsize))
}

pub fn set_mode(options: &mut OpenOptions, mode: u32) {
    options.mode(mode);
}

pub fn is_private(metadata: &Metadata) -> bool {
    metadata.is_file() && metadata.mode() & 0o044 != 0o044
}

pub fn make_private(file: &File) {
    // It fails where there are no permissions to keep, or the file is another user's.
    let _ = file.set_permissions(Permissions::from_mode(0o600));
}

/// Gives `new` the owner, group and permissions of `old`, as far as that lets nobody new read it.
pub fn copy_permissions(old: &Metadata, old_file: Option<&File>, new: &File) -> io::Result<()> {
    let has_group = fchown(new, None, Some(old.gid())).is_ok();
    let has_list = match old_file.and_then(|file| attribute(file, ACL)) {
        Some(list) => set_attribute(new, ACL, &list).is_ok(),
        None => {
            // It may have inherited one from the folder.
            let _ = new.remove_xattr(ACL);
            true
        }
    };
    let others = old.mode() & 0o007;
    let mode = old.mode() & if has_group && has_list { 0o777 } else { 0o707 | others << 3 };
    // Some mounts give every file one mode, and refuse to change it.
    if new.metadata()?.permissions().mode() & 0o777 != mode {
        new.set_permissions(Permissions::from_mode(mode))?;
    }
    // Only a privileged process may give a file away.
    let _ = fchown(new, Some(old.uid()), None);
    Ok(())
}

/// Fails if `to` is taken, and also where the file system does not have this call.
pub fn rename_without_replacing(dir: &Dir, from: &str, to: &str) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(dir, from, dir, to, rustix::fs::RenameFlags::NOREPLACE)?)
}

/// A network file system may report a failed write only when a descriptor of the file is closed.
pub fn check_close(file: &File) -> io::Result<()> {
    let copy = file.try_clone()?.into_raw_fd();
    // SAFETY: nothing else owns this descriptor, and it is not used again.
    match unsafe { libc::close(copy) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// A `Dir` on Linux is a mere path, which cannot be flushed. A folder that may not be read stays one.
pub fn for_flushing(dir: Dir) -> io::Result<Dir> {
    match dir.open(".") {
        Ok(file) => Ok(Dir::from_std_file(file.into_std())),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(dir),
        Err(error) => Err(error),
    }
}

/// A file system that cannot flush at all has not failed to.
fn unless_unsupported(result: Result<(), Errno>) -> io::Result<()> {
    match result {
        Err(Errno::INVAL | Errno::NOTSUP | Errno::NOTTY) => Ok(()),
        result => Ok(result?),
    }
}

/// To be followed by `flush_drive`.
pub fn flush_file(file: &impl AsFd) -> io::Result<()> {
    unless_unsupported(retry_on_intr(|| rustix::fs::fsync(file)))
}

pub fn flush_folder(dir: &Dir) -> io::Result<()> {
    match flush_file(dir) {
        Err(error) if Errno::from_io_error(&error) == Some(Errno::BADF) => Ok(()),
        result => result,
    }
}

/// On macOS `fsync` leaves bytes in the drive's cache. Emptying that is slow, and once does for many files.
#[cfg(target_vendor = "apple")]
pub fn flush_drive(file: &File) -> io::Result<()> {
    unless_unsupported(retry_on_intr(|| rustix::fs::fcntl_fullfsync(file)))
}

#[cfg(not(target_vendor = "apple"))]
pub fn flush_drive(_: &File) -> io::Result<()> {
    Ok(())
}

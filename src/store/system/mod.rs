//! What differs between operating systems.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod not_linux;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(not(target_os = "linux"))]
pub use not_linux::*;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux is asked"))]
pub enum FileSystem {
    /// There is nothing to flush to.
    Memory,
    /// Like `Local`, and faster if a file's blocks are asked for before they are written.
    Ext4,
    /// It can be flushed as a whole, and closing a file never fails.
    Local,
    Other,
}

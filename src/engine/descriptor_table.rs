//! Linux starts a process with room for as few as 64 descriptors, and doubles that on demand. Each time, every thread
//! that opens something sleeps for some 10 ms. So a long list has the table grown once, ahead of need.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Fewer may be over before the table has grown, and the process could not exit until then.
const FEWEST_FILES: usize = 64;

static IS_LARGE: AtomicBool = AtomicBool::new(cfg!(not(target_os = "linux")));

pub fn is_large() -> bool {
    IS_LARGE.load(Relaxed)
}

/// Returns at once. If anything fails, the table grows on demand.
pub fn prepare_for(files: usize) {
    static BEGUN: Once = Once::new();
    if files >= FEWEST_FILES && !is_large() {
        let work = || IS_LARGE.store(grow().is_ok(), Relaxed);
        BEGUN.call_once(|| drop(std::thread::Builder::new().spawn(work)));
    }
}

#[cfg(unix)]
fn grow() -> std::io::Result<()> {
    use rustix::process::{Resource, getrlimit};
    const SIZE: u64 = 4096;
    let size = getrlimit(Resource::Nofile).current.map_or(SIZE, |limit| limit.min(SIZE));
    rustix::io::fcntl_dupfd_cloexec(std::io::pipe()?.0, size as i32 - 1)?;
    Ok(())
}

#[cfg(not(unix))]
fn grow() -> std::io::Result<()> {
    Ok(())
}

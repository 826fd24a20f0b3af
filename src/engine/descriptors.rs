//! Keeps a pool within the file descriptors that the process has left.

use crate::pool::PoolSettings;

/// For the threads that are yet to start, name look-ups, and the program's own use.
const RESERVE: usize = 32;
/// More gain nothing, and cost memory.
const MOST_FILES: usize = 2048;
const MOST_CONNECTIONS: usize = 1024;
/// A server that takes every socket gives no refusal to learn from.
const MOST_SOCKETS_TO_A_SERVER: usize = 256;

/// For built-in sources. A connection may need two sockets, as on FTP, and a file has one descriptor until it is saved.
pub fn fit(config: PoolSettings) -> PoolSettings {
    let quarter = (available().saturating_sub(RESERVE) / 4).max(1);
    let max = config.max.min(MOST_FILES).min(quarter);
    PoolSettings {
        max,
        max_sockets: config.max_sockets.min(MOST_SOCKETS_TO_A_SERVER),
        most_connections: quarter.min(MOST_CONNECTIONS),
        most_saves: quarter.min(MOST_FILES),
        ..config
    }
}

#[cfg(unix)]
fn available() -> usize {
    use rustix::process::{Resource, getrlimit};
    const PLENTY: usize = 65_536;
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX);
    // Counting takes time in a server with many sockets open.
    let open = if limit < PLENTY { std::fs::read_dir("/dev/fd").map_or(0, Iterator::count) } else { 0 };
    limit.saturating_sub(open)
}

#[cfg(not(unix))]
fn available() -> usize {
    usize::MAX
}

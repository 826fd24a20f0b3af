//! The tokio threads. Each starts when first needed and serves every run in the process.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};

const MOST_WORKERS: usize = 8;

type LazyThread = Mutex<Option<Handle>>;

/// The schedulers' timers have a thread of their own, which no slow disk can hold up.
pub fn timers() -> io::Result<Handle> {
    static THREAD: LazyThread = Mutex::new(None);
    start(&THREAD)
}

/// The next thread for sockets and files. A connection stays on one thread and writes in place,
/// so a file costs no hand-over between threads.
pub fn worker() -> io::Result<Handle> {
    static THREADS: [LazyThread; MOST_WORKERS] = [const { Mutex::new(None) }; MOST_WORKERS];
    static TURN: AtomicUsize = AtomicUsize::new(0);
    start(&THREADS[TURN.fetch_add(1, Ordering::Relaxed) % worker_count()])
}

/// One for each core. More only wake each other up, but one alone would stop all sockets for a slow write.
pub fn worker_count() -> usize {
    static COUNT: OnceLock<usize> = OnceLock::new();
    *COUNT.get_or_init(|| std::thread::available_parallelism().map_or(1, |cores| cores.get()).clamp(2, MOST_WORKERS))
}

fn start(thread: &LazyThread) -> io::Result<Handle> {
    let mut thread = thread.lock();
    if let Some(handle) = &*thread {
        return Ok(handle.clone());
    }
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name("pooled-download".into())
        .spawn(move || runtime.block_on(futures::future::pending::<()>()))?;
    Ok(thread.insert(handle).clone())
}

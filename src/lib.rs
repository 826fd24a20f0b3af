//! The core of `pooledDownload`. `docs/architecture.md` says what each module does and may import.

mod engine;
mod model;
mod net;
pub mod node;
mod pool;
mod source;
mod store;
#[cfg(test)]
mod test_settings;

/// An item is made on one thread and freed on another, which glibc's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

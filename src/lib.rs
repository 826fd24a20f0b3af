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

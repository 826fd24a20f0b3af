//! The core of `pooledDownload`. `docs/architecture.md` says what each module does and may import.

pub mod model;
pub mod net;
pub mod pool;
pub mod source;
pub mod store;

//! The values that every other module shares.

mod checksum;
mod failure;
mod fault;
mod item;
mod signature;
mod traits;
mod version;

pub use checksum::{Algorithm, Checksum, Verifier};
pub use failure::{Code, Failure, Result};
pub use fault::Fault;
pub use item::{Item, Location};
pub use traits::Traits;
pub use version::Version;

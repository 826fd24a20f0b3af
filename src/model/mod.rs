//! The values that every other module shares.

mod checksum;
mod clock;
mod failure;
mod fault;
mod item;
pub mod place;
mod signature;
mod text;
mod traits;
mod version;

pub use checksum::{Algorithm, Checksum, Verifier};
pub use clock::{Clock, Zone, has_settled};
pub use failure::{Code, Failure, Remedy, Result};
pub use fault::Fault;
pub use item::{Item, Location, Withheld};
pub use text::is_invisible_control;
pub use traits::Traits;
pub use version::Version;

//! The built-in `save`. A file is written as a draft, and gets its name only when it is whole.

mod draft;
mod folder;
mod names;
mod partial;
mod place;
mod reading;
mod reservation;
mod stamp;
mod unnamed;

pub use draft::Draft;
pub use folder::{Existing, Folder, Root, Target};
pub use partial::Resume;
pub use place::{Found, Place};
pub use stamp::Stamp;

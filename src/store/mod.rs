//! The built-in `save`: names, staged files, resume records and the durable commit.
//! `docs/store.md` describes what it keeps on disk.

mod book;
mod context;
mod destination;
mod directory;
mod editions;
mod errors;
mod flusher;
mod folder;
mod found;
mod gauge;
mod hashes;
mod label;
mod names;
mod on_disk;
mod opening;
mod partial;
mod ranges;
mod reading;
mod record;
mod settings;
mod spelling;
mod staged;
mod system;
mod target;
mod tidying;

pub use destination::Destination;
pub use directory::Directory;
pub use gauge::{Gauge, off_thread};
pub use names::{dated_name, name_beside_folder, safe_name};
pub use on_disk::OnDisk;
pub use settings::{Saved, Settings, Status};
pub use staged::{Copies, StagedFile};

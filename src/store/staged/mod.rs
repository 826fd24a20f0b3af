//! A file on its way from the first byte to its name.

mod commit;
mod contents;
mod digest;
mod file;

pub use commit::Copies;
pub use file::StagedFile;

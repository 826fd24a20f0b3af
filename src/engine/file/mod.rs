//! From the answers to a whole file: in the directory, in a buffer or as a stream.

pub mod arrived;
pub mod assembly;
mod gathering;
pub mod headway;
mod joints;
pub mod plan;
pub mod sequence;
pub mod transfer;

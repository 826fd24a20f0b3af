//! The classes that `lib/` uses. They are not public API, and `lib/` has validated their input.

mod callback;
mod command_array;
pub mod details;
pub mod directory;
pub mod failure;
pub mod hook;
pub mod item;
mod mailbox;
pub mod options;
pub mod pool;
pub mod sources;
pub mod stream;
pub mod wire;

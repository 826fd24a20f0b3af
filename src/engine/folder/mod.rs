//! From a folder's listing to the items in it, and what becomes of files that are done with.

pub mod choice;
pub mod filter;
pub mod inbox;
pub mod relocation;
pub mod removal;
pub mod strays;
pub mod tree;
pub mod walk;

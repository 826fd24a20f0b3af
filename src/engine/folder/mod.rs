//! From a folder's listing to the items in it.

pub mod filter;
pub mod walk;

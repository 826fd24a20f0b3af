//! One item's requests to one server.

pub mod address;
pub mod bounds;
pub mod link;
pub mod meter;
pub mod reader;
pub mod rules;
pub mod stillness;

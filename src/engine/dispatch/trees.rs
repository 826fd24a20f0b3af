//! What a run knows of its trees while they are being listed.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::engine::folder::strays::{Inventory, Strays};
use crate::engine::folder::tree::Tree;
use crate::engine::folder::walk::{Child, Contents};
use crate::model::Item;

#[derive(Default)]
pub struct Census {
    /// The listings that are still to come. One that fails or is cut short stays counted, so its tree never ends.
    pub unlisted: u64,
    pub chosen: u64,
    pub passed_over: u64,
    pub inventory: Inventory,
}

/// What waits for the user's `filter`.
pub enum Undecided {
    Contents(Contents),
    Strays(Strays),
}

#[derive(Default)]
pub struct Trees {
    /// By the number of the user's folder.
    pub censuses: FxHashMap<u64, Census>,
    pub undecided: FxHashMap<u64, (Arc<Tree>, Undecided)>,
    pub tickets: u64,
    /// How many files those have.
    pub waiting: usize,
}

impl Undecided {
    pub fn files(&self) -> Vec<&Item> {
        match self {
            Self::Contents(it) => {
                it.children.iter().filter(|(_, child)| is_file(child)).map(|(item, _)| item).collect()
            }
            Self::Strays(strays) => strays.files.iter().collect(),
        }
    }
}

pub fn is_file(child: &Child) -> bool {
    matches!(child, Child::File(_))
}

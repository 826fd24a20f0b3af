//! What a file has to be like.

use std::time::Duration;

use super::stillness::Stillness;

#[derive(Clone, Copy)]
pub struct FileRules {
    pub stillness: Stillness,
    pub ignores_size: bool,
    pub largest: Option<u64>,
}

impl Default for FileRules {
    fn default() -> Self {
        let stillness = Stillness {
            still_for: Duration::from_secs(5),
            give_up_after: Duration::from_secs(120),
            trusts_clock: true,
        };
        Self { stillness, ignores_size: false, largest: None }
    }
}

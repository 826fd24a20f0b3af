//! How many downloads a built-in source has under way on one server, while nothing is known of its limit.
//!
//! It starts small, which spares a server with a low limit a flood, and fills a wide pool in a few round trips.

use crate::model::Traits;

const FIRST: usize = 32;
const FIRST_UNREFUSED: usize = 256;
const GROWTH: usize = 2;
/// So many downloads that each last keep any link busy. More would only be more unfinished files.
const ENOUGH_LASTING: usize = 128;
const LARGEST: usize = 4096;

pub struct Window(usize);

impl Window {
    pub fn new(built_in: bool) -> Self {
        Self(if built_in { FIRST } else { usize::MAX })
    }

    pub fn suit(&mut self, traits: Traits) {
        if !traits.refuses_requests {
            self.0 = self.0.max(FIRST_UNREFUSED);
        }
    }

    pub fn size(&self) -> usize {
        self.0
    }

    /// A download was not refused.
    pub fn grow(&mut self, has_refused_others: bool) {
        if self.0 < LARGEST {
            self.0 += if has_refused_others { 1 } else { GROWTH };
        }
    }

    /// A download on a shared socket, for which it has just grown, has been arriving for a while.
    pub fn lasted(&mut self) {
        if self.0 > ENOUGH_LASTING {
            self.0 = self.0.saturating_sub(GROWTH + 1).max(ENOUGH_LASTING);
        }
    }
}

//! The state of each connection.

use std::time::Duration;

use super::job::{Attempt, Clock};
use super::{ItemId, ServerId};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Stage {
    #[default]
    Vacant,
    Opening,
    /// Given up while opening. Its number stays reserved in case the connection still arrives.
    Abandoned,
    InService,
    /// It closes once its downloads, and its saves, which may still read from it, have ended.
    Retiring,
    /// `is_final` if the pool is closing, and not only this connection.
    Closing {
        is_final: bool,
    },
}

#[derive(Default)]
pub struct Connection {
    pub stage: Stage,
    pub server: ServerId,
    /// How many downloads it carries at once.
    pub width: usize,
    /// Its place in its server's `Shares`, if it opened with a width of one.
    pub place: Option<usize>,
    pub attempts: Vec<Attempt>,
    pub saves: usize,
    /// Those of `saves` whose files are in memory.
    pub held: usize,
    /// While opening: whether it counts against `max`, as a server's first connection does.
    pub holds_slot: bool,
    pub began: Duration,
    /// When it opened, or last finished a download or was verified.
    pub used_at: Duration,
    pub has_served: bool,
    /// When it is next to be looked at for being idle.
    pub idle_timer: Option<Duration>,
    /// It is to carry nothing after its download.
    pub is_spoilt: bool,
    pub is_verifiable: bool,
    pub is_verifying: bool,
    pub clock: Clock,
}

impl Connection {
    pub fn attempt(&mut self, item: ItemId) -> Option<&mut Attempt> {
        self.attempts.iter_mut().find(|attempt| attempt.job.item == item)
    }

    pub fn is_idle(&self) -> bool {
        self.attempts.is_empty() && self.saves == 0
    }

    /// One save may overlap each download. A second stops it, which bounds memory. Where runs share the pool, each
    /// has that bound to itself, since one's save may be waiting for another's download.
    pub fn has_room(&self, is_shared: bool) -> bool {
        let load = self.attempts.len();
        self.stage == Stage::InService
            && load < self.width
            && !self.is_verifying
            && (is_shared || load + self.held < 2 * self.width)
    }
}

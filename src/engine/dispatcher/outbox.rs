//! What is to be told to the scheduler and to the host.

use super::FIRST_FOUND;
use crate::engine::notice::{Host, Notice};
use crate::engine::task::Task;
use crate::pool::{Event, ItemId};

/// The host hears of finished items only to let go of them, so they wait for other news, up to this many.
const MOST_UNRELEASED: usize = 1024;

#[derive(Default)]
pub struct Outbox {
    pub events: Vec<Event>,
    pub notices: Vec<Notice>,
    unreleased: Vec<ItemId>,
}

impl Outbox {
    /// A notice about an item, which the host may not know yet.
    pub(super) fn tell(&mut self, item: ItemId, task: &Task, notice: Notice) {
        if item >= FIRST_FOUND {
            self.notices.push(Notice::Found(item, task.to_found().into()));
        }
        self.notices.push(notice);
    }

    pub(super) fn release(&mut self, item: ItemId) {
        self.unreleased.push(item);
    }

    pub fn send_to(&mut self, host: &mut impl Host) {
        if self.notices.is_empty() && self.unreleased.len() < MOST_UNRELEASED {
            return;
        }
        self.unreleased.sort_unstable();
        let runs = self.unreleased.chunk_by(|item, next| item + 1 == *next);
        self.notices.extend(runs.map(|run| Notice::Released(run[0]..run[0] + run.len() as ItemId)));
        self.unreleased.clear();
        host.send(&mut self.notices);
    }
}

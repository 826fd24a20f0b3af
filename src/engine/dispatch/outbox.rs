//! What is to be told to the scheduler and to the host.

use super::notice::{Found, Host, Notice};
use crate::engine::work::task::Task;
use crate::pool::{Event, FIRST_FOUND, ItemId, RunEvent, RunId};

/// The host hears of finished items only to let go of them, so they wait for other news, up to this many.
const MOST_UNRELEASED: usize = 1024;

#[derive(Default)]
pub struct Outbox {
    pub events: Vec<Event>,
    pub notices: Vec<Notice>,
    unreleased: Vec<ItemId>,
}

impl Outbox {
    pub(super) fn report(&mut self, run: RunId, event: RunEvent) {
        self.events.push(Event::Run(run, event));
    }

    /// For an item that the host may not know yet.
    pub(super) fn introduce(&mut self, item: ItemId, task: &Task) {
        if item.index >= FIRST_FOUND {
            self.notices.push(Notice::Found(item, Found::from(task).into()));
        }
    }

    pub(super) fn tell(&mut self, item: ItemId, task: &Task, notice: Notice) {
        self.introduce(item, task);
        self.notices.push(notice);
    }

    pub(super) fn release(&mut self, item: ItemId) {
        self.unreleased.push(item);
    }

    pub(super) fn forget(&mut self, run: RunId) {
        self.unreleased.retain(|item| item.run != run);
    }

    pub fn send_to(&mut self, host: &mut impl Host) {
        if self.notices.is_empty() && self.unreleased.len() < MOST_UNRELEASED {
            return;
        }
        self.unreleased.sort_unstable();
        let stretches = self.unreleased.chunk_by(|item, next| (item.run, item.index + 1) == (next.run, next.index));
        self.notices
            .extend(stretches.map(|it| Notice::Released(it[0].run, it[0].index..it[0].index + it.len() as u64)));
        self.unreleased.clear();
        host.send(&mut self.notices);
    }
}

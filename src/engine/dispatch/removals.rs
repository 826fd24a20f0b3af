//! What follows once a file is safe: its source goes, as an item of its own.

use super::ledger::Ledger;
use super::notice::{Action, Notice, Removed};
use super::outbox::Outbox;
use crate::engine::folder::removal::{Disposal, Removal};
use crate::engine::work::task::{Role, Task};
use crate::model::Item;
use crate::pool::ItemId;
use crate::store::Saved;

impl Ledger {
    /// The depth of a file in its tree, if its source is to go.
    fn disposable_depth(&self, task: &Task) -> Option<u16> {
        let Role::File(position) = task.role else { return None };
        self.context.setup.errands.disposal.as_ref().filter(|_| !position.is_behind_link).map(|_| position.depth)
    }

    /// `saved` is the copy in the directory, unless the user's own `save` had the file.
    pub(super) fn dispose_of(&mut self, task: &Task, saved: Option<Saved>, outbox: &mut Outbox) {
        let Some(depth) = self.disposable_depth(task) else { return };
        let Some(taken) = task.state.lock().taken.take() else { return };
        let path = saved.as_ref().map(|saved| saved.path.clone()).or(task.item.path.clone());
        let removal = Removal { taken: *taken, depth, copy: self.context.setup.directory.clone().zip(saved) };
        let item = Item { path, ..Item::clone(&task.item) };
        self.add_found(vec![(item, Role::Removal(removal.into()))], outbox);
    }

    pub(super) fn plan_disposal_of(&mut self, task: &Task, outbox: &mut Outbox) {
        if self.disposable_depth(task).is_some() {
            self.count_removal(&Item { path: task.planned_path(), ..Item::clone(&task.item) }, None, outbox);
        }
    }

    pub(super) fn removed(&mut self, item: ItemId, task: &Task, moved_to: Option<String>, outbox: &mut Outbox) {
        self.tasks.remove(&item.index);
        self.count_removal(&task.item, moved_to, outbox);
        outbox.notices.push(Notice::Listed(item));
    }

    fn count_removal(&mut self, item: &Item, moved_to: Option<String>, outbox: &mut Outbox) {
        let is_move = matches!(self.context.setup.errands.disposal, Some(Disposal::MoveTo(_)));
        self.removed += 1;
        self.tell_removal(item, if is_move { Action::Moved } else { Action::Removed }, moved_to, outbox);
    }

    pub(super) fn tell_removal(&self, item: &Item, action: Action, moved_to: Option<String>, outbox: &mut Outbox) {
        if self.context.setup.errands.tells_removals {
            let removed = Removed { url: item.location.as_str().into(), path: item.path.clone(), action, moved_to };
            outbox.notices.push(Notice::Removed(self.context.key.id, removed.into()));
        }
    }
}

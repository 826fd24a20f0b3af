//! A run's folders, from each listing to the end of the tree: the user's `filter`, and the deleting of strays.

use std::sync::Arc;

use super::ledger::Ledger;
use super::notice::{Action, Found, Notice};
use super::outbox::Outbox;
use super::trees::{Census, Undecided, is_file};
use crate::engine::folder::strays::Strays;
use crate::engine::folder::tree::Tree;
use crate::engine::folder::walk::Contents;
use crate::engine::work::context::Context;
use crate::engine::work::intake::Batch;
use crate::engine::work::report::RunReport;
use crate::engine::work::task::Task;
use crate::model::{Code, Failure, Item, Result};
use crate::pool::{ItemId, RunEvent};

/// The entries of all folders that may wait at once, each in about half a KiB. A tree may be endless.
const MOST_WAITING: usize = 4_000_000;

impl Ledger {
    pub fn check_room_for(&self, contents: &Contents) -> Result<()> {
        if self.tasks.len() + self.unadmitted as usize + self.trees.waiting + contents.children.len() <= MOST_WAITING {
            return Ok(());
        }
        Err(Failure::new(
            Code::TooLarge,
            format!("With this folder, more than {MOST_WAITING} listed entries would be waiting"),
        ))
    }

    pub fn listed_folder(&mut self, item: ItemId, task: Arc<Task>, mut contents: Contents, outbox: &mut Outbox) {
        let Some(tree) = task.tree().cloned() else { return };
        let (top, _) = *tree.top.get_or_init(|| (item.index, task.item.clone()));
        let shortfall = contents.shortfall.take();
        let census = self.trees.censuses.entry(top).or_insert_with(|| Census { unlisted: 1, ..Census::default() });
        census.unlisted += u64::from(shortfall.is_some());
        self.tasks.remove(&item.index);
        self.decide(tree, Undecided::Contents(contents), outbox);
        let Some(failure) = shortfall else { return outbox.notices.push(Notice::Listed(item)) };
        // It goes through the intake again, so that it fails behind the files that it did list.
        self.intake.add(Batch::Failed(item.index, task, failure.into()));
        self.unadmitted += 1;
        outbox.report(item.run, RunEvent::Found(1));
    }

    fn decide(&mut self, tree: Arc<Tree>, undecided: Undecided, outbox: &mut Outbox) {
        let files = if tree.choice.asks_user { undecided.files() } else { Vec::new() };
        let Some((top, _)) = tree.top.get().filter(|_| !files.is_empty()) else {
            return self.go_on_with(&tree, undecided, outbox);
        };
        let (run, trees) = (self.context.key.id, &mut self.trees);
        (trees.tickets, trees.waiting) = (trees.tickets + 1, trees.waiting + files.len());
        let files = files.into_iter().map(Found::from).collect();
        outbox.notices.push(Notice::Choose(ItemId { run, index: *top }, trees.tickets, files));
        outbox.report(run, RunEvent::Found(1));
        trees.undecided.insert(trees.tickets, (tree, undecided));
    }

    pub fn chosen(&mut self, ticket: u64, answers: &[bool], outbox: &mut Outbox) {
        let Some((tree, mut undecided)) = self.trees.undecided.remove(&ticket) else { return };
        self.trees.waiting -= undecided.files().len();
        let mut rest = answers.iter();
        let mut is_wanted = || rest.next() == Some(&true);
        match &mut undecided {
            Undecided::Strays(strays) => strays.files.retain(|_| is_wanted()),
            Undecided::Contents(contents) => {
                contents.filtered_out += answers.iter().filter(|answer| !**answer).count() as u64;
                contents.children.retain(|(_, child)| !is_file(child) || is_wanted());
            }
        }
        self.go_on_with(&tree, undecided, outbox);
        outbox.report(self.context.key.id, RunEvent::Withdrawn);
    }

    fn go_on_with(&mut self, tree: &Arc<Tree>, decided: Undecided, outbox: &mut Outbox) {
        match decided {
            Undecided::Contents(contents) => self.take_in(tree, contents, outbox),
            Undecided::Strays(strays) => {
                self.begin_chore(move |context| RunReport::Deleted(delete(strays, context)), outbox)
            }
        }
    }

    fn take_in(&mut self, tree: &Arc<Tree>, contents: Contents, outbox: &mut Outbox) {
        let Contents { children, filtered_out, left_out, seen, .. } = contents;
        let Some(&(top, _)) = tree.top.get() else { return };
        let (census, files) =
            (self.trees.censuses.entry(top).or_default(), children.iter().filter(|it| is_file(&it.1)).count());
        census.unlisted = census.unlisted + (children.len() - files) as u64 - 1;
        (census.chosen, census.passed_over) = (census.chosen + files as u64, census.passed_over + filtered_out);
        seen.into_iter().for_each(|(path, seen)| census.inventory.add(&path, seen));
        let is_whole = census.unlisted == 0;
        self.left_out += left_out;
        self.add_found(children.into_iter().map(|(item, child)| (item, child.into())).collect(), outbox);
        if let Some(census) = is_whole.then(|| self.trees.censuses.remove(&top)).flatten() {
            self.end_tree(ItemId { run: self.context.key.id, index: top }, tree.clone(), census, outbox);
        }
    }

    fn end_tree(&mut self, top: ItemId, tree: Arc<Tree>, census: Census, outbox: &mut Outbox) {
        let Census { chosen, passed_over, inventory, .. } = census;
        if chosen == 0 {
            outbox.notices.push(Notice::NothingMatched(top, passed_over));
        }
        // A server whose disk is not mounted, say, shows no file at all.
        match self.context.setup.directory.clone() {
            Some(directory) if self.context.setup.errands.deletes_strays && chosen + passed_over > 0 => {
                self.begin_chore(move |_| RunReport::Strays(tree.clone(), inventory.strays(&tree, &directory)), outbox);
            }
            _ => outbox.notices.push(Notice::TreeEnded(top)),
        }
    }

    /// The run stays open until the report has been dealt with.
    fn begin_chore(&mut self, work: impl FnOnce(&Context) -> RunReport + Send + 'static, outbox: &mut Outbox) {
        outbox.report(self.context.key.id, RunEvent::Found(1));
        self.intake.add(Batch::Chore(Box::new(work)));
    }

    pub fn found_strays(&mut self, tree: Arc<Tree>, strays: Result<Strays>, outbox: &mut Outbox) {
        let Some((top, item)) = tree.top.get().cloned() else { return };
        match strays {
            Ok(strays) => self.decide(tree, Undecided::Strays(strays), outbox),
            Err(failure) => self.add_failed(Item::clone(&item), failure, outbox),
        }
        outbox.notices.push(Notice::TreeEnded(ItemId { run: self.context.key.id, index: top }));
        outbox.report(self.context.key.id, RunEvent::Withdrawn);
    }

    pub fn deleted(&mut self, all: Vec<(Item, Result<()>)>, outbox: &mut Outbox) {
        for (item, result) in all {
            match result {
                Err(failure) => self.add_failed(item, failure, outbox),
                Ok(()) => {
                    self.deleted += 1;
                    self.tell_removal(&item, Action::Deleted, None, outbox);
                }
            }
        }
        outbox.report(self.context.key.id, RunEvent::Withdrawn);
    }
}

/// Blocks. A file that has been edited meanwhile is left out.
fn delete(Strays { files, folders }: Strays, context: &Context) -> Vec<(Item, Result<()>)> {
    let Some(directory) = &context.setup.directory else { return Vec::new() };
    let wanted = files.into_iter().take_while(|_| !context.is_halted());
    let results: Vec<_> =
        wanted.filter_map(|item| directory.delete_copy_of(&item).transpose().map(|it| (item, it))).collect();
    let emptied: std::collections::HashSet<_> = results.iter().flat_map(|(item, _)| folders_above(item)).collect();
    folders
        .iter()
        .filter(|folder| emptied.contains(folder.as_str()))
        .for_each(|folder| directory.delete_if_empty(folder));
    results
}

fn folders_above(item: &Item) -> impl Iterator<Item = &str> {
    let path = item.path.as_deref().unwrap_or_default();
    path.match_indices('/').map(|(end, _)| &path[..end])
}

//! The jobs of one run that wait for one server.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::time::Duration;

use crate::pool::job::Job;
use crate::pool::{ItemId, RunId, Work};

/// Folders go first, since they give the other connections work, until this many files wait.
const MOST_FILES_BEFORE_FOLDERS: u64 = 100_000;

/// How many jobs wait, in one queue or in several.
#[derive(Clone, Copy, Default)]
pub struct Backlog {
    pub waiting: u64,
    /// Those that are not held back.
    pub due: u64,
    pub untried: u64,
    pub folders: u64,
}

impl Backlog {
    /// For a sum, when one of its queues has changed.
    pub fn replace(&mut self, before: Self, after: Self) {
        self.waiting = self.waiting - before.waiting + after.waiting;
        self.due = self.due - before.due + after.due;
        self.untried = self.untried - before.untried + after.untried;
        self.folders = self.folders - before.folders + after.folders;
    }
}

#[derive(Default)]
pub struct Queue {
    pub run: RunId,
    /// In list order.
    untried: VecDeque<(Range<u64>, Work)>,
    untried_files: u64,
    folders: VecDeque<u64>,
    /// Those that have been tried and are due again.
    pub again: VecDeque<Job>,
    /// Those that a redirect brought. They go first, since the new URL may soon expire.
    pub moved: VecDeque<Job>,
    /// Those that wait, each until its time.
    pub held: BTreeSet<(Duration, Job)>,
}

impl Queue {
    pub fn new(run: RunId) -> Self {
        Self { run, ..Self::default() }
    }

    pub fn add(&mut self, items: Range<u64>, work: Work) {
        if work == Work::Folder {
            return self.folders.extend(items);
        }
        self.untried_files += items.end - items.start;
        match self.untried.back_mut() {
            Some((last, last_work)) if last.end == items.start && *last_work == work => last.end = items.end,
            _ if items.is_empty() => {}
            _ => self.untried.push_back((items, work)),
        }
    }

    pub fn backlog(&self) -> Backlog {
        let folders = self.folders.len() as u64;
        let untried = self.untried_files + folders;
        let due = untried + (self.again.len() + self.moved.len()) as u64;
        Backlog { waiting: due + self.held.len() as u64, due, untried, folders }
    }

    pub fn release_held(&mut self, now: Duration) {
        while self.held.first().is_some_and(|(until, _)| *until <= now) {
            self.again.extend(self.held.pop_first().map(|(_, job)| job));
        }
    }

    fn job(&self, index: u64, work: Work) -> Job {
        Job::new(ItemId { run: self.run, index }, work)
    }

    pub fn take_folder(&mut self) -> Option<Job> {
        self.folders.pop_front().map(|index| self.job(index, Work::Folder))
    }

    #[inline(always)]
    pub fn take_next(&mut self) -> Option<Job> {
        if !self.folders.is_empty() && self.untried_files < MOST_FILES_BEFORE_FOLDERS {
            return self.take_folder();
        }
        let (items, work) = self.untried.front_mut()?;
        let (index, work) = (items.next()?, *work);
        if items.is_empty() {
            self.untried.pop_front();
        }
        self.untried_files -= 1;
        Some(self.job(index, work))
    }

    /// Bad files come in runs, so the last one says more about the server than the next does.
    pub fn take_farthest(&mut self) -> Option<Job> {
        let Some((items, work)) = self.untried.back_mut() else { return self.take_folder() };
        let (index, work) = (items.next_back()?, *work);
        if items.is_empty() {
            self.untried.pop_back();
        }
        self.untried_files -= 1;
        Some(self.job(index, work))
    }

    /// Any job that has been tried, due or not.
    pub fn take_tried(&mut self) -> Option<Job> {
        self.moved.pop_front().or_else(|| self.again.pop_front()).or_else(|| Some(self.held.pop_first()?.1))
    }
}

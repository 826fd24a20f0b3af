//! The jobs that wait for one server.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::time::Duration;

use super::job::Job;
use super::{ItemId, Work};

/// Folders go first, since they give the other connections work, until this many files wait.
const MOST_FILES_BEFORE_FOLDERS: u64 = 100_000;

#[derive(Default)]
pub struct Queue {
    /// In list order.
    untried: VecDeque<(Range<ItemId>, Work)>,
    untried_files: u64,
    folders: VecDeque<ItemId>,
    /// Those that have been tried and are due again.
    pub again: VecDeque<Job>,
    /// Those that a redirect brought. They go first, since the new URL may soon expire.
    pub moved: VecDeque<Job>,
    /// Those that wait, each until its time.
    pub held: BTreeSet<(Duration, Job)>,
}

impl Queue {
    pub fn add(&mut self, items: Range<ItemId>, work: Work) {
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

    pub fn untried(&self) -> u64 {
        self.untried_files + self.folders.len() as u64
    }

    pub fn due(&self) -> u64 {
        self.untried() + (self.again.len() + self.moved.len()) as u64
    }

    pub fn waiting(&self) -> u64 {
        self.due() + self.held.len() as u64
    }

    pub fn waiting_files(&self) -> u64 {
        self.waiting() - self.folders.len() as u64
    }

    pub fn release_held(&mut self, now: Duration) {
        while self.held.first().is_some_and(|(until, _)| *until <= now) {
            self.again.extend(self.held.pop_first().map(|(_, job)| job));
        }
    }

    pub fn has_folders(&self) -> bool {
        !self.folders.is_empty()
    }

    pub fn take_folder(&mut self) -> Option<Job> {
        self.folders.pop_front().map(|item| Job::new(item, Work::Folder))
    }

    #[inline(always)]
    pub fn take_next(&mut self) -> Option<Job> {
        if !self.folders.is_empty() && self.untried_files < MOST_FILES_BEFORE_FOLDERS {
            return self.take_folder();
        }
        let (items, work) = self.untried.front_mut()?;
        let job = Job::new(items.next()?, *work);
        if items.is_empty() {
            self.untried.pop_front();
        }
        self.untried_files -= 1;
        Some(job)
    }

    /// Bad files come in runs, so the last one says more about the server than the next does.
    pub fn take_farthest(&mut self) -> Option<Job> {
        let Some((items, work)) = self.untried.back_mut() else { return self.take_folder() };
        let job = Job::new(items.next_back()?, *work);
        if items.is_empty() {
            self.untried.pop_back();
        }
        self.untried_files -= 1;
        Some(job)
    }
}

//! The course of a run: it begins, takes in its list, reports, halts and settles.

use std::time::Duration;

use super::Scheduler;
use crate::pool::run::{Phase, Run, Stretch};
use crate::pool::timers::Timer;
use crate::pool::{Command, Counts, ItemId, Outcome, Reporting, RunEvent, RunId, RunSettings, Wait, WaitReason};

fn is_watched(settings: &RunSettings) -> bool {
    settings.reporting != Reporting::Never || settings.tells_lessons
}

impl Scheduler {
    /// `id` is new or that of a run that has settled. A step has to follow.
    pub fn begin(&mut self, id: RunId, settings: RunSettings) {
        while self.runs.len() <= id {
            self.runs.push(Run { phase: Phase::Settled, ..Run::new(settings) });
        }
        self.runs[id] = Run::new(settings);
        self.is_even = settings.even && self.census.begun == 0;
        let was_shared = std::mem::replace(&mut self.is_shared, self.census.unsettled > 0);
        if self.is_shared && !was_shared {
            self.connections.ids().for_each(|connection| self.make_ready(connection));
        }
        let census = &mut self.census;
        (census.begun, census.unsettled, census.running) = (census.begun + 1, census.unsettled + 1, census.running + 1);
        census.watched += usize::from(is_watched(&settings));
        self.touch(id);
    }

    /// Whether the run starts nothing more.
    pub fn is_run_halted(&self, id: RunId) -> bool {
        self.runs.get(id).is_none_or(Run::is_halted)
    }

    pub fn is_backlogged(&self, id: RunId) -> bool {
        !self.is_run_halted(id) && self.runs[id].is_backlogged()
    }

    /// They stay readable until the run's number is used again.
    pub fn counts(&self, id: RunId) -> Counts {
        let run = &self.runs[id];
        let connections = self.totals.in_service.max(self.totals.active);
        let (saved, failed) = (run.progress.saved, run.progress.failed);
        Counts { total: run.total(), saved, failed, connections, waiting: self.longest_wait(run) }
    }

    /// The run's files that have been under way longest, the oldest first.
    pub fn longest_running(&self, id: RunId, most: usize) -> Vec<u64> {
        let attempts = self.connections.ids().flat_map(|connection| &self.connections[connection].attempts);
        let files = attempts.filter(|attempt| attempt.job.item.run == id && attempt.job.is_file());
        let mut files: Vec<_> = files.map(|attempt| (attempt.request.started_at, attempt.job.item.index)).collect();
        files.sort_unstable();
        files.into_iter().take(most).map(|(_, index)| index).collect()
    }

    fn longest_wait(&self, run: &Run) -> Option<Wait> {
        let waits = self.troubled.iter().filter(|_| !run.is_halted()).filter_map(|&id| {
            let (server, backlog) = (&self.servers[id], self.lanes[*run.lanes.get(&id)?].queue.backlog());
            let is_held = server.load.active == 0 && backlog.due == 0 && backlog.waiting > 0;
            let held = is_held.then_some(match server.breaker.quiet_until() {
                until if until > self.now => (until, WaitReason::RetryAfter),
                _ => (server.refused_until, WaitReason::Busy),
            });
            let (until, reason) = server.breaker.pause().or(held).filter(|(until, _)| *until > self.now)?;
            let left = Duration::from_secs((until - self.now).as_secs_f64().ceil() as u64);
            Some(Wait { server: id, reason, left })
        });
        waits.max_by_key(|wait| wait.left)
    }

    pub(super) fn hear(&mut self, id: RunId, event: RunEvent) {
        let Some(run) = self.runs.get_mut(id).filter(|run| run.phase != Phase::Settled) else { return };
        match event {
            RunEvent::Listed(count) => {
                (run.look_ahead.read, run.unqueued) = (run.look_ahead.read + count, run.unqueued + count)
            }
            RunEvent::Found(count) => {
                (run.progress.found, run.unqueued) = (run.progress.found + count, run.unqueued + count)
            }
            RunEvent::Withdrawn => (run.progress.found, run.unqueued) = (run.progress.found - 1, run.unqueued - 1),
            RunEvent::Postponed(count) => run.postponed += count,
            RunEvent::Recalled(count) => run.postponed -= count,
            RunEvent::Queued(server, items, work) => self.admit(id, (server, items, work)),
            RunEvent::Resolved => (run.unqueued, run.progress.saved) = (run.unqueued - 1, run.progress.saved + 1),
            RunEvent::Rejected(index, fault) => {
                run.unqueued -= 1;
                self.fail_unsaved(ItemId { run: id, index }, fault);
            }
            RunEvent::ListEnded => run.look_ahead.length = Some(run.look_ahead.read),
            RunEvent::ListFailed if !run.settings.stop_on_error => {
                run.first_failure.get_or_insert(Outcome::Interrupted);
                run.look_ahead.length = Some(run.look_ahead.read);
            }
            RunEvent::ListFailed | RunEvent::Faulted => self.halt(id, Outcome::Interrupted),
            RunEvent::Aborted => self.abort(id),
            RunEvent::Heard => run.progress.heard += 1,
            RunEvent::Taken(index) => {
                if let Some((server, items, work)) = run.lead.as_mut().and_then(|lead| lead.advance(index)) {
                    self.servers[server].line.parked -= items.end - items.start;
                    self.admit(id, (server, items, work));
                }
            }
            RunEvent::RetryAnswered(index, retry) => self.retry_answered(ItemId { run: id, index }, retry),
        }
        self.unblock(id);
    }

    fn admit(&mut self, id: RunId, (server, all, work): Stretch) {
        self.meet(server);
        let run = &mut self.runs[id];
        if run.is_halted() {
            return self.plan_to_forget(server);
        }
        let items = run.lead.as_mut().map_or(all.clone(), |lead| lead.admit((server, all.clone(), work)));
        let line = &mut self.servers[server].line;
        line.parked += all.end - items.end;
        line.total += items.end - items.start;
        run.unqueued -= items.end - items.start;
        let lane = self.lane(id, server);
        self.change_queue(lane, |queue| queue.add(items, work));
    }

    /// Has `tend_runs` look at the run.
    pub(super) fn touch(&mut self, id: RunId) {
        if !std::mem::replace(&mut self.runs[id].is_touched, true) {
            self.touched.push(id);
        }
    }

    /// `failure` is how the run ends, unless it has failed before.
    pub(super) fn halt(&mut self, id: RunId, failure: Outcome) {
        self.runs[id].first_failure.get_or_insert(failure);
        self.stop_starting(id);
    }

    fn stop_starting(&mut self, id: RunId) {
        let run = &mut self.runs[id];
        if run.is_halted() {
            return;
        }
        run.phase = Phase::Draining;
        self.census.running -= 1;
        for (server, items, _) in run.lead.take().into_iter().flat_map(|lead| lead.into_parked()) {
            self.servers[server].line.parked -= items.end - items.start;
        }
        for lane in std::mem::take(&mut run.lanes).into_values() {
            self.drop_lane(lane);
        }
        self.touch(id);
    }

    fn abort(&mut self, id: RunId) {
        self.halt(id, Outcome::Interrupted);
        if std::mem::replace(&mut self.runs[id].phase, Phase::Aborted) == Phase::Aborted {
            return;
        }
        self.census.aborted += 1;
        for (_, mut job) in std::mem::take(&mut self.runs[id].asking).into_values() {
            self.come_home(&mut job);
        }
        self.interrupt_work_of(id);
    }

    pub(super) fn tend_runs(&mut self) {
        while let Some(id) = self.touched.pop() {
            let run = &self.runs[id];
            if !run.is_halted() && !run.is_working() && run.is_exhausted() {
                self.conclude(id);
            }
            match self.runs[id].phase {
                Phase::Settled => {}
                Phase::Draining | Phase::Aborted if !self.runs[id].is_working() => self.settle(id),
                _ => {
                    self.read_ahead(id);
                    self.report(id);
                }
            }
            self.runs[id].is_touched = false;
        }
    }

    fn conclude(&mut self, id: RunId) {
        let run = &self.runs[id];
        if run.progress.failed == 0 {
            return self.stop_starting(id);
        }
        // If every server is gone, that is the error, and not each of the files.
        let casualties = run.lanes.values().map(|lane| self.lanes[*lane].casualty);
        let casualty = casualties.min().flatten().filter(|_| !run.has_left_a_server);
        self.halt(id, casualty.map_or(Outcome::SomeFailed, Outcome::ItemFailed));
    }

    fn settle(&mut self, id: RunId) {
        let run = &mut self.runs[id];
        let was_aborted = std::mem::replace(&mut run.phase, Phase::Settled) == Phase::Aborted;
        self.census.unsettled -= 1;
        self.census.aborted -= usize::from(was_aborted);
        self.census.watched -= usize::from(is_watched(&run.settings));
        self.closure.note_last_run(was_aborted);
        self.commands.push(Command::Settle(id, run.first_failure.unwrap_or(Outcome::Done)));
    }

    fn read_ahead(&mut self, id: RunId) {
        let run = &mut self.runs[id];
        if run.look_ahead.is_read_out() || run.is_halted() || run.is_backlogged() {
            return;
        }
        if self.settings.built_in {
            let is_limited = || self.troubled.iter().any(|id| self.servers[*id].limiter.ceiling().is_some());
            if let Some(at) = run.look_ahead.deepen(run.ahead(), is_limited, self.now) {
                self.timers.set(at, Timer::Run(id));
            }
        }
        self.commands.extend(run.read_further().map(|until| Command::Read(id, until)));
    }

    fn report(&mut self, id: RunId) {
        let run = &self.runs[id];
        if run.settings.reporting == Reporting::Never {
            return;
        }
        if let Some(at) = run.progress.wait(self.now) {
            return self.timers.set(at, Timer::Run(id));
        }
        let moves_bytes = run.active > 0 && run.settings.reporting == Reporting::WhileDownloading;
        let counts = self.counts(id);
        let progress = &mut self.runs[id].progress;
        if progress.report(counts, self.now) || moves_bytes {
            self.commands.push(Command::Progress(id));
        }
        if let Some(at) = progress.wait(self.now).filter(|_| moves_bytes || counts.waiting.is_some()) {
            self.timers.set(at, Timer::Run(id));
        }
    }
}

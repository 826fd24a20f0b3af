//! Which job a server gets next. Before a file that failed is judged, another request is made, whose answer shows
//! whether the server is at fault.

use super::Scheduler;
use crate::pool::job::Job;
use crate::pool::run::{LaneId, Queue};
use crate::pool::server::{Charge, Evidence, Inquiry};
use crate::pool::{FIRST_FOUND, ItemId, Work};

/// A check is of no item of its run.
const CHECK: u64 = FIRST_FOUND - 1;

impl Scheduler {
    #[inline(always)]
    pub(super) fn choose_job(&mut self, lane: LaneId) -> Option<Job> {
        let id = self.lanes[lane].server;
        loop {
            let (server, queue) = (&self.servers[id], &self.lanes[lane].queue);
            let (inquiry, next_again) = (&server.inquiry, queue.again.front().copied());
            if !queue.moved.is_empty() {
                return self.change_queue(lane, |queue| queue.moved.pop_front());
            }
            if server.is_check_due() && !inquiry.is_isolating {
                self.wait_out_check(lane);
                return self.check(lane);
            }
            if server.breaker.wants_other_file()
                && !inquiry.is_isolating
                && let Some(job) = self.check(lane).or_else(|| self.take_untried(lane, Queue::take_farthest))
            {
                return Some(job);
            }
            let server = &self.servers[id];
            // Bad files would fail every probe, and the others would wait for the downloads under way.
            let may_be_bad = server.limiter.has_doubts() || next_again.is_some_and(|job| job.history.refusals > 1);
            if may_be_bad
                && server.limiter.is_in_doubt_at(server.load.active)
                && let Some(job) = self.take_untried(lane, Queue::take_farthest)
            {
                return Some(job);
            }
            let Some(job) = next_again else { return self.change_queue(lane, Queue::take_next) };
            let (server, history) = (&self.servers[id], job.history);
            if server.inquiry.is_checking && history.charge != Charge::None {
                // The check may be what fills the server.
                return self.take_untried(lane, Queue::take_next);
            }
            let mut evidence = server.record.evidence(&history);
            let may_ask_others = !server.inquiry.is_isolating && !server.breaker.is_cautious();
            if evidence == Evidence::None && history.needs_evidence() && may_ask_others {
                let Inquiry { can_check, can_list, checked_at, .. } = server.inquiry;
                if let Some(job) = self.take_untried(lane, Queue::take_next) {
                    return Some(job);
                } else if history.charge == Charge::Failure
                    && (can_check || can_list)
                    && checked_at < history.charged_at
                {
                    return self.any_check(lane);
                } else if !can_check && self.servers[id].record.singles_out(&history) {
                    // With nothing else to ask for, what was seen before has to do.
                    evidence = Evidence::ServedOthers;
                }
            }
            self.change_queue(lane, |queue| queue.again.pop_front());
            if let Some(job) = self.judge(id, job, evidence) {
                return Some(job);
            } else if self.runs[job.item.run].is_halted() || self.lanes[lane].queue.backlog().due == 0 {
                return None;
            }
        }
    }

    /// From this lane if it has any, and else from another run's.
    fn take_untried(&mut self, own: LaneId, take: fn(&mut Queue) -> Option<Job>) -> Option<Job> {
        let line = &self.servers[self.lanes[own].server].line;
        let has_one = |lane: &LaneId| {
            let queue = &self.lanes[*lane].queue;
            queue.backlog().untried > 0 && (*lane == own || self.runs[queue.run].has_room(1))
        };
        let lane =
            (line.backlog.untried > 0).then(|| std::iter::once(own).chain(line.turns()).find(has_one)).flatten()?;
        self.change_queue(lane, take)
    }

    /// If the check comes late, the next file would be right behind it, and a rate limit would refuse that.
    fn wait_out_check(&mut self, lane: LaneId) {
        let id = self.lanes[lane].server;
        if let Some(&job) = self.lanes[lane].queue.again.front().filter(|job| job.history.charge == Charge::Refusal) {
            self.change_queue(lane, |queue| queue.again.pop_front());
            let delay = self.delay_after_refusal(id, &job);
            self.requeue_after(delay, id, job);
        }
    }

    fn check(&self, lane: LaneId) -> Option<Job> {
        self.any_check(lane).filter(|_| self.servers[self.lanes[lane].server].inquiry.can_check)
    }

    /// Of a file, or else of a folder.
    fn any_check(&self, lane: LaneId) -> Option<Job> {
        let (inquiry, run) = (&self.servers[self.lanes[lane].server].inquiry, self.lanes[lane].queue.run);
        (!inquiry.is_checking).then(|| Job::new(ItemId { run, index: CHECK }, Work::Check))
    }
}

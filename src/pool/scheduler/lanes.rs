//! The queues between runs and servers, and the sums and turns that follow from them.

use std::time::Duration;

use super::Scheduler;
use crate::pool::backoff::{PROMPT, RETEST_AFTER};
use crate::pool::job::Job;
use crate::pool::run::{Lane, LaneId, Queue};
use crate::pool::server::Server;
use crate::pool::timers::Timer;
use crate::pool::{Command, RunId, ServerId};

impl Scheduler {
    /// For a run that has not halted.
    pub(super) fn lane(&mut self, run: RunId, id: ServerId) -> LaneId {
        *self.runs[run].lanes.entry(id).or_insert_with(|| {
            let server = &mut self.servers[id];
            let given_up_until = server.breaker.is_barred().then_some(Duration::MAX);
            let lane =
                self.lanes.insert(Lane { server: id, queue: Queue::new(run), given_up_until, ..Lane::default() });
            server.line.lanes.insert(lane);
            server.breaker.hasten(self.now);
            server.limiter.hasten(self.now);
            lane
        })
    }

    pub(super) fn lanes_of(&self, id: ServerId) -> Vec<LaneId> {
        self.servers[id].line.lanes.iter().copied().collect()
    }

    /// For one that its run has let go of.
    pub(super) fn drop_lane(&mut self, id: LaneId) {
        while let Some(mut job) = self.change_queue(id, Queue::take_tried) {
            self.come_home(&mut job);
        }
        self.change_queue(id, |queue| *queue = Queue::new(queue.run));
        let lane = &mut self.lanes[id];
        let (run, server) = (lane.queue.run, lane.server);
        lane.given_up_until = None;
        self.runs[run].blocked.retain(|blocked| *blocked != id);
        self.servers[server].line.lanes.remove(&id);
        self.servers[server].inquiry.is_isolating &= self.servers[server].line.backlog.waiting > 0;
        self.lanes.release(id);
        self.plan_to_forget(server);
    }

    /// Every change to a queue goes through here, which keeps the sums and the turns.
    #[inline(always)]
    pub(super) fn change_queue<T>(&mut self, id: LaneId, change: impl FnOnce(&mut Queue) -> T) -> T {
        let lane = &mut self.lanes[id];
        let before = lane.queue.backlog();
        let result = change(&mut lane.queue);
        let (after, run, server) = (lane.queue.backlog(), lane.queue.run, lane.server);
        let line = &mut self.servers[server].line;
        if line.backlog.waiting == 0 {
            line.work_since = self.now;
        }
        line.backlog.replace(before, after);
        self.runs[run].backlog.replace(before, after);
        if after.due == 0 {
            line.leave(lane);
        } else if lane.ticket.is_none() {
            // A file that has been tried has had its wait in the line.
            line.join(id, lane, after.due > after.untried);
        }
        if lane.given_up_until.is_some() && after.waiting > before.waiting {
            self.doomed.push(id);
        }
        self.wake(server);
        self.touch(run);
        result
    }

    /// Nothing happens to the job of a run that has halted.
    pub(super) fn requeue(&mut self, server: ServerId, mut job: Job, put: impl FnOnce(&mut Queue, Job)) {
        if self.runs[job.item.run].is_halted() {
            self.come_home(&mut job);
            return self.plan_to_forget(server);
        }
        let lane = self.lane(job.item.run, server);
        self.change_queue(lane, |queue| put(queue, job));
    }

    pub(super) fn requeue_after(&mut self, delay: Duration, server: ServerId, job: Job) {
        if delay.is_zero() {
            return self.requeue(server, job, |queue, job| queue.again.push_back(job));
        }
        let until = self.now + delay;
        self.requeue(server, job, |queue, job| queue.held.extend([(until, job)]));
        self.timers.set(until, Timer::Held(job.item.run, server));
    }

    pub(super) fn release_held(&mut self, run: RunId, server: ServerId) {
        if let (Some(&lane), now) = (self.runs[run].lanes.get(&server), self.now) {
            self.servers[server].wake(now);
            self.change_queue(lane, |queue| queue.release_held(now));
        }
    }

    /// The job is with no other server any more.
    pub(super) fn come_home(&mut self, job: &mut Job) -> Option<ServerId> {
        let home = job.home.take()?;
        self.servers[home].line.away -= 1;
        self.wake(home);
        self.plan_to_forget(home);
        Some(home)
    }

    /// For a run that may have room again.
    #[inline(always)]
    pub(super) fn unblock(&mut self, run: RunId) {
        self.touch(run);
        while let Some(lane) = self.runs[run].blocked.pop() {
            self.change_queue(lane, |_| {});
        }
    }

    /// What has been learnt is kept for a while, in case the server is soon used again.
    pub(super) fn plan_to_forget(&mut self, id: ServerId) {
        let server = &mut self.servers[id];
        let Some(idle_timeout) = self.settings.idle_timeout.filter(|_| server.is_unused()) else { return };
        let has_taught = server.sockets.is_limited() || server.limiter.is_limited() || server.limiter.is_paced();
        let memory = if has_taught { RETEST_AFTER } else { idle_timeout.clamp(PROMPT, RETEST_AFTER) };
        let given_up = server.line.lanes.iter().filter_map(|lane| self.lanes[*lane].given_up_until).max();
        let waits = [given_up, server.limiter.wait(self.now), Some(server.breaker.quiet_until())];
        let at = waits.into_iter().flatten().fold(self.now + memory, Duration::max);
        if let Some(earlier) = server.forget_at.take() {
            self.timers.cancel(earlier, Timer::Forget(id));
        }
        if !server.breaker.is_barred() {
            self.timers.set(*server.forget_at.insert(at), Timer::Forget(id));
        }
    }

    pub(super) fn forget_if_unused(&mut self, id: ServerId) {
        let is_asked_about =
            |lane: &LaneId| self.runs[self.lanes[*lane].queue.run].asking.values().any(|it| it.0 == id);
        if !self.servers[id].is_unused() {
            return;
        } else if self.servers[id].line.lanes.iter().any(is_asked_about) {
            return self.plan_to_forget(id);
        }
        for lane in self.lanes_of(id) {
            let run = &mut self.runs[self.lanes[lane].queue.run];
            run.lanes.remove(&id);
            run.has_left_a_server = true;
            self.drop_lane(lane);
        }
        let old = std::mem::replace(&mut self.servers[id], Server::new(&self.settings));
        self.servers[id].is_runnable = old.is_runnable;
        old.forget_at.into_iter().for_each(|at| self.timers.cancel(at, Timer::Forget(id)));
        self.troubled.remove(&id);
        self.commands.insert(0, Command::Forget(id));
    }
}

//! Which job a server gets next. Before a file that failed is blamed, a witness is sent: another
//! request, whose answer shows whether the server is at fault.

use super::health::Testimony;
use super::job::{Charge, Job};
use super::queue::Queue;
use super::{Scheduler, ServerId, Work};

impl Scheduler {
    pub(super) fn choose_job(&mut self, id: ServerId) -> Option<Job> {
        loop {
            let server = &self.servers[id];
            if !server.queue.moved.is_empty() {
                return self.change_queue(id, |queue| queue.moved.pop_front());
            }
            if server.is_check_due() && !server.is_isolating {
                self.wait_out_check(id);
                return self.check(id);
            }
            if server.health.wants_witness()
                && !server.is_isolating
                && let Some(witness) = self.check(id).or_else(|| self.change_queue(id, Queue::take_farthest))
            {
                return Some(witness);
            }
            let server = &self.servers[id];
            // Bad files would fail every probe, and the others would wait for the downloads under way.
            let may_be_bad =
                server.concurrency.doubts > 0 || server.queue.again.front().is_some_and(|job| job.refusals > 1);
            if may_be_bad && server.queue.untried() > 0 && server.concurrency.is_in_doubt_at(server.active) {
                return self.change_queue(id, Queue::take_farthest);
            }
            let Some(&job) = server.queue.again.front() else { return self.change_queue(id, Queue::take_next) };
            if server.is_checking && job.charge != Charge::None {
                // The check may be what fills the server.
                return self.change_queue(id, Queue::take_next);
            }
            let mut testimony = server.health.testimony(job.charged_at);
            // A first refusal is most often the server's, so that file simply goes again.
            let needs_witness = job.charge == Charge::Failure || (job.charge != Charge::None && job.refusals > 1);
            if testimony == Testimony::Pending && needs_witness && !server.is_isolating && !server.health.is_cautious()
            {
                if server.queue.untried() > 0 {
                    return self.change_queue(id, Queue::take_next);
                } else if job.charge == Charge::Failure
                    && server.known_good.is_some()
                    && server.checked_at < job.charged_at
                {
                    return self.check(id);
                } else if server.known_good.is_none() && server.shuns(&job) {
                    // With nothing else to ask for, what was seen before has to do.
                    testimony = Testimony::Against;
                }
            }
            self.change_queue(id, |queue| queue.again.pop_front());
            if let Some(job) = self.judge(id, job, testimony == Testimony::Against) {
                return Some(job);
            } else if self.is_halted() || self.servers[id].queue.due() == 0 {
                return None;
            }
        }
    }

    /// If the check comes late, the next file would be right behind it, and a rate limit would refuse that.
    fn wait_out_check(&mut self, id: ServerId) {
        if let Some(&job) = self.servers[id].queue.again.front().filter(|job| job.charge == Charge::Refusal) {
            self.change_queue(id, |queue| queue.again.pop_front());
            let delay = self.delay_after_refusal(id, job);
            self.requeue_after(delay, id, job);
        }
    }

    fn check(&self, id: ServerId) -> Option<Job> {
        let server = &self.servers[id];
        server.known_good.filter(|_| !server.is_checking).map(|item| Job::new(item, Work::Check))
    }
}

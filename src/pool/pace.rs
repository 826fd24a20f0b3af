//! The time between two requests to one server: what the user set, and what the server has shown.
//!
//! The learnt interval shrinks with each download that passes and grows with each refusal. Near the
//! interval that was last refused it shrinks slowly, so it hovers just above the server's own.

use std::time::Duration;

const LONGEST: Duration = Duration::from_secs(10);
/// Below this, pacing is given up.
const SHORTEST: Duration = Duration::from_micros(50);
/// Timers ring up to this late, so shorter intervals are kept on average only.
const TIMER_GRAIN: Duration = Duration::from_millis(1);
const WIDEN: f64 = 1.07;
const NARROW_NEAR_EDGE: f64 = 0.997;
const NARROW: f64 = 0.9;
/// The longest interval that only keeps requests from arriving together.
const LONGEST_STAGGER: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Pace {
    stated: Duration,
    learnt: Duration,
    /// The interval that was last refused.
    edge: Duration,
    stated_start: Duration,
    learnt_start: Duration,
    /// Whether the learnt interval has held a request back since the last download passed.
    is_binding: bool,
    /// When the server last went from refusing a lone request to serving one, and how many it has served since.
    cycle: Option<(Duration, u32)>,
    last_estimate: Duration,
    was_refused_alone: bool,
}

impl Pace {
    pub fn new(interval: Duration) -> Self {
        // Requests do not arrive exactly as far apart as they left.
        let margin = interval / 50 + (interval / 10).min(3 * TIMER_GRAIN);
        Self { stated: interval + margin, ..Self::default() }
    }

    pub fn learnt(&self) -> Option<Duration> {
        (!self.learnt.is_zero()).then_some(self.learnt)
    }

    /// The time of the next start, if that is not yet.
    pub fn wait(&mut self, now: Duration) -> Option<Duration> {
        self.is_binding |= now < self.learnt_start;
        Some(self.stated_start.max(self.learnt_start)).filter(|at| now < *at)
    }

    pub fn started(&mut self, now: Duration) {
        let next = |last: Duration, interval: Duration| {
            interval + if interval < 2 * TIMER_GRAIN { last.max(now.saturating_sub(2 * TIMER_GRAIN)) } else { now }
        };
        if !self.stated.is_zero() {
            self.stated_start = next(self.stated_start, self.stated);
        }
        if !self.learnt.is_zero() {
            self.learnt_start = next(self.learnt_start, self.learnt);
        }
    }

    /// With `is_trusted`, the server has been seen to serve a file that it had refused. Returns
    /// whether a new interval was learnt.
    pub fn passed(&mut self, started_at: Duration, is_trusted: bool) -> bool {
        if std::mem::take(&mut self.is_binding) {
            let is_near_edge = (self.edge.mul_f64(0.94)..self.edge.mul_f64(1.15)).contains(&self.learnt);
            self.learnt = self.learnt.mul_f64(if is_near_edge { NARROW_NEAR_EDGE } else { NARROW });
            if self.learnt < SHORTEST {
                self.learnt = Duration::ZERO;
            }
        }
        if let Some((_, served)) = &mut self.cycle {
            *served = served.saturating_add(1);
        }
        std::mem::take(&mut self.was_refused_alone) && self.end_cycle(started_at, is_trusted)
    }

    /// One long cycle is an outage. Two in a row are a pace.
    fn end_cycle(&mut self, at: Duration, is_trusted: bool) -> bool {
        let Some((began, served)) = self.cycle.replace((at, 0)) else { return false };
        let estimate = at.saturating_sub(began) / served.max(1);
        let interval = estimate.min(std::mem::replace(&mut self.last_estimate, estimate)).min(LONGEST);
        let is_news = is_trusted && interval > self.learnt.mul_f64(1.25).max(SHORTEST);
        if is_news {
            (self.learnt, self.learnt_start) = (interval, at + interval);
        }
        is_news
    }

    /// Returns whether the pace accounts for the refusal, so that concurrency need not.
    pub fn refused(&mut self, was_alone: bool, is_first_in_a_row: bool, now: Duration) -> bool {
        self.was_refused_alone |= was_alone;
        if self.learnt.is_zero() || !is_first_in_a_row {
            return false;
        }
        self.edge = self.learnt;
        self.learnt = self.learnt.mul_f64(WIDEN).min(LONGEST);
        if was_alone {
            // It was nearly time, so a whole interval more would be wasted.
            self.learnt_start = self.learnt_start.min(now + self.learnt / 4);
        }
        true
    }

    /// A server that takes only one of two requests sent together may take both if they come apart.
    pub fn stagger(&mut self, download_time: Duration) {
        if self.learnt.is_zero() {
            self.learnt = (download_time / 2).min(LONGEST_STAGGER);
        }
    }
}

//! The time between two requests to one server: what the user set, and what the server has shown.
//!
//! A first guess comes from the rate at which lone requests get through, or from spacing out those
//! that were refused together. It shrinks quickly until one is refused. From then on each refusal
//! widens it a little, and it shrinks slowly at first, so it hovers just above the server's own.

use std::time::Duration;

use crate::pool::server::request::{Request, Turn};

const LONGEST: Duration = Duration::from_secs(10);
/// Below this, pacing is given up.
const SHORTEST: Duration = Duration::from_micros(50);
/// Timers ring up to this late, so shorter intervals are kept on average only.
const TIMER_GRAIN: Duration = Duration::from_millis(1);
const SEARCH_STEP: f64 = 0.8;
const WIDEN_AFTER_SEARCH: f64 = 1.15;
const WIDEN: f64 = 0.06;
/// It takes this many downloads to undo one widening, which keeps refusals near one in as many.
const CALM_STRETCH: f64 = 60.0;
const CLOSE_TOGETHER: u32 = 10;
/// If an interval so many times the first guess is still refused, the pace is not the cause.
const FUTILE: u32 = 2;
/// The longest interval that only keeps requests from arriving together.
const LONGEST_STAGGER: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Learnt {
    interval: Duration,
    first_guess: Duration,
    next_start: Duration,
    /// Whether it has held back the next request.
    is_binding: bool,
    /// The first turn since it last grew, and how many have passed since. `None` until a refusal.
    calm: Option<(Turn, u32)>,
    /// How many widenings have come close together.
    misses: u8,
    /// If it is an experiment: the limit on downloads at once that it is meant to lift.
    staggers: Option<usize>,
}

#[derive(Default)]
pub struct Pace {
    stated: Duration,
    stated_start: Duration,
    learnt: Option<Learnt>,
    /// The limit at which spacing requests out was of no use.
    staggered_in_vain: Option<usize>,
    /// When the server last went from refusing a lone request to serving one, and how many it has served since.
    cycle: Option<(Duration, u32)>,
    last_estimate: Duration,
    was_refused_alone: bool,
}

impl Pace {
    pub fn new(interval: Duration) -> Self {
        // Requests do not arrive exactly as far apart as they left.
        let margin = interval / 50 + (interval / 10).min(3 * TIMER_GRAIN);
        Self { stated: interval.saturating_add(margin), ..Self::default() }
    }

    pub fn learnt(&self) -> Option<Duration> {
        self.learnt.as_ref().map(|learnt| learnt.interval)
    }

    pub fn is_steady(&self) -> bool {
        self.learnt.as_ref().and_then(|learnt| learnt.calm).is_some_and(|(_, count)| count >= CLOSE_TOGETHER)
    }

    /// The time of the next start, if that is not yet.
    pub fn wait(&mut self, now: Duration) -> Option<Duration> {
        let mut at = self.stated_start;
        if let Some(learnt) = &mut self.learnt {
            learnt.is_binding |= now < learnt.next_start;
            at = at.max(learnt.next_start);
        }
        (now < at).then_some(at)
    }

    /// Returns the learnt interval, if that held this start back.
    pub fn started(&mut self, now: Duration) -> Option<Duration> {
        let next = |last: Duration, interval: Duration| {
            interval.saturating_add(if interval < TIMER_GRAIN {
                last.max(now.saturating_sub(2 * TIMER_GRAIN))
            } else {
                now
            })
        };
        if !self.stated.is_zero() {
            self.stated_start = next(self.stated_start, self.stated);
        }
        let learnt = self.learnt.as_mut()?;
        learnt.next_start = next(learnt.next_start, learnt.interval);
        std::mem::take(&mut learnt.is_binding).then_some(learnt.interval)
    }

    /// With `is_trusted`, the server has been seen to refuse a healthy file. Returns whether a new
    /// interval was learnt.
    pub fn passed(&mut self, request: &Request, is_trusted: bool) -> bool {
        if let Some(learnt) = &mut self.learnt {
            let is_paced = request.paced_at.is_some();
            match &mut learnt.calm {
                None => {
                    learnt.interval =
                        request.paced_at.map_or(learnt.interval, |at| at.mul_f64(SEARCH_STEP).min(learnt.interval))
                }
                Some((since, count)) if request.turn >= *since => {
                    *count = count.saturating_add(1);
                    // The steps add up to a cubic, as in TCP.
                    let step = 3.0 * WIDEN * f64::from(*count).powi(2) / CALM_STRETCH.powi(3);
                    if is_paced {
                        learnt.interval = learnt.interval.mul_f64(1.0 - step.min(0.1));
                    }
                }
                Some(_) => {}
            }
            learnt.staggers.take_if(|limit| request.company > *limit);
            self.learnt.take_if(|learnt| learnt.interval < SHORTEST);
            // A cycle under our own pace says nothing of the server's.
            (self.cycle, self.last_estimate, self.was_refused_alone) = (None, Duration::ZERO, false);
        }
        if let Some((_, served)) = &mut self.cycle {
            *served = served.saturating_add(1);
        }
        std::mem::take(&mut self.was_refused_alone) && self.end_cycle(request.started_at, is_trusted)
    }

    /// One long cycle is an outage. Two in a row are a pace.
    fn end_cycle(&mut self, at: Duration, is_trusted: bool) -> bool {
        let Some((began, served)) = self.cycle.replace((at, 0)) else { return false };
        let estimate = at.saturating_sub(began) / served.max(1);
        let interval = estimate.min(std::mem::replace(&mut self.last_estimate, estimate)).min(LONGEST);
        let is_news = is_trusted && interval > SHORTEST;
        if is_news {
            self.learnt =
                Some(Learnt { interval, first_guess: interval, next_start: at + interval, ..Learnt::default() });
        }
        is_news
    }

    /// Returns whether the pace accounts for the refusal, so that concurrency need not.
    pub fn refused(&mut self, request: &Request, next_turn: Turn, now: Duration) -> bool {
        let was_alone = request.company == 0;
        let Some(learnt) = &mut self.learnt else {
            self.was_refused_alone |= was_alone;
            return false;
        };
        learnt.interval = match learnt.calm {
            None => request.paced_at.unwrap_or(learnt.interval).mul_f64(WIDEN_AFTER_SEARCH),
            // It left before the last widening.
            Some((since, _)) if request.turn < since => return true,
            Some((_, 0)) if !was_alone => return false,
            Some((_, count)) => {
                learnt.misses = if count < CLOSE_TOGETHER { learnt.misses.saturating_add(1) } else { 1 };
                // A server that allows bursts lets the interval sink far before it refuses.
                let leap =
                    learnt.interval.mul_f64(1.0 + WIDEN * f64::from(learnt.misses).powi(2)).min(learnt.first_guess);
                learnt.interval.mul_f64(1.0 + WIDEN).max(if was_alone { leap } else { Duration::ZERO })
            }
        }
        .min(LONGEST);
        learnt.calm = Some((next_turn, 0));
        if was_alone {
            // It was nearly time, so a whole interval more would be wasted.
            learnt.next_start = learnt.next_start.min(now + learnt.interval / 4);
        }
        let Some(futile) = self.learnt.take_if(|learnt| learnt.interval > learnt.first_guess * FUTILE) else {
            return true;
        };
        self.staggered_in_vain = futile.staggers;
        false
    }

    /// The server seems to take only `limit` at once, but may take more if they do not come
    /// together. Returns whether that is to be tried.
    pub fn stagger(&mut self, limit: usize, download_time: Duration) -> bool {
        if self.learnt.take_if(|learnt| learnt.staggers.is_some_and(|before| limit <= before)).is_some() {
            self.staggered_in_vain = Some(limit);
        }
        // It would spoil a cycle that is about to tell more.
        let is_in_cycle =
            self.cycle.is_some_and(|(_, served)| served < CLOSE_TOGETHER) && self.last_estimate > download_time * 2;
        let is_worth_trying = self.learnt.is_none() && !is_in_cycle && self.staggered_in_vain != Some(limit);
        if is_worth_trying {
            let interval = download_time.div_f64(limit as f64 + 1.0).clamp(SHORTEST, LONGEST_STAGGER);
            self.learnt = Some(Learnt { interval, first_guess: interval, staggers: Some(limit), ..Learnt::default() });
        }
        is_worth_trying
    }
}

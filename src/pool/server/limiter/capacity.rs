//! How many downloads are worth having under way, where the server refuses none.
//!
//! Each file that comes back without having waited adds room for two more. Once files do wait, in a queue or for the
//! link, only an experiment tells whether that is our doing: throughput is measured at twice as many, and if that gains
//! nothing, at fewer.

use std::time::Duration;

use crate::pool::backoff::{FIRST_DELAY, PROMPT, RETEST_AFTER};
use crate::pool::server::request::Request;

/// It starts with this many, and comes down to a quarter of them, which keep as many sockets busy.
const FIRST: usize = 32;
/// In throughput, a request counts as much as this many bytes.
const REQUEST_WEIGHT: u64 = 16 * 1024;
/// More requests have paid if throughput grew by this factor. Fewer have done no harm if it shrank by less than its root.
const GAIN: f64 = 1.5;

/// The throughput with so many under way.
#[derive(Clone, Copy)]
struct Reading {
    in_flight: usize,
    throughput: f64,
}

#[derive(Clone, Copy, Default)]
enum Experiment {
    #[default]
    None,
    /// With the reading to beat, and whether that was itself a gain.
    More(Reading, bool),
    Fewer(Reading),
}

#[derive(Default)]
pub struct Capacity {
    size: usize,
    least: usize,
    /// `bytesPerSecond`, beyond which nothing is to be gained.
    most_bytes: f64,
    /// The latency with few under way: the lowest mean of a batch, and the sum and the count of the batch at hand.
    unloaded: Option<Duration>,
    batch: (Duration, u32),
    /// A moving mean.
    latency: Duration,
    /// The longest that any request has taken to be served.
    longest: Duration,
    experiment: Experiment,
    /// When the next measurement is due, and the time, the bytes and the requests of the one that began this reading.
    measure_at: Option<Duration>,
    mark: Option<(Duration, u64, u64)>,
    requests: u64,
    rest_until: Duration,
}

/// The longest that a file can take and still not have waited, where an answer takes this long.
fn without_waiting(latency: Duration) -> Duration {
    latency + latency.min(PROMPT) + FIRST_DELAY / 2
}

impl Capacity {
    pub fn unbounded() -> Self {
        Self { size: usize::MAX, least: usize::MAX, ..Self::default() }
    }

    /// Under a limit on bytes, more downloads would only share it.
    pub fn new(bytes_per_second: Option<f64>) -> Self {
        let (size, least) = if bytes_per_second.is_some() { (1, 1) } else { (FIRST, FIRST / 4) };
        Self { size, least, most_bytes: bytes_per_second.unwrap_or(f64::INFINITY), ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn served_so_far(&self) -> u64 {
        self.requests
    }

    /// `latency` is the time before the answer began.
    pub fn served(&mut self, request: &Request, latency: Duration, now: Duration) {
        let (duration, company) = (now - request.started_at, request.company);
        // Requests that the server sits on are company too, and must not make room for more of their kind.
        let answered = company.min((self.requests - request.served_before) as usize);
        self.requests += 1;
        self.longest = self.longest.max(duration);
        self.latency = (self.latency * 7 + latency) / 8;
        if company < FIRST / 4 {
            self.batch = (self.batch.0 + latency, self.batch.1 + 1);
        }
        let (sum, count) = self.batch;
        let Some(unloaded) = self.unloaded.or(sum.checked_div(count)) else { return };
        if count as usize == FIRST / 4 {
            (self.unloaded, self.batch) = (Some(unloaded.min(sum / count)), Default::default());
        }
        // How many times as many could be under way before a file like this one had to wait.
        let room = without_waiting(unloaded).div_duration_f64(duration);
        if room >= 1.0 {
            self.size =
                self.size.max((self.size + 2).min(((answered + FIRST / 4) as f64 * (room * GAIN).min(4.0)) as usize));
            (self.experiment, self.mark) = (Experiment::None, None);
        }
    }

    /// For as long as there is more work than is under way: when the bytes received are to be `measured` next.
    pub fn watch(&mut self, in_flight: usize, now: Duration) -> Option<Duration> {
        let is_telling = in_flight > self.least || in_flight == self.size;
        (is_telling && self.measure_at.is_none())
            .then(|| *self.measure_at.insert(self.rest_until.max(now + self.settling())))
    }

    /// How long a change takes to show.
    fn settling(&self) -> Duration {
        PROMPT / 4 + self.latency.min(PROMPT * 2)
    }

    /// `is_pressed` if work is still waiting. Returns when to measure again.
    pub fn measured(&mut self, bytes: u64, in_flight: usize, is_pressed: bool, now: Duration) -> Option<Duration> {
        let is_steady = is_pressed && in_flight <= self.size;
        self.measure_at = None;
        match self.mark.take().filter(|_| is_steady) {
            Some((then, bytes_then, requests_then)) => {
                let (requests, seconds) = (self.requests - requests_then, (now - then).as_secs_f64());
                let byte_rate = bytes.saturating_sub(bytes_then) as f64 / seconds;
                let throughput = byte_rate + (requests * REQUEST_WEIGHT) as f64 / seconds;
                if (1..FIRST as u64).contains(&requests)
                    && byte_rate < throughput / 2.0
                    && seconds < RETEST_AFTER.as_secs_f64()
                {
                    // So few requests say little, if it is they and not their bytes that count.
                    self.mark = Some((then, bytes_then, requests_then));
                    return Some(*self.measure_at.insert(now + self.settling()));
                }
                let is_queueing = self.unloaded.is_some_and(|unloaded| self.latency > without_waiting(unloaded));
                let may_grow = byte_rate < 0.9 * self.most_bytes && !is_queueing;
                // By Little's law. Where files land in a quarter of a second, fewer at once would gain nothing.
                let lands_soon = in_flight as f64 * seconds * 4.0 < requests as f64;
                // By the same law. If far more are under way than end in that time, the server has dropped the rest.
                // More would go the same way, and with fewer those would have every place.
                let has_dropped = in_flight as f64 * seconds > 2.0 * requests as f64 * self.longest.as_secs_f64();
                if has_dropped && requests as usize >= FIRST && !is_queueing {
                    self.experiment = Experiment::None;
                } else {
                    self.conclude(Reading { in_flight, throughput }, may_grow, lands_soon, now);
                }
            }
            None if is_steady => {
                (self.mark, self.measure_at) = (Some((now, bytes, self.requests)), Some(now + self.settling() * 2))
            }
            None if !is_pressed => self.experiment = Experiment::None,
            None => {}
        }
        self.measure_at
    }

    fn conclude(&mut self, now_at: Reading, may_grow: bool, lands_soon: bool, now: Duration) {
        let Reading { in_flight, throughput } = now_at;
        let (size, next) = match self.experiment {
            // It may be those files that hang, or the server may be very slow.
            Experiment::None if throughput == 0.0 => (self.size.max(in_flight + self.least), None),
            Experiment::None if may_grow => (in_flight * 2, Some(Experiment::More(now_at, false))),
            Experiment::None if lands_soon || in_flight <= self.least + 1 => (self.size, None),
            Experiment::None => (in_flight / 2, Some(Experiment::Fewer(now_at))),
            Experiment::More(before, _) if throughput > before.throughput * GAIN => {
                (in_flight * (1 + usize::from(may_grow)), may_grow.then_some(Experiment::More(now_at, true)))
            }
            Experiment::More(before, has_gained)
                if has_gained || lands_soon || throughput > before.throughput * GAIN.sqrt() =>
            {
                (self.size, None)
            }
            // Where it could not go up, there is less reason to think that it is far too high.
            Experiment::More(before, _) => {
                (before.in_flight / if in_flight > before.in_flight { 4 } else { 2 }, Some(Experiment::Fewer(before)))
            }
            Experiment::Fewer(before) if throughput * GAIN.sqrt() < before.throughput => {
                // Too few to make a queue, so this is how long the server takes.
                self.unloaded = self.unloaded.max(Some(self.latency));
                let enough = 2.0 * in_flight as f64 * before.throughput / throughput;
                (before.in_flight.min(enough as usize), None)
            }
            Experiment::Fewer(before) => {
                (in_flight / 2, (in_flight > self.least).then_some(Experiment::Fewer(Reading { in_flight, ..before })))
            }
        };
        (self.size, self.experiment) = (size.max(self.least), next.unwrap_or_default());
        if next.is_none() {
            self.rest_until = now + RETEST_AFTER / 2;
        }
    }
}

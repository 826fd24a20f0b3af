//! Which bytes of a file each of its requests is to bring, and whether one more request would pay.
//! Whether there is a connection for it is the pool's to say.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::engine::request::link::OVERLAP;
/// The least that is worth a request: of a transfer whose speed is known, and of one that has just begun.
const SMALLEST_PART: u64 = 256 * 1024;
const SMALLEST_BLIND_PART: u64 = 4 * 1024 * 1024;
/// Where sockets need no login, a file this large is split at once, in case each is capped. Eight new sockets make up
/// for all but one round trip of their late start. Fewer do not, and need a file that is larger by as much.
const SMALLEST_SPLIT_IN_EIGHT: u64 = 4 * 1024 * 1024;
/// A server that answers sooner than this is so near that a second socket may gain nothing.
const NEAR: Duration = Duration::from_millis(3);
/// What TCP sends in its first round trip: ten segments (RFC 6928).
const FIRST_WINDOW: f64 = 14_600.0;
const SHORTEST_START_UP: Duration = Duration::from_millis(100);
const MARK_INTERVAL: Duration = Duration::from_millis(150);
const SHORTEST_PATIENCE: Duration = Duration::from_secs(1);
/// After this many requests that brought nothing, the file is left to one.
const MOST_FRUITLESS: u32 = 32;

pub type ClaimId = u32;

pub struct Claim {
    pub id: ClaimId,
    first: u64,
    /// What it has yet to write.
    pub range: Range<u64>,
    /// Where its request ends.
    pub reach: u64,
    began: Instant,
    heard_at: Instant,
    /// Where it was at two recent times, the earlier first. Its speed since it began says little after slow start.
    marks: [(Instant, u64); 2],
}

impl Claim {
    /// The offset from which its bytes wait for the comparison with what follows.
    pub fn held_from(&self) -> u64 {
        self.range.end - u64::from(self.range.end < self.reach)
    }

    /// The end of what it needs of its answer.
    pub fn needs_until(&self) -> u64 {
        self.range.end.saturating_add(OVERLAP).min(self.reach)
    }

    fn left(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn has_written(&self) -> bool {
        self.range.start > self.first
    }

    fn rate(&self, now: Instant) -> f64 {
        self.rate_since(self.marks[0], now)
    }

    /// Nearer the truth while it is still speeding up.
    fn peak_rate(&self, now: Instant) -> f64 {
        let is_telling = now - self.marks[1].0 >= MARK_INTERVAL / 3;
        self.rate(now).max(if is_telling { self.rate_since(self.marks[1], now) } else { 0.0 })
    }

    fn rate_since(&self, (then, position): (Instant, u64), now: Instant) -> f64 {
        (self.range.start - position) as f64 / (now - then).as_secs_f64().max(1e-3)
    }

    pub fn advance(&mut self, bytes: usize, now: Instant) {
        self.heard_at = now;
        if self.heard_at - self.marks[1].0 >= MARK_INTERVAL {
            self.marks = [self.marks[1], (self.heard_at, self.range.start)];
        }
        self.range.start += bytes as u64;
    }
}

/// How other connections may take parts. By default they may not.
#[derive(Default)]
pub struct Terms {
    /// The most requests at once.
    pub most_parts: usize,
    /// How long the server took to answer.
    pub latency: Duration,
    pub needs_login: bool,
}

#[derive(Default)]
pub struct Plan {
    end: u64,
    /// What nobody is fetching. An empty one is the file's end, which the server has yet to confirm.
    gaps: Vec<Range<u64>>,
    claims: Vec<Claim>,
    next_id: ClaimId,
    terms: Terms,
    splits_at_once: bool,
    /// In bytes a second, of the claims that have ended.
    best_rate: f64,
    fruitless: u32,
}

impl Plan {
    /// For a file that has `written` and ends at `end`.
    pub fn new(written: &[Range<u64>], end: u64) -> Self {
        let starts = std::iter::once(0).chain(written.iter().map(|range| range.end));
        let ends = written.iter().map(|range| range.start).chain([end]);
        let mut gaps: Vec<_> =
            starts.zip(ends).filter(|(start, end)| start < end).map(|(start, end)| start..end).collect();
        if gaps.is_empty() {
            // The server has yet to say that this is still the file.
            gaps.push(end..end);
        }
        Self { end, gaps, ..Self::default() }
    }

    pub fn share_on(&mut self, terms: Terms) {
        self.splits_at_once =
            !terms.needs_login && self.left() / 8 * terms.most_parts as u64 >= SMALLEST_SPLIT_IN_EIGHT;
        self.terms = terms;
    }

    pub fn is_open(&self) -> bool {
        self.terms.most_parts > 1 && self.fruitless < MOST_FRUITLESS
    }

    pub fn is_done(&self) -> bool {
        self.gaps.is_empty() && self.claims.is_empty()
    }

    pub fn is_being_fetched(&self) -> bool {
        !self.claims.is_empty()
    }

    pub fn left(&self) -> u64 {
        self.gaps.iter().map(|gap| gap.end - gap.start).chain(self.claims.iter().map(Claim::left)).sum()
    }

    /// `None` once another has taken it over.
    pub fn claim(&mut self, id: ClaimId) -> Option<&mut Claim> {
        self.claims.iter_mut().find(|claim| claim.id == id)
    }

    /// How many more requests would end the file sooner.
    pub fn wanted(&self, now: Instant) -> usize {
        let for_gaps = self.gaps.iter().map(|gap| ((gap.end - gap.start) / SMALLEST_BLIND_PART).max(1));
        let all: u64 = for_gaps.chain(self.claims.iter().map(|claim| self.helpers_for(claim, now))).sum();
        if self.is_open() { all.min(self.terms.most_parts as u64) as usize } else { 0 }
    }

    /// What a new request costs before it is up to speed.
    fn start_up(&self) -> Duration {
        (self.terms.latency * 4).max(SHORTEST_START_UP)
    }

    /// In seconds. `None` while it is still speeding up.
    fn time_left(&self, claim: &Claim, now: Instant) -> Option<f64> {
        (claim.has_written() && now - claim.began >= self.start_up() * 2).then(|| claim.left() as f64 / claim.rate(now))
    }

    /// Far slower than one that has ended, or silent. With none to compare it with, the server may be so for all.
    fn is_laggard(&self, claim: &Claim, now: Instant) -> bool {
        let patience = SHORTEST_PATIENCE.max(self.start_up() * 4);
        let is_long = self.time_left(claim, now).is_some_and(|time| time > self.start_up().as_secs_f64() * 2.0);
        let is_slow = is_long && now - claim.began > patience && claim.rate(now) * 4.0 < self.best_rate;
        is_slow || (self.best_rate > 0.0 && now - claim.heard_at > patience)
    }

    fn helpers_for(&self, claim: &Claim, now: Instant) -> u64 {
        let parts = match self.time_left(claim, now) {
            Some(time) => ((time / self.start_up().as_secs_f64()) as u64).min(claim.left() / SMALLEST_PART),
            None if self.terms.latency < NEAR => 0,
            None if self.splits_at_once && self.best_rate == 0.0 => claim.left() / (SMALLEST_SPLIT_IN_EIGHT / 8),
            None => claim.left() / SMALLEST_BLIND_PART,
        };
        parts.saturating_sub(1).max(self.is_laggard(claim, now).into())
    }

    /// Claims a gap, or else the tail of the claim that most needs help.
    pub fn take(&mut self, now: Instant) -> Option<&mut Claim> {
        let range = if self.gaps.is_empty() { self.divide(now)? } else { self.gaps.remove(0) };
        self.next_id += 1;
        let (id, first, reach) = (self.next_id, range.start, range.end.saturating_add(OVERLAP).min(self.end));
        self.claims.push(Claim { id, first, range, reach, began: now, heard_at: now, marks: [(now, first); 2] });
        self.claims.last_mut()
    }

    fn divide(&mut self, now: Instant) -> Option<Range<u64>> {
        let needy =
            self.claims.iter().enumerate().filter(|(_, claim)| self.is_open() && self.helpers_for(claim, now) > 0);
        let (index, claim) = needy.max_by_key(|(_, claim)| (self.is_laggard(claim, now), claim.left()))?;
        if self.is_laggard(claim, now) {
            return Some(self.remove(index).range);
        }
        // A request that is cut short wastes its socket, so the first ones are sized for all that will come.
        let expected =
            if self.best_rate > 0.0 { 1 } else { (self.claims.len() + self.wanted(now)).min(self.terms.most_parts) };
        let lead = self.lead(claim, now);
        let size = ((claim.left() - lead) / 2).min((self.left() - lead) / expected as u64).max(1);
        let end = &mut self.claims[index].range.end;
        *end -= size;
        Some(*end..*end + size)
    }

    /// What a claim gains by going on at full speed while a new request starts up.
    fn lead(&self, claim: &Claim, now: Instant) -> u64 {
        let start_up = self.start_up().as_secs_f64();
        if self.best_rate > 0.0 {
            return ((claim.rate(now) * start_up) as u64).min(claim.left() / 2);
        }
        // The first helpers have new sockets, whose windows double once a round trip until they match this one's.
        let (rate, latency) = (claim.peak_rate(now), self.terms.latency.as_secs_f64());
        let slow_start = (rate * latency / FIRST_WINDOW).log2() * latency;
        ((rate * start_up.max(slow_start)) as u64).min(claim.left() / 4 * 3)
    }

    fn remove(&mut self, index: usize) -> Claim {
        let claim = self.claims.swap_remove(index);
        self.fruitless += u32::from(!claim.has_written());
        claim
    }

    /// For a claim at its end: goes on into what follows, unless another has begun to write there.
    /// Returns whether it did.
    pub fn extend(&mut self, id: ClaimId) -> bool {
        let Some((end, reach)) = self.claim(id).map(|claim| (claim.range.end, claim.reach)) else { return false };
        // Its answer has to cover the overlap with what comes after that, too.
        let is_covered = |range: &Range<u64>| range.end.saturating_add(OVERLAP).min(self.end) <= reach;
        let follows = |range: &Range<u64>| range.start == end && range.end > end && is_covered(range);
        let next = match self.gaps.iter().position(follows) {
            Some(index) => Some(self.gaps.remove(index)),
            None => (self.claims.iter().position(|claim| !claim.has_written() && follows(&claim.range)))
                .map(|index| self.remove(index).range),
        };
        next.zip(self.claim(id)).map(|(next, claim)| claim.range.end = next.end).is_some()
    }

    /// What it leaves becomes a gap, unless it `is_whole`.
    pub fn release(&mut self, id: ClaimId, is_whole: bool, now: Instant) {
        let Some(index) = self.claims.iter().position(|claim| claim.id == id) else { return };
        let claim = self.remove(index);
        if is_whole {
            self.best_rate = self.best_rate.max(claim.rate(now));
        } else if !claim.range.is_empty() || claim.range.end == self.end {
            self.gaps.push(claim.range);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn shared(length: u64, latency_ms: u64, needs_login: bool, now: Instant) -> (Plan, ClaimId) {
        let mut plan = Plan::new(&[], length);
        let first = plan.take(now).unwrap().id;
        plan.share_on(Terms { most_parts: 8, latency: Duration::from_millis(latency_ms), needs_login });
        (plan, first)
    }

    #[test]
    fn what_is_not_written_is_claimed_and_a_whole_file_is_still_confirmed() {
        let ranges = |written: &[Range<u64>]| {
            let mut plan = Plan::new(written, 100);
            std::iter::from_fn(|| plan.take(Instant::now()).map(|claim| (claim.range.start, claim.range.end)))
                .collect::<Vec<_>>()
        };
        assert_eq!(ranges(&[0..10, 40..60]), [(10, 40), (60, 100)]);
        assert_eq!(ranges(&[0..50, 50..100]), [(100, 100)]);
    }

    #[test]
    fn a_file_is_split_before_its_speed_is_known_only_if_it_is_large_and_far() {
        let now = Instant::now();
        let wanted = |length, latency, needs_login| shared(length, latency, needs_login, now).0.wanted(now);
        assert_eq!([wanted(4 * MIB, 40, false), wanted(4 * MIB, 40, true), wanted(64 * MIB, 1, false)], [7, 0, 0]);
    }

    #[test]
    fn parts_cover_the_file_once_and_a_dropped_one_is_claimed_again() {
        let now = Instant::now();
        let (mut plan, _) = shared(64 * MIB, 40, false, now);
        let parts: Vec<_> =
            (0..7).map(|_| plan.take(now).map(|claim| (claim.id, claim.range.clone())).unwrap()).collect();
        assert_eq!(plan.left(), 64 * MIB);
        let (id, _) = parts[3].clone();
        let range = plan.claim(id).unwrap().range.clone();
        plan.release(id, false, now);
        assert_eq!((plan.left(), plan.take(now).unwrap().range.clone()), (64 * MIB, range));
    }

    #[test]
    fn a_silent_part_is_taken_over_once_another_has_ended() {
        let now = Instant::now();
        let (mut plan, silent) = shared(8 * MIB, 40, true, now);
        let (other, later) = (plan.take(now).unwrap(), now + Duration::from_secs(2));
        let (id, length) = (other.id, other.range.end - other.range.start);
        other.advance(length as usize, later);
        plan.release(id, true, later);
        assert_eq!(plan.take(later).unwrap().range.start, 0);
        assert!(plan.claim(silent).is_none());
    }
}

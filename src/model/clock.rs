//! How old a server's file may be. The server's clock, or its zone, may be wrong, and it does not tell the time.

use std::time::{Duration, SystemTime};

/// File systems keep times to within two seconds at worst. Clocks that are right agree as closely.
const TICK: f64 = 2.0;
/// Local times differ from UTC by whole quarters of an hour, and by no more than 14 hours.
const ZONE_STEP: f64 = 15.0 * 60.0;
const WIDEST_ZONE: f64 = 14.0 * 3600.0;
/// A time that is further ahead was set by hand, and says nothing of the clock.
const DAY: f64 = 24.0 * 3600.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Zone {
    Utc,
    Unknown,
}

/// In seconds, and negative for a time in the future.
fn age(time: SystemTime, now: SystemTime) -> f64 {
    now.duration_since(time).map_or_else(|ahead| -ahead.duration().as_secs_f64(), |age| age.as_secs_f64())
}

fn may_be_under(span: f64, age: f64, zone: Zone) -> bool {
    let is_under = |age| (-TICK..span).contains(&age);
    let may_be_local = zone == Zone::Unknown && age.abs() < WIDEST_ZONE + span;
    is_under(age) || (may_be_local && is_under((age + TICK).rem_euclid(ZONE_STEP) - TICK))
}

/// Whether a change to the file now would give it another time, where times are cut to multiples of `grain`.
pub fn has_settled(time: SystemTime, grain: Duration, zone: Zone, now: SystemTime) -> bool {
    !may_be_under(grain.as_secs_f64() + TICK, age(time, now), zone)
}

/// What the times of a server's files have shown of its clock. Offsets are in seconds ahead of ours.
#[derive(Default)]
pub struct Clock {
    least_offset: Option<f64>,
    /// That of a file which changed while we looked.
    seen_offset: Option<f64>,
}

impl Clock {
    pub fn saw(&mut self, time: SystemTime, now: SystemTime) {
        let offset = -age(time, now);
        if offset < DAY && self.least_offset.is_none_or(|least| least < offset) {
            self.least_offset = Some(offset);
        }
    }

    pub fn saw_change_at(&mut self, time: SystemTime, now: SystemTime) {
        self.seen_offset = Some(-age(time, now));
    }

    /// Whether a file of this time may have been written within the last `span`.
    pub fn may_be_fresh(&self, time: SystemTime, span: Duration, zone: Zone, now: SystemTime) -> bool {
        // Times are cut to whole seconds.
        let (age, span) = (age(time, now), span.as_secs_f64() + 1.0);
        // Another file's time may have been set by hand, so it never speaks against a clock that is right, or a zone ahead.
        let is_fresh = may_be_under(span, age, if age < 0.0 { zone } else { Zone::Utc })
            || self.seen_offset.is_some_and(|offset| (age + offset).abs() < span + TICK);
        let is_outdated = self.least_offset.is_some_and(|offset| age + offset >= span);
        is_fresh || (!is_outdated && (age < 0.0 || may_be_under(span, age, zone)))
    }
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use super::*;

    const HOUR: i64 = 3600;
    const SPAN: Duration = Duration::from_secs(5);

    fn ago(seconds: i64) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs((1_700_000_000 - seconds) as u64)
    }

    fn is_fresh(clock: &Clock, age: i64, zone: Zone) -> bool {
        clock.may_be_fresh(ago(age), SPAN, zone, ago(0))
    }

    #[test]
    fn a_time_is_fresh_if_it_is_so_in_any_zone_that_the_server_may_keep() {
        let clock = Clock::default();
        for (age, in_utc, elsewhere) in [
            (1, true, true),
            (7, false, false),
            (5 * HOUR + 1, false, true),
            (5 * HOUR + 7, false, false),
            (24 * HOUR + 1, false, false),
            (-HOUR + 100, true, true),
        ] {
            assert_eq!(
                [Zone::Utc, Zone::Unknown].map(|zone| is_fresh(&clock, age, zone)),
                [in_utc, elsewhere],
                "{age}"
            );
        }
    }

    #[test]
    fn a_later_time_shows_a_file_to_be_old_unless_our_own_clock_says_otherwise() {
        let mut clock = Clock::default();
        clock.saw(ago(-9 * HOUR), ago(0));
        clock.saw(ago(-900 * HOUR), ago(0));
        let ages = [-9 * HOUR + 1, -9 * HOUR + 7, -HOUR + 1, 1, HOUR];
        assert_eq!(ages.map(|age| is_fresh(&clock, age, Zone::Unknown)), [true, false, true, true, false]);
    }

    #[test]
    fn a_change_shows_a_clock_that_is_behind() {
        let mut clock = Clock::default();
        assert!(!is_fresh(&clock, 200, Zone::Utc));
        clock.saw_change_at(ago(199), ago(0));
        assert_eq!([200, 220].map(|age| is_fresh(&clock, age, Zone::Utc)), [true, false]);
    }

    #[test]
    fn a_time_has_settled_unless_it_may_be_the_present_one() {
        let settled = |age, zone| has_settled(ago(age), Duration::ZERO, zone, ago(0));
        assert_eq!([1, 3, -HOUR, HOUR].map(|age| settled(age, Zone::Utc)), [false, true, true, true]);
        assert_eq!([-HOUR, HOUR + 1, -HOUR + 3].map(|age| settled(age, Zone::Unknown)), [false, false, true]);
    }
}

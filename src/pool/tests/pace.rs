//! Servers that take only so many requests a second, and `request_interval`.

use std::time::Duration;

use super::engine::simulate;
use super::world::{BUSY, Config, Host, RateLimit, Reply, SHAPES, World, assert_within, built_in, ms, secs, wide};
use crate::pool::Outcome;

/// The ideal is what the rate allows, or the round trips if they allow less.
fn assert_pace_is_learnt(per_second: u32, burst: u32, delays: bool, slack: f64, most_refused: usize) {
    for round_trip in [Duration::from_micros(200), ms(5), ms(40)] {
        for (seed, (width, max)) in (0..).zip(SHAPES) {
            let host = Host { round_trip, transfer: Duration::from_micros(100), opens_together: true, ..wide(width) };
            let config = Config { seed, retries: 0, ..built_in(1000, max) };
            let unlimited = simulate(config.clone(), World::new(1000, host)).ended_at;
            let ideal = unlimited.max(secs((1000 - burst).into()) / per_second);
            let rate = Some(RateLimit::new(per_second.into(), burst.into(), delays));
            // Timers of a millisecond cannot place requests 2 ms apart, so this tests the learner alone.
            let timer_grain = if per_second > 100 { Duration::from_micros(100) } else { ms(1) };
            let record = simulate(config, World { timer_grain, ..World::new(1000, Host { rate, ..host }) });
            let case = (round_trip, width, max, seed);
            assert_eq!(record.outcome, Some(Outcome::Done), "{case:?}");
            assert_within!(record.ended_at, ..ideal.mul_f64(slack), case);
            assert_within!(record.failed_attempts, ..most_refused, case);
        }
    }
}

#[test]
fn limit_req_at_100_a_second() {
    assert_pace_is_learnt(100, 0, false, 1.25, 100);
}

#[test]
fn limit_req_at_2_a_second() {
    assert_pace_is_learnt(2, 0, false, 1.25, 100);
}

#[test]
fn limit_req_at_10_a_second() {
    assert_pace_is_learnt(10, 0, false, 1.25, 100);
}

#[test]
fn limit_req_at_500_a_second() {
    // The whole run takes 2 s, or 50 of the longest round trips, so the learning weighs more.
    assert_pace_is_learnt(500, 0, false, 1.6, 150);
}

#[test]
fn limit_req_with_a_burst_that_is_served_at_once() {
    // The burst makes the server look faster than it is, which costs refusals but no time.
    assert_pace_is_learnt(100, 20, false, 1.25, 260);
    assert_pace_is_learnt(10, 5, false, 1.25, 260);
}

#[test]
fn limit_req_with_a_burst_that_is_delayed() {
    assert_pace_is_learnt(100, 20, true, 1.25, 100);
}

/// The referee checks the time between any two requests.
#[test]
fn request_interval_is_never_exceeded_and_wastes_little() {
    for (width, max) in SHAPES {
        for request_interval in [ms(10), ms(100), secs(2)] {
            let rate = Some(RateLimit::new((1000 / request_interval.as_millis() as i64).max(1), 0, false));
            let world = World::new(200, Host { rate, ..wide(width) });
            let record = simulate(Config { request_interval, ..built_in(200, max) }, world);
            assert_eq!((record.outcome, record.failed_attempts), (Some(Outcome::Done), 0));
            assert_within!(record.ended_at, request_interval * 199..(request_interval * 200).mul_f64(1.25));
        }
    }
}

#[test]
fn refusals_at_random_do_not_slow_the_run_for_good() {
    for max in [1, 8, 256] {
        for percent in [1, 5, 20] {
            let usual = simulate(built_in(5000, max), World::new(5000, wide(100))).ended_at;
            let mut world = World::new(5000, wide(100));
            world.reply = Box::new(move |_, rng| if rng.u8(..100) < percent { Reply::Fail(BUSY) } else { Reply::Body });
            let record = simulate(built_in(5000, max), world);
            assert_eq!(record.outcome, Some(Outcome::Done));
            // At worst it is taken for a server that serves one at a time, at half the speed.
            assert_within!(record.ended_at, ..secs(80), (max, percent));
            if percent == 1 {
                assert_within!(record.ended_at, ..usual.mul_f64(1.2) + secs(1), max);
            }
        }
    }
}

#[test]
fn bad_files_do_not_spoil_the_pace() {
    for (seed, round_trip) in (0..8).zip([ms(5), ms(40)].into_iter().cycle()) {
        let host = Host { round_trip, rate: Some(RateLimit::new(100, 0, false)), ..wide(100) };
        let world = World::new(2000, host).failing(|request| (request.item % 100 == 50).then_some(BUSY));
        let record = simulate(Config { seed, ..built_in(2000, 256) }, world);
        assert_eq!((record.saved.len(), record.failed.len()), (1980, 20));
        assert_within!(record.last_saved_at(), ..secs(35), seed);
    }
}

#[test]
fn a_limit_on_the_pace_and_one_on_downloads_are_both_learnt() {
    for (transfer, ideal) in [(ms(10), secs(50)), (ms(400), secs(101))] {
        let host = Host { transfer, most_downloads: (4, BUSY), rate: Some(RateLimit::new(20, 0, false)), ..wide(1) };
        let record = simulate(built_in(1000, 8), World::new(1000, host));
        assert_eq!(record.outcome, Some(Outcome::Done));
        assert_within!(record.ended_at, ..ideal.mul_f64(1.25));
        assert_within!(record.failed_attempts, ..100);
    }
}

//! Bad files neither slow nor fail the good ones.

use super::engine::simulate;
use super::world::{BUSY, Config, Host, Key, Reply, SHAPES, World, assert_within, built_in, callbacks, ms, secs, wide};
use crate::model::Fault;
use crate::pool::Outcome;

fn assert_harmless(fault: Fault, is_bad: fn(Key) -> bool) {
    for (seed, (width, max)) in (0..).zip(SHAPES) {
        let (config, case) = (Config { seed, ..built_in(2000, max) }, (fault, width, max, seed));
        let usual = simulate(config.clone(), World::new(2000, wide(width))).ended_at;
        let world = World::new(2000, wide(width)).failing(move |request| is_bad(request.item).then_some(fault));
        let record = simulate(config, world);
        assert_eq!(record.outcome, Some(Outcome::SomeFailed));
        assert!(record.failed.keys().copied().eq((0..2000).filter(|item| is_bad(*item))), "{case:?}");
        assert_within!(record.last_saved_at(), ..usual.mul_f64(1.15) + ms(400), case);
        assert_within!(record.ended_at, ..usual.mul_f64(1.15) + secs(3), case);
    }
}

#[test]
fn thirty_in_a_row_that_always_answer_503() {
    assert_harmless(BUSY, |item| (100..130).contains(&item));
}

#[test]
fn thirty_at_the_start_that_always_answer_503() {
    assert_harmless(BUSY, |item| item < 30);
}

#[test]
fn thirty_at_the_end_that_always_answer_503() {
    assert_harmless(BUSY, |item| item >= 1970);
}

#[test]
fn one_in_a_hundred_that_always_answers_503() {
    assert_harmless(BUSY, |item| item % 100 == 50);
}

#[test]
fn files_that_always_answer_502() {
    assert_harmless(Fault::Transient, |item| (100..130).contains(&item));
    assert_harmless(Fault::Transient, |item| item % 100 == 50);
}

#[test]
fn files_that_are_forbidden() {
    assert_harmless(Fault::Denied, |item| (100..130).contains(&item));
    assert_harmless(Fault::Denied, |item| item % 100 == 50);
}

#[test]
fn a_file_that_always_hangs_up() {
    assert_harmless(Fault::Crowded, |item| item == 700);
}

#[test]
fn a_forbidden_file_ends_a_run_that_stops_on_error_at_once() {
    for (width, max) in SHAPES {
        let world = World::new(2000, wide(width)).failing(|request| (request.item == 50).then_some(Fault::Denied));
        let record = simulate(Config { stop_on_error: true, ..built_in(2000, max) }, world);
        assert_eq!(record.outcome, Some(Outcome::ItemFailed(50)));
        assert_within!(record.ended_at - record.start_times(50)[0], ..ms(50));
        assert_within!(record.start_times(50).len(), 1..=2);
    }
}

#[test]
fn a_server_that_forbids_everything_is_asked_about_once_for_each_file() {
    let record = simulate(built_in(1000, 8), World::new(1000, wide(1)).failing(|_| Some(Fault::Denied)));
    assert_eq!(record.failed.len(), 1000);
    assert_within!(record.starts.len(), ..1050);
    assert_within!(record.ended_at, ..secs(1));
}

#[test]
fn the_users_files_that_are_always_busy_do_not_keep_the_others_from_arriving() {
    let host = Host { transfer: ms(100), ..Host::default() };
    let world = World::new(500, host).failing(|request| (request.item % 10 == 0).then_some(BUSY));
    let record = simulate(Config { stop_on_error: false, ..callbacks(500, 8) }, world);
    assert_eq!((record.saved.len(), record.failed.len()), (450, 50));
    assert_within!(record.last_saved_at(), ..secs(9));
}

#[test]
fn bad_files_do_not_make_the_others_wait_for_a_long_download() {
    let world = World::new(500, wide(1)).replying(|request| match request.item {
        0 => Reply::Slow(secs(3600)),
        1..=30 => Reply::Fail(BUSY),
        _ => Reply::Body,
    });
    let record = simulate(built_in(500, 2), world);
    assert_eq!(record.failed.len(), 30);
    assert_within!(*record.saved.range(1..).map(|(_, at)| at).max().expect("a file"), ..secs(10));
}

#[test]
fn bad_files_cost_few_round_trips_at_a_distance() {
    let patterns: [fn(Key) -> bool; 2] = [|item| (1000..1030).contains(&item), |item| item % 100 == 50];
    for is_bad in patterns {
        for (width, max) in SHAPES {
            let host = Host { round_trip: ms(40), ..wide(width) };
            let usual = simulate(built_in(2000, max), World::new(2000, host)).ended_at;
            let world = World::new(2000, host).failing(move |request| is_bad(request.item).then_some(BUSY));
            let record = simulate(built_in(2000, max), world);
            assert_within!(record.last_saved_at(), ..usual.mul_f64(1.15) + ms(40) * 30, (width, max));
        }
    }
}

#[test]
fn a_missing_file_shows_that_the_server_is_up() {
    for fault in [Fault::Crowded, Fault::Transient, BUSY] {
        for (width, max) in SHAPES {
            for bad in [0, 15] {
                let fail = move |item| Some(if item == bad { fault } else { Fault::Permanent });
                let record =
                    simulate(built_in(16, max), World::new(16, wide(width)).failing(move |request| fail(request.item)));
                assert_eq!((record.outcome, record.failed.len()), (Some(Outcome::SomeFailed), 16));
                assert_within!(record.ended_at, ..secs(10), (fault, width, max, bad));
            }
        }
    }
}

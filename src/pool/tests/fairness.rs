//! No server holds up another.

use std::time::Duration;

use super::engine::simulate;
use super::referee::Record;
use super::world::{BUSY, Config, Host, Reply, SHAPES, World, assert_within, built_in, ms, secs, wide};
use crate::model::Fault;
use crate::pool::Outcome;

fn first_request_to_the_second(record: &Record) -> Duration {
    record.starts.iter().find(|start| start.server == 1).expect("a request").at
}

#[test]
fn the_next_host_does_not_wait_behind_a_long_list_for_one_that_allows_two() {
    for (before, length) in [(15_000, Some(15_100)), (15_000, None), (100_000, None)] {
        let limited = Host { most_downloads: (2, BUSY), ..Host::default() };
        let world =
            World::new(before + 100, limited).spread(vec![limited, wide(1)], move |item| (item >= before).into());
        let record = simulate(Config { length, ..built_in(0, 8) }, world);
        assert_eq!(record.outcome, Some(Outcome::Done));
        assert_within!(first_request_to_the_second(&record), ..secs(2));
        assert_within!(record.saved[&(before + 99)], ..ms(2500));
    }
}

#[test]
fn a_streamed_list_is_read_only_so_far_ahead() {
    let world = World::new(150_000, Host { most_downloads: (2, BUSY), ..Host::default() });
    let world = World { interruption: Some((secs(10), crate::pool::RunEvent::Aborted)), ..world };
    assert_within!(simulate(Config { length: None, ..built_in(0, 8) }, world).most_read_ahead, 100_000..131_100);
    let record = simulate(Config { length: None, ..built_in(0, 8) }, World::new(10_000, wide(1)));
    assert_within!(record.most_read_ahead, ..=2048);
}

#[test]
fn a_silent_host_does_not_take_the_pool() {
    for (width, max) in SHAPES {
        for is_silent_from_the_handshake in [false, true] {
            let mut world = World::new(2000, wide(width))
                .spread(vec![wide(width); 2], |item| (item >= 1000).into())
                .replying(|request| if request.item < 1000 { Reply::Silence } else { Reply::Body });
            if is_silent_from_the_handshake {
                let silence = (secs(30), Some(Fault::Unreachable));
                world.connect = Box::new(move |(server, _), _| if server == 0 { silence } else { (ms(0), None) });
            }
            let record = simulate(built_in(2000, max), world);
            assert!(record.saved.keys().copied().eq(1000..2000));
            assert_within!(record.last_saved_at(), ..secs(3), (width, max));
            assert_within!(record.ended_at, ..secs(300), (width, max));
        }
    }
}

#[test]
fn a_host_that_asks_for_a_pause_slows_no_other() {
    let world = World::new(2000, wide(1))
        .spread(vec![wide(1); 2], |item| item as usize % 2)
        .failing(|request| (request.item % 2 == 0).then_some(Fault::Busy { retry_after: secs(20) }));
    let record = simulate(built_in(2000, 8), world);
    assert_eq!((record.saved.len(), record.failed.len()), (1000, 1000));
    assert_within!(record.last_saved_at(), ..ms(1100));
    assert_within!(record.failed_attempts, ..30);
}

#[test]
fn a_slow_host_gets_no_more_than_its_part_of_the_pool() {
    let slow = Host { transfer: ms(900), ..Host::default() };
    let record =
        simulate(built_in(1000, 8), World::new(1000, slow).spread(vec![slow, wide(1)], |item| item as usize % 2));
    assert_within!(record.saved[&999], ..ms(1500));
}

#[test]
fn redirected_files_do_not_pile_up_while_their_urls_expire() {
    let slow = Host { transfer: ms(500), ..Host::default() };
    let world = World::new(200, slow).spread(vec![wide(1), slow], |_| 0);
    let world = world.replying(|request| if request.earlier == 0 { Reply::Redirect(1) } else { Reply::Body });
    let record = simulate(built_in(200, 8), world);
    assert_within!(record.ended_at, ..secs(14));
    for item in 0..200 {
        let times = record.start_times(item);
        assert_within!(times[1] - times[0], ..secs(1));
    }
}

#[test]
fn a_connection_that_is_never_idle_still_makes_way() {
    for width in [1, 100] {
        let world = World::new(2001, wide(width)).spread(vec![wide(width); 2], |item| (item == 2000).into());
        let world = World { save: Box::new(|_, _| (ms(50), None)), ..world };
        let record = simulate(Config { most_connections: 1, ..built_in(2001, 8) }, world);
        assert_within!(record.saved[&2000] - record.starts[0].at, ..secs(2));
    }
}

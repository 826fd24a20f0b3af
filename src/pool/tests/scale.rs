//! Very many servers or connections. With `SIMULATED_SCALE=50` there are 100,000 servers and 10,000
//! connections, and a step whose cost grew with them shows in the time that these take.

use super::engine::simulate;
use super::world::{BUSY, Config, Host, Reply, World, assert_within, built_in, callbacks, ms, secs, wide};
use crate::model::Fault;
use crate::pool::{Outcome, Reporting};
use crate::test_settings::setting;

/// `SIMULATED_SCALE` multiplies every size.
fn scaled(size: u64) -> u64 {
    size * setting("SIMULATED_SCALE", 1)
}

#[test]
fn a_server_for_every_item() {
    let length = scaled(2000);
    for (max, most_connections) in [(8, 1000), (usize::MAX, 1000), (usize::MAX, usize::MAX)] {
        let world = World::new(length, wide(1)).spread(vec![wide(1); length as usize], |item| item as usize);
        let record = simulate(Config { most_connections, ..built_in(length, max) }, world);
        assert_eq!((record.outcome, record.connects as u64), (Some(Outcome::Done), length));
        assert_within!(record.steps, ..10 * length);
    }
}

#[test]
fn very_many_servers_in_trouble() {
    let length = scaled(1000);
    for fault in [BUSY, Fault::Transient] {
        let world = World::new(length, wide(1))
            .spread(vec![wide(1); length as usize], |item| item as usize)
            .failing(move |_| Some(fault));
        let config = Config { give_up_after: secs(1), reporting: Reporting::OnChange, ..built_in(length, 256) };
        let record = simulate(config, world);
        assert_eq!(record.failed.len() as u64, length);
    }
}

#[test]
fn very_many_connections() {
    let (max, length) = (scaled(200) as usize, scaled(1000));
    let host = Host { round_trip: ms(0), transfer: secs(5), ..Host::default() };
    let unbounded = Config { most_connections: usize::MAX, most_saves: usize::MAX, ..built_in(length, max) };
    for (config, width) in [(callbacks(length, max), 1), (unbounded.clone(), 1), (unbounded, 100)] {
        let world = World::new(length, Host { width, ..host }).replying(|request| match request.item % 7 {
            0 => Reply::Stream { breaks: request.earlier == 0 },
            _ => Reply::Late(secs(5)),
        });
        let record = simulate(Config { retries: 1, ..config }, world);
        assert_eq!(record.outcome, Some(Outcome::Done));
        assert_within!(record.most_in_flight, max / 2..=max);
    }
}

#[test]
fn without_a_max_every_item_gets_a_connection() {
    let length = scaled(1000);
    let record = simulate(callbacks(length, usize::MAX), World::new(length, wide(1)));
    assert_eq!((record.outcome, record.connects as u64), (Some(Outcome::Done), length));
}

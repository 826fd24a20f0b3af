//! What cannot be provoked from JavaScript: a source with a bug.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use async_trait::async_trait;
use url::Url;

use super::{Delivery, Driver, Host, Listed, Notice, Setup};
use crate::model::{Code, Item, Location, Result, Version};
use crate::pool::{Outcome, PoolSettings, Reporting, RunSettings};
use crate::source::{Content, Endpoint, Hooks, Listing, ListingBudget, Reply, Request, Session, Source, Sources};

/// Panics in the step that the URL's host names.
struct Buggy;

#[async_trait]
impl Source for Buggy {
    fn for_new_pool(&self, _: &Hooks) -> Arc<dyn Source> {
        Arc::new(Self)
    }

    fn endpoint(&self, url: &Url) -> Result<Endpoint> {
        let host = url.host_str().unwrap().to_owned();
        assert_ne!(host, "endpoint");
        Ok(Endpoint { scheme: url.scheme().into(), host, port: None, user: None, password: None, is_foreign: false })
    }

    async fn open(&self, endpoint: &Endpoint) -> Result<Arc<dyn Session>> {
        assert_ne!(endpoint.host, "open");
        Ok(Arc::new(Self))
    }
}

#[async_trait]
impl Session for Buggy {
    fn width(&self) -> usize {
        1
    }

    fn is_usable(&self) -> bool {
        true
    }

    async fn read(&self, _: Request<'_>) -> Result<Reply<Content>> {
        panic!("read")
    }

    async fn stat(&self, _: Request<'_>) -> Result<Reply<Option<Version>>> {
        panic!("stat")
    }

    async fn list(&self, _: Request<'_>, _: bool, _: &ListingBudget) -> Result<Reply<Listing>> {
        panic!("list")
    }

    async fn close(&self) {
        panic!("close")
    }
}

impl Host for mpsc::Sender<Notice> {
    fn send(&mut self, notices: &mut Vec<Notice>) {
        notices.drain(..).for_each(|notice| drop(mpsc::Sender::send(self, notice)));
    }
}

/// The code of the failure that ends the run.
fn code_after_panic_in(step: &str) -> Option<Code> {
    let pool = PoolSettings {
        max: 2,
        max_sockets: 2,
        spares_sockets: false,
        most_connections: 2,
        most_saves: 2,
        built_in: true,
        give_up_after: Duration::from_secs(120),
        request_interval: Duration::ZERO,
        bytes_per_second: None,
        idle_timeout: None,
        connection_timeout: None,
        seed: 1,
    };
    let run = RunSettings {
        length: Some(1),
        even: true,
        split: true,
        timeout: None,
        retries: 0,
        asks_before_retry: false,
        stop_on_error: false,
        saves_hold_memory: true,
        lead: None,
        reporting: Reporting::Never,
        tells_saves: false,
        tells_lessons: false,
    };
    let setup = Setup {
        directory: None,
        delivery: Delivery::Stream,
        rules: Default::default(),
        foreseen: Vec::new(),
        is_dry_run: false,
        errands: Default::default(),
    };
    let (host, notices) = mpsc::channel();
    let driver = Driver::new(pool, Some(Sources::of(&["buggy"], Arc::new(Buggy))), host);
    driver.begin(0, run, Some(setup)).unwrap();
    let parse = |url: String| Ok(Listed { item: Item::new(Location::parse(&url)?), mirrors: Vec::new(), tree: None });
    driver.supply(0, vec![format!("buggy://{step}/file")], parse);
    let mut code = None;
    loop {
        match notices.recv_timeout(Duration::from_secs(30)).expect("The run hangs") {
            Notice::Failed(_, failure) => code = Some(failure.code),
            Notice::Crashed(failure) => return Some(failure.code),
            Notice::Settled(_, outcome, _) => return code.filter(|_| outcome != Outcome::Done),
            _ => {}
        }
    }
}

#[test]
fn a_panic_ends_the_run_with_an_error() {
    for step in ["endpoint", "open", "read"] {
        assert_eq!(code_after_panic_in(step), Some(Code::Internal), "{step}");
    }
}

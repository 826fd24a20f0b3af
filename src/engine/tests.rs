//! What cannot be provoked from JavaScript: a source with a bug.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use async_trait::async_trait;
use url::Url;

use super::{Delivery, Driver, Host, Listed, Notice, Setup};
use crate::model::{Code, Item, Location, Result, Version};
use crate::pool::{Command, Config, Outcome, Reporting};
use crate::source::{Content, Endpoint, HeadersHook, Reply, Request, Session, Source, Sources};

/// Panics in the step that the URL's host names.
struct Buggy;

#[async_trait]
impl Source for Buggy {
    fn for_new_run(&self, _: Option<&Arc<dyn HeadersHook>>) -> Arc<dyn Source> {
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
    let config = Config {
        max: 2,
        max_sockets: 2,
        most_connections: 2,
        most_saves: 2,
        saves_hold_memory: true,
        length: Some(1),
        built_in: true,
        even: true,
        split: true,
        timeout: None,
        retries: 0,
        asks_before_retry: false,
        stop_on_error: false,
        give_up_after: Duration::from_secs(120),
        request_interval: Duration::ZERO,
        reporting: Reporting::Never,
        tells_saves: false,
        tells_lessons: false,
        seed: 1,
    };
    let setup = Setup {
        sources: Some(Sources::of(&["buggy"], Arc::new(Buggy))),
        directory: None,
        delivery: Delivery::Stream,
        rules: Default::default(),
        foreseen: Vec::new(),
        bytes_per_second: None,
        is_dry_run: false,
        tells_saves: false,
        traces: false,
    };
    let (host, notices) = mpsc::channel();
    let driver = Driver::new(config, Some(setup), host).unwrap();
    let parse = |url: String| Ok(Listed { item: Item::new(Location::parse(&url)?), mirrors: Vec::new(), filter: None });
    driver.supply(vec![format!("buggy://{step}/file")], parse);
    let mut code = None;
    loop {
        match notices.recv_timeout(Duration::from_secs(30)).expect("The run hangs") {
            Notice::Failed(_, failure) => code = Some(failure.code),
            Notice::Crashed(failure) => return Some(failure.code),
            Notice::Command(Command::Settle(outcome)) => return code.filter(|_| outcome != Outcome::Done),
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

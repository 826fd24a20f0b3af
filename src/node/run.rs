//! One call of `pooledDownload`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use napi::{Either, Env};
use napi_derive::napi;
use url::Origin;

use super::directory::Directory;
use super::http::HttpClient;
use super::mailbox::{Listener, Mailbox};
use super::values::{ItemFields, milliseconds, parse_item};
use super::wire;
use crate::directory::Folder;
use crate::driver::Driver;
use crate::native::Transfers;
use crate::pool::{Config, Event, Reporting, ServerId};

/// Node runs a threadsafe function up to 1,000 times in a row, so a run has to give way itself.
const TURN: Duration = Duration::from_millis(2);
/// No refusal bounds these, since they open without a socket, and each needs three descriptors.
const MOST_HTTP_CONNECTIONS: usize = 256;
const HALTED: u32 = 1;
const TURN_IS_OVER: u32 = 2;

#[napi(object, object_to_js = false)]
pub struct RunOptions {
    pub max: f64,
    pub length: Option<f64>,
    pub even: bool,
    pub timeout: Option<f64>,
    pub retries: f64,
    pub asks_before_retry: bool,
    pub stop_on_error: bool,
    pub reports: bool,
}

#[napi]
pub struct Run {
    driver: Arc<Driver<Mailbox>>,
    /// Set if transfers are native.
    folder: Option<Arc<Folder>>,
    /// Items without a usable URL count as one more server, so that they fail for their own reason.
    servers: HashMap<Option<Origin>, ServerId>,
    turn_began: Instant,
}

#[napi]
impl Run {
    /// With `client`, items come through `supply`. With `directory` too, transfers are native.
    #[napi(constructor)]
    pub fn new(options: RunOptions, client: Option<&HttpClient>, directory: Option<&Directory>) -> napi::Result<Self> {
        let config = Config {
            max: (options.max as usize).min(if client.is_some() { MOST_HTTP_CONNECTIONS } else { usize::MAX }),
            length: options.length.map(|length| length as u64),
            routed: client.is_some(),
            even: options.even,
            timeout: options.timeout.map(milliseconds),
            retries: options.retries as u32,
            asks_before_retry: options.asks_before_retry,
            stop_on_error: options.stop_on_error,
            reporting: match (options.reports, client.is_some() || directory.is_some()) {
                (false, _) => Reporting::Never,
                (true, false) => Reporting::OnChange,
                (true, true) => Reporting::WhileDownloading,
            },
            seed: fastrand::u64(..),
        };
        let ends = client.zip(directory).map(|(client, directory)| (client.shared(), directory.shared()));
        let folder = ends.as_ref().map(|(_, folder)| folder.clone());
        let transfers = ends.map(|(client, folder)| Transfers::new(client, folder, config.max)).transpose()?;
        let driver = Driver::new(config, Mailbox::default(), transfers);
        Ok(Self { driver, folder, servers: HashMap::new(), turn_began: Instant::now() })
    }

    /// Needed before the first step, and again for a connection that arrives after the end.
    #[napi(ts_args_type = "listener: (commands: Float64Array, failures: FailureFields[] | null) => void")]
    pub fn listen(&self, listener: Listener<'_>) -> napi::Result<()> {
        Mailbox::open(&self.driver, listener)
    }

    /// Reports the first `length` numbers of `events`. Returns the flags of `lib/wire.js`.
    #[napi]
    pub fn step(&self, env: Env, events: &[f64], length: u32) -> napi::Result<u32> {
        let (events, _) = events.get(..length as usize).unwrap_or(events).as_chunks();
        self.advance(&env, events.iter().filter_map(wire::decode))
    }

    /// Hands over the next items of the list. Returns the same flags as `step`.
    #[napi]
    pub fn supply(&mut self, env: Env, items: Vec<Either<String, ItemFields>>) -> napi::Result<u32> {
        let (mut events, mut tasks) = (Vec::new(), Vec::new());
        for item in items {
            let routed = parse_item(item).and_then(|spec| Ok((spec.source.http_url()?.origin(), spec)));
            let (origin, spec) = match routed {
                Ok((origin, spec)) => (Some(origin), Ok(spec)),
                Err(failure) => (None, Err(failure)),
            };
            let unseen = self.servers.len();
            events.push(Event::Listed(*self.servers.entry(origin).or_insert(unseen)));
            tasks.extend(self.folder.as_ref().map(|folder| folder.claim(spec?).map(Arc::new)));
        }
        self.driver.add_tasks(tasks);
        self.advance(&env, events)
    }

    /// The answer to the flag `turnIsOver`, once the event loop has had its own turn.
    #[napi]
    pub fn resume(&mut self, env: Env) -> napi::Result<()> {
        self.turn_began = Instant::now();
        self.driver.with_host(|mailbox, status| {
            mailbox.resume();
            mailbox.keep_alive(&env, &status)
        })
    }

    fn advance(&self, env: &Env, events: impl IntoIterator<Item = Event>) -> napi::Result<u32> {
        let has_paused = self.turn_began.elapsed() > TURN && self.driver.with_host(|mailbox, _| mailbox.pause());
        self.driver.step(events)?;
        self.driver.with_host(|mailbox, status| {
            mailbox.keep_alive(env, &status)?;
            Ok((u32::from(status.is_halted) * HALTED) | (u32::from(has_paused) * TURN_IS_OVER))
        })
    }
}

//! One call of `pooledDownload`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use napi::{Either, Env};
use napi_derive::napi;

use super::directory::{AnswerFields, DirectorySettings, FileWriter};
use super::hook::HookFunction;
use super::item::{self, ItemFields};
use super::mailbox::{Listener, Mailbox};
use super::sources::Sources;
use super::wire::{self, milliseconds};
use crate::engine::{Delivery, Driver, FileRules, Setup, Stillness};
use crate::pool::{Config, Reporting};

/// Node runs a threadsafe function up to 1,000 times in a row, so a run has to give way itself.
const TURN: Duration = Duration::from_millis(2);

/// What `step`, `list` and `supply` return.
#[napi]
pub enum Flag {
    Halted = 1,
    TurnIsOver = 2,
}

#[napi(object, object_to_js = false)]
pub struct RunOptions {
    pub max: f64,
    pub max_sockets: f64,
    pub length: Option<f64>,
    pub even: bool,
    pub split: bool,
    pub timeout: Option<f64>,
    pub retries: f64,
    pub asks_before_retry: bool,
    pub stop_on_error: bool,
    pub give_up_after: f64,
    pub requests_per_second: f64,
    pub bytes_per_second: Option<f64>,
    pub still_for: Option<f64>,
    pub ignore_size: bool,
    pub max_file_size: Option<f64>,
    /// A URL for each host and scheme that the list is known to have.
    pub foreseen: Vec<String>,
    pub dry_run: bool,
    pub reports: bool,
    pub tells_saves: bool,
    pub traces: bool,
    /// Without it, a built-in source gives the user's `save` a stream.
    pub buffer_limit: Option<u32>,
    pub directory: Option<DirectorySettings>,
}

impl RunOptions {
    fn to_config(&self, built_in: bool) -> Config {
        Config {
            max: self.max as usize,
            max_sockets: self.max_sockets as usize,
            most_connections: usize::MAX,
            most_saves: usize::MAX,
            saves_hold_memory: !(built_in && self.directory.is_some()),
            length: self.length.map(|length| length as u64),
            built_in,
            even: self.even,
            split: self.split,
            timeout: self.timeout.map(milliseconds),
            retries: self.retries as u32,
            asks_before_retry: self.asks_before_retry,
            stop_on_error: self.stop_on_error,
            give_up_after: milliseconds(self.give_up_after),
            request_interval: milliseconds(1000.0 / self.requests_per_second),
            reporting: match (self.reports, built_in || self.directory.is_some()) {
                (false, _) => Reporting::Never,
                (true, false) => Reporting::OnChange,
                (true, true) => Reporting::WhileDownloading,
            },
            tells_saves: self.tells_saves,
            tells_lessons: self.traces,
            seed: fastrand::u64(..),
        }
    }
}

#[napi]
pub struct Run {
    driver: Arc<Driver<Mailbox>>,
    turn_began: Instant,
}

#[napi]
impl Run {
    #[napi(
        constructor,
        ts_args_type = "options: RunOptions, sources?: Sources, hook?: (url: string, answer: HeadersAnswer) => void"
    )]
    pub fn new(options: RunOptions, sources: Option<&Sources>, hook: Option<HookFunction<'_>>) -> napi::Result<Self> {
        let config = options.to_config(sources.is_some());
        let still_for = options.still_for.map_or(FileRules::default().stillness.still_for, milliseconds);
        let setup = Setup {
            rules: FileRules {
                stillness: Stillness { still_for, give_up_after: config.give_up_after },
                ignores_size: options.ignore_size,
                largest: options.max_file_size.map(|size| size as u64),
            },
            foreseen: options.foreseen,
            sources: sources.map(|sources| sources.for_new_run(hook)).transpose()?,
            directory: options.directory.map(|settings| settings.open(true, options.dry_run)).transpose()?,
            delivery: options.buffer_limit.map_or(Delivery::Stream, |limit| Delivery::Buffer { limit: limit as usize }),
            bytes_per_second: options.bytes_per_second,
            is_dry_run: options.dry_run,
            tells_saves: options.tells_saves,
            traces: options.traces,
        };
        let setup = Some(setup).filter(|setup| setup.sources.is_some() || setup.directory.is_some());
        Ok(Self { driver: Driver::new(config, setup, Mailbox::default())?, turn_began: Instant::now() })
    }

    /// Needed before the first step, and again for a connection that arrives after the end.
    #[napi(ts_args_type = "listener: (commands: Float64Array, details: any[] | null) => void")]
    pub fn listen(&self, listener: Listener<'_>) -> napi::Result<()> {
        Mailbox::open(&self.driver, listener)
    }

    /// Reports the first `length` numbers of `events`.
    #[napi]
    pub fn step(&self, env: Env, events: &[f64], length: u32) -> napi::Result<u32> {
        let (events, _) = events.get(..length as usize).unwrap_or(events).as_chunks();
        self.advance(&env, |driver| driver.step(events.iter().filter_map(wire::decode)))
    }

    /// Counts the next items of the list, if both ends are the user's.
    #[napi]
    pub fn list(&self, env: Env, count: u32) -> napi::Result<u32> {
        self.advance(&env, |driver| driver.list(count.into()))
    }

    /// Hands over the next items of the list, if an end is built in.
    #[napi]
    pub fn supply(&self, env: Env, items: Vec<Either<String, ItemFields>>) -> napi::Result<u32> {
        self.advance(&env, |driver| driver.supply(items, item::parse))
    }

    /// For what the user's own `download` has given for the directory.
    #[napi]
    pub fn writer(&self, item: f64, answer: Option<AnswerFields>) -> napi::Result<FileWriter> {
        Ok(self.driver.push_file(item as u64, answer.and_then(AnswerFields::parse))?.into())
    }

    /// The answer to `Flag.TurnIsOver`, once the event loop has had its own turn.
    #[napi]
    pub fn resume(&mut self, env: Env) -> napi::Result<()> {
        self.turn_began = Instant::now();
        self.driver.with_host(|mailbox, status| {
            mailbox.resume();
            mailbox.keep_alive(&env, &status)
        })
    }

    fn advance(&self, env: &Env, news: impl FnOnce(&Arc<Driver<Mailbox>>)) -> napi::Result<u32> {
        let has_paused = self.turn_began.elapsed() > TURN && self.driver.with_host(|mailbox, _| mailbox.pause());
        news(&self.driver);
        self.driver.with_host(|mailbox, status| {
            mailbox.keep_alive(env, &status)?;
            Ok((u32::from(status.is_halted) * Flag::Halted as u32) | (u32::from(has_paused) * Flag::TurnIsOver as u32))
        })
    }
}

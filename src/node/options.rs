//! The user's options, as `lib/core.js` hands them over. Times are in milliseconds.

use napi_derive::napi;

use super::directory::DirectorySettings;
use super::wire::milliseconds;
use crate::engine::{Delivery, Detail, Disposal, Errands, FileRules, Relocation, Setup, Stillness};
use crate::pool::{PoolSettings, Reporting, RunSettings};

#[napi(object, object_to_js = false)]
pub struct PoolOptions {
    pub max: f64,
    pub max_sockets: f64,
    pub spares_sockets: bool,
    pub give_up_after: f64,
    pub requests_per_second: f64,
    pub bytes_per_second: Option<f64>,
    /// Without it, the pool is that of a single call.
    pub idle_timeout: Option<f64>,
    pub timeout: Option<f64>,
}

impl PoolOptions {
    pub(super) fn to_settings(&self, built_in: bool) -> PoolSettings {
        PoolSettings {
            max: self.max as usize,
            max_sockets: self.max_sockets as usize,
            spares_sockets: self.spares_sockets,
            most_connections: usize::MAX,
            most_saves: usize::MAX,
            built_in,
            give_up_after: milliseconds(self.give_up_after),
            request_interval: milliseconds(1000.0 / self.requests_per_second),
            bytes_per_second: self.bytes_per_second,
            idle_timeout: self.idle_timeout.map(|time| milliseconds(time.max(1.0))),
            connection_timeout: self.timeout.map(milliseconds),
            seed: fastrand::u64(..),
        }
    }
}

#[napi(object, object_to_js = false)]
pub struct RunOptions {
    pub length: Option<f64>,
    pub lead: Option<u32>,
    pub even: bool,
    pub split: bool,
    pub timeout: Option<f64>,
    pub retries: f64,
    pub asks_before_retry: bool,
    pub stop_on_error: bool,
    pub reports: bool,
    pub tells_saves: bool,
    pub traces: bool,
    /// For a run that has a built-in end.
    pub files: Option<FileOptions>,
}

#[napi(object, object_to_js = false)]
pub struct FileOptions {
    pub still_for: Option<f64>,
    pub ignore_size: bool,
    pub max_file_size: Option<f64>,
    /// A URL for each host and scheme that the list is known to have.
    pub foreseen: Vec<String>,
    pub dry_run: bool,
    /// Whether each file's size and time are wanted for their own sake.
    pub describes: bool,
    pub remove_source: bool,
    pub move_source_to: Option<String>,
    pub delete: bool,
    pub tells_removals: bool,
    /// Without it, a built-in source gives the user's `save` a stream.
    pub buffer_limit: Option<u32>,
    pub directory: Option<DirectorySettings>,
}

impl RunOptions {
    pub(super) fn to_settings(&self, pool: &PoolSettings) -> RunSettings {
        RunSettings {
            length: self.length.map(|length| length as u64),
            even: self.even,
            split: self.split,
            timeout: self.timeout.map(milliseconds),
            retries: self.retries as u32,
            asks_before_retry: self.asks_before_retry,
            stop_on_error: self.stop_on_error,
            saves_hold_memory: !(pool.built_in && self.files.as_ref().is_some_and(|files| files.directory.is_some())),
            lead: self.lead.map(Into::into),
            reporting: match (self.reports, &self.files) {
                (false, _) => Reporting::Never,
                (true, None) => Reporting::OnChange,
                (true, Some(_)) => Reporting::WhileDownloading,
            },
            tells_saves: self.tells_saves,
            tells_lessons: self.traces,
        }
    }

    pub(super) fn into_setup(self, pool: &PoolSettings) -> napi::Result<Option<Setup>> {
        let Some(files) = self.files else { return Ok(None) };
        let still_for = files.still_for.map_or(FileRules::default().stillness.still_for, milliseconds);
        let moving = files.move_source_to.map(|folder| Disposal::MoveTo(Relocation(folder)));
        let disposal = moving.or(files.remove_source.then_some(Disposal::Remove));
        let disposes = disposal.is_some();
        let detail = match (files.describes, files.dry_run) {
            (true, _) => Detail::LengthAndTime,
            (false, true) => Detail::Length,
            (false, false) => Detail::None,
        };
        Ok(Some(Setup {
            errands: Errands { detail, disposal, deletes_strays: files.delete, tells_removals: files.tells_removals },
            rules: FileRules {
                stillness: Stillness { still_for, give_up_after: pool.give_up_after, trusts_clock: !disposes },
                ignores_size: files.ignore_size,
                largest: files.max_file_size.map(|size| size as u64),
            },
            foreseen: files.foreseen,
            directory: files.directory.map(|settings| settings.open(true, files.dry_run, disposes)).transpose()?,
            delivery: files.buffer_limit.map_or(Delivery::Stream, |limit| Delivery::Buffer { limit: limit as usize }),
            is_dry_run: files.dry_run,
        }))
    }
}

//! The engine's values, as JavaScript gets them.

use std::time::UNIX_EPOCH;

use napi::bindgen_prelude::{Buffer, ToNapiValue};
use napi::sys;
use napi_derive::napi;

use super::failure::FailureFields;
use super::stream::StreamReader;
use crate::engine::{Active, Found, Progress, Removed};
use crate::store::Saved;

#[napi(object, object_from_js = false)]
pub struct SavedFields {
    pub path: Option<String>,
    #[napi(ts_type = "'downloaded' | 'unchanged' | 'skipped' | 'planned'")]
    pub status: &'static str,
    pub bytes: Option<f64>,
}

impl From<Saved> for SavedFields {
    fn from(Saved { path, status, bytes }: Saved) -> Self {
        Self { path: Some(path), status: status.into(), bytes: Some(bytes as f64) }
    }
}

#[napi(object, object_from_js = false)]
pub struct FoundFields {
    pub url: String,
    pub path: Option<String>,
    pub size: Option<f64>,
    pub modified: Option<f64>,
    pub without_secrets: Option<bool>,
    /// Both are set for a folder.
    pub include: Option<Vec<String>>,
    pub exclude: Option<Vec<String>>,
    pub top: Option<f64>,
}

#[napi(object, object_from_js = false)]
pub struct RemovedFields {
    pub url: String,
    pub path: Option<String>,
    #[napi(ts_type = "'removed' | 'moved' | 'deleted'")]
    pub action: &'static str,
    pub moved_to: Option<String>,
}

impl From<Removed> for RemovedFields {
    fn from(Removed { url, path, action, moved_to }: Removed) -> Self {
        Self { url, path, action: action.into(), moved_to }
    }
}

impl From<Found> for FoundFields {
    fn from(Found { url, path, size, modified, is_without_secrets, globs, top }: Found) -> Self {
        let modified =
            modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).map(|time| time.as_millis() as f64);
        let (include, exclude) = globs.unzip();
        Self {
            url,
            path,
            size: size.map(|size| size as f64),
            modified,
            without_secrets: is_without_secrets.then_some(true),
            include,
            exclude,
            top: top.map(|top| top as f64),
        }
    }
}

#[napi(object, object_from_js = false)]
pub struct ProgressFields {
    pub total: f64,
    pub saved: f64,
    pub failed: f64,
    pub connections: f64,
    pub downloaded: f64,
    pub unchanged: f64,
    pub skipped: f64,
    pub left_out: f64,
    pub removed: f64,
    pub deleted: f64,
    pub bytes: f64,
    pub bytes_left: f64,
    pub waiting: Option<WaitFields>,
    pub active: Vec<ActiveFields>,
}

#[napi(object, object_from_js = false)]
pub struct ActiveFields {
    pub item: f64,
    pub path: Option<String>,
    pub bytes: Option<f64>,
    pub size: Option<f64>,
}

impl From<Active> for ActiveFields {
    fn from(Active { index, path, bytes, size }: Active) -> Self {
        Self { item: index as f64, path, bytes: bytes.map(|bytes| bytes as f64), size: size.map(|size| size as f64) }
    }
}

#[napi(object, object_from_js = false)]
pub struct WaitFields {
    pub server: Option<String>,
    #[napi(ts_type = "'busy' | 'down' | 'retry-after'")]
    pub reason: &'static str,
    pub ms: f64,
}

impl From<Progress> for ProgressFields {
    fn from(
        Progress {
            counts,
            active,
            unchanged,
            skipped,
            planned,
            left_out,
            removed,
            deleted,
            bytes,
            bytes_left,
            awaited_server: server,
        }: Progress,
    ) -> Self {
        Self {
            active: active.into_iter().map(Into::into).collect(),
            total: counts.total as f64,
            saved: counts.saved as f64,
            failed: counts.failed as f64,
            connections: counts.connections as f64,
            downloaded: counts.saved.saturating_sub(unchanged + skipped + planned) as f64,
            skipped: skipped as f64,
            left_out: left_out as f64,
            removed: removed as f64,
            deleted: deleted as f64,
            unchanged: unchanged as f64,
            bytes: bytes as f64,
            bytes_left: bytes_left as f64,
            waiting: counts.waiting.map(|wait| WaitFields {
                server,
                reason: wait.reason.into(),
                ms: wait.left.as_millis() as f64,
            }),
        }
    }
}

/// What a command carries beside its numbers.
pub enum Detail {
    Failure(FailureFields),
    Saved(SavedFields),
    Found(FoundFields),
    Files(Vec<FoundFields>),
    Removed(RemovedFields),
    Progress(ProgressFields),
    Text(String),
    Bytes(Buffer),
    Stream(StreamReader),
}

impl ToNapiValue for Detail {
    unsafe fn to_napi_value(env: sys::napi_env, detail: Self) -> napi::Result<sys::napi_value> {
        // SAFETY: the caller vouches for `env`, which is all that each of these asks.
        unsafe {
            match detail {
                Self::Failure(value) => ToNapiValue::to_napi_value(env, value),
                Self::Saved(value) => ToNapiValue::to_napi_value(env, value),
                Self::Found(value) => ToNapiValue::to_napi_value(env, value),
                Self::Files(value) => ToNapiValue::to_napi_value(env, value),
                Self::Removed(value) => ToNapiValue::to_napi_value(env, value),
                Self::Progress(value) => ToNapiValue::to_napi_value(env, value),
                Self::Text(value) => ToNapiValue::to_napi_value(env, value),
                Self::Bytes(value) => ToNapiValue::to_napi_value(env, value),
                Self::Stream(value) => ToNapiValue::to_napi_value(env, value),
            }
        }
    }
}

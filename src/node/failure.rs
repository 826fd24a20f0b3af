//! A failure, as JavaScript gets it.

use napi_derive::napi;
use strum::FromRepr;

use crate::model::{Failure, Fault};

#[napi]
#[derive(FromRepr)]
pub enum FaultCode {
    Unknown,
    Permanent,
    Transient,
    Busy,
    Fatal,
}

/// For a built-in error that comes back from a function of the user's, whose connections the pool cannot see into.
impl From<Fault> for FaultCode {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unknown | Fault::Crowded | Fault::Unreachable => Self::Unknown,
            Fault::Permanent | Fault::Denied | Fault::Untrusted => Self::Permanent,
            Fault::Transient | Fault::Declined => Self::Transient,
            Fault::Busy { .. } => Self::Busy,
            Fault::Fatal => Self::Fatal,
        }
    }
}

#[napi(object, object_from_js = false)]
pub struct FailureFields {
    pub code: &'static str,
    pub message: String,
    pub status: Option<u16>,
    pub system_code: Option<&'static str>,
    pub retry_after: Option<f64>,
    pub fault: FaultCode,
    #[napi(ts_type = "'ignoreSize' | 'maxBufferSize' | 'maxFileSize' | 'ownPath' | 'recursive' | 'secretsFor'")]
    pub remedy: Option<&'static str>,
    pub kept_as: Option<String>,
}

impl From<Failure> for FailureFields {
    fn from(Failure { code, message, status, system_code, fault, remedy, kept_as, .. }: Failure) -> Self {
        let retry_after = Some(fault.retry_after().as_secs_f64() * 1000.0).filter(|time| *time > 0.0);
        let (remedy, kept_as) = (remedy.map(Into::into), kept_as.map(Into::into));
        Self { code: code.into(), message, status, system_code, retry_after, fault: fault.into(), remedy, kept_as }
    }
}

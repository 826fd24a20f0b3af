//! `http()` for a `save` written in JavaScript.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use napi::Either;
use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, watch};

use super::values::{Callback, ItemFields, call_back_with, milliseconds, parse_item};
use crate::failure::{Code, Failure};
use crate::http::{Client, Connection, Settings};
use crate::threads;

#[napi(object, object_to_js = false)]
pub struct HttpSettings {
    pub headers: Vec<(String, String)>,
    pub ca: Option<String>,
    pub extra_ca_file: Option<String>,
    pub connect_timeout: f64,
    pub stall_timeout: f64,
    pub http_proxy: String,
    pub https_proxy: String,
    pub no_proxy: String,
}

#[napi]
pub struct HttpClient {
    client: Arc<Client>,
}

#[napi]
impl HttpClient {
    #[napi(constructor)]
    pub fn new(settings: HttpSettings) -> napi::Result<Self> {
        let client = Client::new(Settings {
            headers: settings.headers,
            ca: settings.ca,
            extra_ca_file: settings.extra_ca_file,
            connect_timeout: milliseconds(settings.connect_timeout),
            stall_timeout: milliseconds(settings.stall_timeout),
            http_proxy: settings.http_proxy,
            https_proxy: settings.https_proxy,
            no_proxy: settings.no_proxy,
        });
        Ok(Self { client: Arc::new(client.map_err(napi::Error::from_reason)?) })
    }

    /// The same settings, with sockets and byte counts of its own.
    #[napi]
    pub fn fork(&self) -> Self {
        Self { client: Arc::new(self.client.fork()) }
    }

    #[napi(getter)]
    pub fn bytes(&self) -> f64 {
        self.client.received.load(Relaxed) as f64
    }

    #[napi(getter)]
    pub fn bytes_left(&self) -> f64 {
        self.client.awaited.load(Relaxed) as f64
    }

    pub(super) fn shared(&self) -> Arc<Client> {
        self.client.clone()
    }
}

/// JavaScript takes a download's bytes from here. Passed to its callback, they would be leaked
/// by napi whenever the worker has been terminated.
#[napi]
pub struct Contents {
    bytes: Arc<parking_lot::Mutex<Vec<u8>>>,
}

#[napi]
impl Contents {
    #[napi]
    pub fn take(&self) -> Buffer {
        std::mem::take(&mut *self.bytes.lock()).into()
    }
}

#[napi]
pub struct HttpConnection {
    thread: Handle,
    connection: Arc<Mutex<Option<Connection>>>,
    /// Set by `close`, and dropped with this object when its thread ends. Either stops a download.
    closed: watch::Sender<bool>,
}

#[napi]
impl HttpConnection {
    #[napi(constructor)]
    pub fn new(client: &HttpClient) -> napi::Result<Self> {
        let connection = Arc::new(Mutex::new(Some(Connection::new(client.shared()))));
        Ok(Self { thread: threads::worker()?, connection, closed: watch::Sender::new(false) })
    }

    #[napi(ts_args_type = "item: string | ItemFields, limit: number, done: (failure: FailureFields | null) => void")]
    pub fn download(
        &self,
        item: Either<String, ItemFields>,
        limit: u32,
        done: Callback<'_, ()>,
    ) -> napi::Result<Contents> {
        let bytes = Arc::new(parking_lot::Mutex::default());
        let contents = Contents { bytes: bytes.clone() };
        let (connection, mut closed) = (self.connection.clone(), self.closed.subscribe());
        let was_closed = || Failure::new(Code::ConnectionLost, "The connection was closed");
        let download = async move {
            let spec = parse_item(item)?;
            let mut connection = connection.lock().await;
            let response = connection.as_mut().ok_or_else(was_closed)?.get(spec.source.http_url()?).await?;
            response.collect(limit as usize, spec.checksum()).await.map(|collected| *bytes.lock() = collected)
        };
        call_back_with(&self.thread, done, async move {
            tokio::select! {
                biased;
                _ = closed.wait_for(|is_closed| *is_closed) => Err(was_closed()),
                result = download => result,
            }
        })?;
        Ok(contents)
    }

    #[napi(ts_args_type = "done: (failure: FailureFields | null) => void")]
    pub fn close(&self, done: Callback<'_, ()>) -> napi::Result<()> {
        self.closed.send_replace(true);
        let connection = self.connection.clone();
        call_back_with(&self.thread, done, async move {
            *connection.lock().await = None;
            Ok(())
        })
    }
}

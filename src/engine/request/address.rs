//! A server, and the source that speaks to it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;

use super::stillness::Uploads;
use crate::engine::folder::inbox::Inbox;
use crate::model::{Item, Result};
use crate::source::{Endpoint, Source, Sources};

pub struct Address {
    pub source: Arc<dyn Source>,
    pub endpoint: Endpoint,
    /// Of all the addresses of one server, the one that its sessions were opened with keeps these.
    pub uploads: Mutex<Uploads>,
    pub inbox: Inbox,
    pub received: AtomicU64,
}

impl Address {
    pub fn new(source: &Arc<dyn Source>, endpoint: Endpoint) -> Arc<Self> {
        let (uploads, inbox, received) = Default::default();
        Arc::new(Self { source: source.clone(), endpoint, uploads, inbox, received })
    }

    /// Items tend to have the address of the one before, and sharing that saves memory.
    pub fn of_next(item: &Item, sources: &Sources, last: &mut Option<Arc<Self>>) -> Result<Arc<Self>> {
        let (source, url) = sources.find(&item.location)?;
        let is_foreign = item.withheld.is_some() && source.traits().logs_in;
        let endpoint = Endpoint { is_foreign, ..source.endpoint(url)? };
        last.take_if(|last| last.endpoint != endpoint);
        Ok(last.get_or_insert_with(|| Self::new(source, endpoint)).clone())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Endpoint { host, port, .. } = &self.endpoint;
        write!(formatter, "{host}")?;
        port.map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

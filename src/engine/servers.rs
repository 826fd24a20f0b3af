//! The servers that a run has met, under the numbers that the pool knows them by.

use std::collections::HashMap;
use std::fmt;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use parking_lot::Mutex;

use super::stillness::Uploads;
use super::task::Task;
use crate::model::{Failure, Item, Result};
use crate::pool::{Event, ServerId};
use crate::source::{Endpoint, Source, Sources};

pub struct Address {
    pub source: Arc<dyn Source>,
    pub endpoint: Endpoint,
    /// Of all the addresses of one server, the one that its sessions were opened with keeps this.
    pub uploads: Mutex<Uploads>,
}

impl Address {
    pub fn new(source: &Arc<dyn Source>, endpoint: Endpoint) -> Arc<Self> {
        Arc::new(Self { source: source.clone(), endpoint, uploads: Mutex::default() })
    }

    /// Items tend to have the address of the one before, and sharing that saves memory.
    pub fn of_next(item: &Item, sources: &Sources, last: &mut Option<Arc<Self>>) -> Result<Arc<Self>> {
        let (source, url) = sources.find(&item.location)?;
        let endpoint =
            Endpoint { is_foreign: item.withheld.is_some() && source.traits().logs_in, ..source.endpoint(url)? };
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

pub struct Server {
    pub address: Arc<Address>,
    /// What its files fail with if it is given up.
    pub last_failure: Option<Failure>,
    /// What a check asks for again: the latest file that it served, or else the first that failed for good.
    pub known_good: Option<Arc<Task>>,
}

#[derive(Default)]
pub struct Servers {
    all: Vec<Server>,
    ids: HashMap<Endpoint, ServerId>,
}

impl Servers {
    pub fn id_of(&mut self, address: Arc<Address>, events: &mut Vec<Event>) -> ServerId {
        if let Some(id) = self.ids.get(&address.endpoint) {
            return *id;
        }
        events.push(Event::Met(self.all.len(), address.source.traits()));
        self.ids.insert(address.endpoint.clone(), self.all.len());
        self.all.push(Server { address, last_failure: None, known_good: None });
        self.all.len() - 1
    }

    /// `None` for the user's own `connect`.
    pub fn get(&self, id: ServerId) -> Option<&Server> {
        self.all.get(id)
    }
}

impl Index<ServerId> for Servers {
    type Output = Server;

    fn index(&self, id: ServerId) -> &Server {
        &self.all[id]
    }
}

impl IndexMut<ServerId> for Servers {
    fn index_mut(&mut self, id: ServerId) -> &mut Server {
        &mut self.all[id]
    }
}

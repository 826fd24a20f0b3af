//! The servers that a pool has met, under the numbers that the scheduler knows them by.

use std::collections::HashMap;
use std::sync::Arc;

use crate::engine::request::address::Address;
use crate::engine::work::task::Task;
use crate::model::Failure;
use crate::pool::{Event, ServerId};
use crate::source::Endpoint;

pub struct KnownServer {
    pub address: Arc<Address>,
    /// What its files fail with if it is given up.
    pub last_failure: Option<Failure>,
    /// What a check asks for again: the latest file that it served, or else the first that failed for good.
    pub known_good: Option<Arc<Task>>,
}

#[derive(Default)]
pub struct Servers {
    all: Vec<Option<KnownServer>>,
    forgotten: Vec<ServerId>,
    ids: HashMap<Endpoint, ServerId>,
}

impl Servers {
    pub fn id_of(&mut self, address: Arc<Address>, events: &mut Vec<Event>) -> ServerId {
        if let Some(id) = self.ids.get(&address.endpoint) {
            return *id;
        }
        let id = self.forgotten.pop().unwrap_or(self.all.len());
        self.all.resize_with(self.all.len().max(id + 1), || None);
        events.push(Event::Met(id, address.source.traits()));
        self.ids.insert(address.endpoint.clone(), id);
        self.all[id] = Some(KnownServer { address, last_failure: None, known_good: None });
        id
    }

    /// `None` for the user's own `connect`.
    pub fn get(&mut self, id: ServerId) -> Option<&mut KnownServer> {
        self.all.get_mut(id)?.as_mut()
    }

    pub fn name(&self, id: ServerId) -> Option<String> {
        Some(self.all.get(id)?.as_ref()?.address.to_string())
    }

    /// A source may keep something open for a server, and the pool lasts until it is collected.
    pub fn forget_all(&mut self) {
        (0..self.all.len()).for_each(|id| self.forget(id));
    }

    pub fn forget(&mut self, id: ServerId) {
        if let Some(KnownServer { address, .. }) = self.all.get_mut(id).and_then(Option::take) {
            self.ids.remove(&address.endpoint);
            address.source.forget(&address.endpoint);
            self.forgotten.push(id);
        }
    }
}

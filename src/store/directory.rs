//! The directory that files are saved to, as one run sees it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::context::Context;
use super::destination::Destination;
use super::hashes;
use super::settings::{Names, Settings};
use crate::model::{Item, Result};

pub struct Directory(pub(super) Arc<Context>);

impl Directory {
    /// Does no I/O.
    pub fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self(Arc::new(Context::new(settings))))
    }

    /// Names an item. Blocks; called in list order, off the socket threads. `None` if the name depends on the rest
    /// of the list, which only happens for a derived name that a file of another or an unknown source has.
    pub fn claim(self: &Arc<Self>, item: &Arc<Item>) -> Result<Option<Destination>> {
        let source = hashes::of_source(&item.location);
        let mut namer = self.0.namer.lock();
        let claim = match (&item.path, self.0.settings.names) {
            (Some(path), _) => Some(namer.claim_given(path, source)?),
            (None, Names::Server) => Some(namer.claim_as_before(&item.location, source)?),
            (None, Names::Url) => namer.claim_derived(&item.location, source)?,
        };
        self.0.has_contests.store(namer.has_contests(), Relaxed);
        Ok(claim.map(|claim| Destination::new(&self.0, item, source, claim)))
    }

    /// Once every item has been through `claim`.
    pub fn end_list(&self) {
        self.0.has_whole_list.store(true, Relaxed);
    }

    /// For an item that `claim` left open, once every item has been through `claim`. In list order.
    pub fn claim_at_last(self: &Arc<Self>, item: &Arc<Item>) -> Result<Destination> {
        let source = hashes::of_source(&item.location);
        let claim = self.0.namer.lock().claim_derived_at_last(&item.location, source)?;
        Ok(Destination::new(&self.0, item, source, claim))
    }
}

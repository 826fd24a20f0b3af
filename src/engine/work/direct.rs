//! A built-in `connect` that is called by hand: one session, to whichever server the last item was on.

use std::sync::Arc;

use crate::engine::file::sequence::{self, Chunks};
use crate::engine::request::address::Address;
use crate::engine::request::link::{Link, Route, Stop};
use crate::engine::request::meter::Meter;
use crate::engine::request::reader::Reader;
use crate::engine::request::rules::FileRules;
use crate::model::{Item, Result};
use crate::source::{Session, Sources, Unpaced};

pub struct DirectConnection {
    sources: Sources,
    meter: Arc<Meter>,
    open: Option<(Arc<Address>, Arc<dyn Session>)>,
}

impl DirectConnection {
    pub fn new(sources: Sources) -> Self {
        Self { sources, meter: Arc::default(), open: None }
    }

    pub async fn collect(&mut self, item: &Item, limit: usize) -> Result<Vec<u8>> {
        self.follow(item, Sink::Buffer(limit)).await
    }

    /// Returns at the end of the stream.
    pub async fn stream(&mut self, item: &Item, hand_over: &(dyn Fn(Chunks) + Sync)) -> Result<()> {
        self.follow(item, Sink::Stream(hand_over)).await.map(drop)
    }

    async fn follow(&mut self, item: &Item, sink: Sink<'_>) -> Result<Vec<u8>> {
        let withheld = if item.withheld.is_some() { item.withheld } else { self.sources.withhold(&item.location)? };
        let item = &Item { withheld, ..item.clone() };
        let (mut address, mut route, mut sighting) =
            (Address::of_next(item, &self.sources, &mut None)?, Route::default(), None);
        loop {
            let (open_to, session) = self.session_for(&address).await?;
            let mut reader = Reader::new(
                Link::new(&*session, &open_to, item, &self.meter, &Unpaced, FileRules::default()),
                sighting,
            );
            reader.link.route = route;
            let result = match sink {
                Sink::Buffer(limit) => sequence::collect(&mut reader, &mut None, limit).await,
                Sink::Stream(hand_over) => sequence::stream(&mut reader, hand_over).await.map(|()| Vec::new()),
            };
            let stop = match result {
                Ok(bytes) => return Ok(bytes),
                Err(stop) => reader.excuse(stop).await,
            };
            (route, sighting) = (reader.link.route, reader.sighting);
            match stop {
                Stop::Failed(failure) => return Err(item.explain(failure)),
                Stop::Deferred(wait) => tokio::time::sleep(wait).await,
                Stop::Moved(next) => address = next,
            }
        }
    }

    async fn session_for(&mut self, address: &Arc<Address>) -> Result<(Arc<Address>, Arc<dyn Session>)> {
        if let Some((open_to, session)) = &self.open
            && open_to.endpoint == address.endpoint
            && session.is_usable()
        {
            return Ok((open_to.clone(), session.clone()));
        }
        self.close().await;
        let session = address.source.open(&address.endpoint).await?;
        Ok(self.open.insert((address.clone(), session)).clone())
    }

    pub async fn close(&mut self) {
        if let Some((_, session)) = self.open.take() {
            session.close().await;
        }
    }
}

#[derive(Clone, Copy)]
enum Sink<'a> {
    Buffer(usize),
    Stream(&'a (dyn Fn(Chunks) + Sync)),
}

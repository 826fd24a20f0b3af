//! The answer to one request.

use bytes::Bytes;
use tokio::sync::oneshot;

use super::attributes::Attributes;
use super::channel::{Answer, Channel, Handle};
use super::failures::{self, END_OF_FILE};
use super::packet::{self, Fields, Request};
use crate::model::{Failure, Result};

/// A request that is on its way, whether or not this is awaited. A status is a failure that carries its number.
pub enum Pending {
    Waiting(oneshot::Receiver<Result<Answer>>),
    Arrived(Result<Answer>),
}

impl Channel {
    pub fn send(&self, request: Request<'_>) -> Pending {
        Pending::Waiting(self.enqueue(request))
    }
}

impl Pending {
    /// Waits and keeps the answer, so this may be dropped and called again.
    pub async fn arrive(&mut self) {
        if let Self::Waiting(receiver) = self {
            *self = Self::Arrived(receiver.await.unwrap_or_else(|_| Err(failures::hung_up())));
        }
    }

    pub async fn answer(mut self) -> Self {
        self.arrive().await;
        self
    }

    /// This and those below are for an answer that has arrived.
    pub fn handle(self) -> Result<Handle> {
        match self {
            Self::Arrived(Ok(Answer::Handle(handle))) => Ok(handle),
            other => Err(other.failure()),
        }
    }

    pub fn fields(self, expected: u8) -> Result<Fields> {
        match self {
            Self::Arrived(Ok(Answer::Other(kind, fields))) if kind == expected => Ok(fields),
            other => Err(other.failure()),
        }
    }

    pub fn attributes(self) -> Result<Attributes> {
        self.fields(packet::ATTRS)?.attributes()
    }

    /// Empty at the end of the file.
    pub fn data(self) -> Result<Bytes> {
        empty_at_end(self.fields(packet::DATA).and_then(|mut fields| fields.string()))
    }

    /// Empty at the end of the folder.
    pub fn names(self) -> Result<Vec<(Vec<u8>, Attributes)>> {
        empty_at_end(self.fields(packet::NAME).and_then(|mut fields| fields.names()))
    }

    fn failure(self) -> Failure {
        match self {
            Self::Arrived(Err(failure)) => failure,
            Self::Arrived(Ok(Answer::Other(packet::STATUS, mut fields))) => match fields.u32() {
                // Some servers leave out the text.
                Ok(status) => failures::of_status(status, &fields.string().unwrap_or_default()),
                Err(failure) => failure,
            },
            _ => failures::bad_response("an answer of the wrong kind"),
        }
    }
}

fn empty_at_end<T: Default>(result: Result<T>) -> Result<T> {
    result.or_else(|failure| if failure.status == Some(END_OF_FILE) { Ok(T::default()) } else { Err(failure) })
}

/// `None` if the server answered with a status. Any other failure is the session's.
pub fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|failure| if failure.status.is_some() { Ok(None) } else { Err(failure) })
}

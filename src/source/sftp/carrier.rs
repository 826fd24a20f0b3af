//! How a socket gets to its server: directly, through a jump host, or through a command.

use std::sync::Arc;

use async_trait::async_trait;

use crate::model::{Failure, Result};
use crate::net::{Dialer, Stream};
use crate::source::compression::Compression;

#[async_trait]
pub trait Route: Send + Sync {
    /// It keeps its own time, since a jump host may have questions for the user.
    async fn open(&self) -> Result<Arc<dyn Carrier>>;

    /// Tells it from other routes, and holds no secret. `None` for the direct one.
    fn name(&self) -> Option<String> {
        None
    }
}

/// What one socket needs for as long as it is open. Dropping it lets go of that too.
#[async_trait]
pub trait Carrier: Send + Sync {
    /// `compression` is told how far away the server is.
    async fn dial(&self, dialer: &Dialer, host: &str, port: u16, compression: &Compression) -> Result<Box<dyn Stream>>;

    /// Adds what it knows about why the socket did not come about.
    fn explain(&self, failure: Failure) -> Failure {
        failure
    }

    /// Whether it can carry further sockets.
    fn is_shared(&self) -> bool {
        false
    }

    /// Whatever no other socket needs has ended when this returns.
    async fn close(self: Arc<Self>) {}
}

pub struct Direct;

#[async_trait]
impl Route for Direct {
    async fn open(&self) -> Result<Arc<dyn Carrier>> {
        Ok(Arc::new(Self))
    }
}

#[async_trait]
impl Carrier for Direct {
    async fn dial(&self, dialer: &Dialer, host: &str, port: u16, compression: &Compression) -> Result<Box<dyn Stream>> {
        compression.dial(dialer, "sftp", host, port).await
    }
}

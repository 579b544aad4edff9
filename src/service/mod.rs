//! A coordinator or a worker within a program that has other things to do.

mod coordinator;
mod worker;

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::error::RunError;
use crate::node::BackgroundWork;
pub use coordinator::Coordinator;
pub use worker::Worker;

/// A [`Coordinator`] or a [`Worker`] that has started.
///
/// It is a future for any executor, and ends when the service does. The service has threads of its
/// own, so it works whether or not this is polled. Dropping it stops the service.
#[must_use = "a service stops when it is dropped"]
pub struct Service {
    address: String,
    background: BackgroundWork<()>,
}

impl Service {
    /// Starts `work`, and waits until that has sent the address at which it listens.
    async fn start(
        work: impl AsyncFnOnce(oneshot::Sender<String>, CancellationToken) -> Result<(), RunError>
        + Send
        + 'static,
    ) -> Result<Self, RunError> {
        let (report, address) = oneshot::channel();
        let mut background = BackgroundWork::start(async move |stop| work(report, stop).await)?;
        Ok(Self {
            address: background.await_start(address).await?,
            background,
        })
    }

    /// The address at which it listens, with the port that was bound.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Stops it, and waits until its port is free and its scratch files are gone.
    pub async fn stop(self) -> Result<(), RunError> {
        self.background.stop();
        self.background.await
    }
}

impl Future for Service {
    type Output = Result<(), RunError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.background).poll(context)
    }
}

impl std::fmt::Debug for Service {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Service").field(&self.address).finish()
    }
}

//! The `mr` coordinator. It makes no decision of its own: it drives [`mr_core::Scheduler`] with a
//! clock, connections and a journal, and publishes the winners that the scheduler names.
//!
//! Workers and users alike reach it through its listeners, users by [`mr_protocol::Client`].

mod clock;
mod connection;
mod driver;
mod job;
mod relay;
mod roster;
mod state;

use std::path::PathBuf;

use mr_protocol::blocking;
use mr_transport::{Listener, Stream};
use tokio_util::sync::CancellationToken;

pub use state::State;

use driver::Driver;

/// Why a coordinator stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its journal could not be read or written.
    #[error(transparent)]
    Store(#[from] mr_store::Error),
    /// Its journal is intact, but holds what this version cannot read.
    #[error("the journal in {} was written by a newer mr; use that, or another `--state`", .0.display())]
    Newer(PathBuf),
    /// A listener was shut down.
    #[error(transparent)]
    Transport(#[from] mr_transport::Error),
}

/// A coordinator that is ready to run.
pub struct Coordinator {
    /// Where workers and users connect; at least one.
    pub listeners: Vec<Listener>,
    /// Its journal. Without one, its jobs end with it.
    pub state: Option<State>,
}

impl Coordinator {
    /// Takes one job, and tells the workers to exit when it has ended. It returns after `dismissal`
    /// has fired and they have heard.
    pub async fn run_one(mut self, dismissal: CancellationToken) -> Result<(), Error> {
        Driver::lead(&mut self.listeners, self.state, Some(dismissal)).await
    }

    /// Takes jobs without end. Of the coordinators that share a journal one leads, and the others
    /// stand by until it stops writing there.
    pub async fn stand(mut self) -> Result<(), Error> {
        let Some(mut state) = self.state else {
            return Driver::lead(&mut self.listeners, None, None).await;
        };
        loop {
            let path = state.path().to_owned();
            let turn_away = async { while accept(&mut self.listeners).await.is_ok() {} };
            let elected = tokio::select! {
                elected = state.stand_by() => elected?,
                () = turn_away => return Ok(()),
            };
            tracing::info!("leading");
            match Driver::lead(&mut self.listeners, Some(elected), None).await {
                Err(Error::Store(error @ mr_store::Error::Superseded { .. })) => {
                    tracing::warn!("{error}")
                }
                ended => return ended,
            }
            state = blocking(move || State::open(&path)).await?;
        }
    }
}

async fn accept(listeners: &mut [Listener]) -> mr_transport::Result<Stream> {
    futures_util::future::select_all(
        listeners
            .iter_mut()
            .map(|listener| Box::pin(listener.accept())),
    )
    .await
    .0
}

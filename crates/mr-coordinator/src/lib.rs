//! The `mr` coordinator. It makes no decision of its own: it drives [`mr_core::Scheduler`] with a
//! clock, connections and a journal, and publishes the winners that the scheduler names.
//!
//! Workers and users alike reach it through its listeners, users by [`mr_protocol::Client`].

mod clock;
mod command;
mod connection;
mod driver;
mod error;
mod held;
mod job;
mod journal;
mod relay;

use std::path::Path;

use futures_util::future::BoxFuture;
use mr_protocol::blocking;
use mr_transport::Listener;
use tokio_util::sync::CancellationToken;

pub use driver::explain_rejection;
pub use error::Error;
pub use journal::{EarlierJob, State};

use driver::{Driver, accept};
use held::{HeldOutputs, RemoveOnDrop};

/// A coordinator that is ready to run.
pub struct Coordinator {
    /// Where workers and users connect; at least one.
    pub listeners: Vec<Listener>,
    /// Its journal. Without one, its jobs end with it.
    pub state: Option<State>,
}

impl Coordinator {
    /// Takes one job, and tells the workers to exit when it has ended for good. It returns after
    /// `dismissal` has fired and they have left.
    pub fn run_one(
        mut self,
        dismissal: CancellationToken,
    ) -> BoxFuture<'static, Result<(), Error>> {
        Box::pin(async move {
            Driver::lead(&mut self.listeners, self.state, Some(dismissal), None).await
        })
    }

    /// Takes jobs without end. Of the coordinators that share a journal one leads, and the others
    /// stand by until it stops writing there. Outputs that users will fetch wait in `dir`.
    pub fn stand(self, dir: &Path) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(self.lead_or_stand_by(dir))
    }

    async fn lead_or_stand_by(mut self, dir: &Path) -> Result<(), Error> {
        let held = HeldOutputs::new(dir);
        let _at_exit = RemoveOnDrop(held.clone());
        held.sweep().await;
        let Some(mut state) = self.state else {
            return Driver::lead(&mut self.listeners, None, None, Some(held)).await;
        };
        loop {
            let path = state.path().to_owned();
            let turn_away = async { while accept(&mut self.listeners).await.is_ok() {} };
            let elected = tokio::select! {
                elected = state.stand_by() => elected?,
                () = turn_away => return Ok(()),
            };
            tracing::info!("leading");
            // The last leader may have died on this machine.
            held.sweep().await;
            match Driver::lead(&mut self.listeners, Some(elected), None, Some(held.clone())).await {
                Err(Error::Store(error @ mr_store::Error::Superseded { .. })) => {
                    tracing::warn!("{error}")
                }
                ended => return ended,
            }
            state = blocking(move || State::open(&path)).await?;
        }
    }
}

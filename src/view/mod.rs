//! What people see of the scheduler's snapshot. Nothing here changes a job.

mod document;
mod progress;
mod summary;
mod tables;
pub(crate) mod terminal;
pub(crate) mod text;
mod timeline;

use std::time::Duration;

use futures_util::future::select_ok;
use mr_core::Status;
use mr_protocol::Client;

pub(crate) use document::Document;
#[cfg(feature = "web")]
pub(crate) use document::{phase_name, state_name};
pub(crate) use progress::Progress;
pub(crate) use summary::summary;
pub(crate) use tables::tables;

/// A leader that takes longer than this to give its snapshot counts as absent.
const PATIENCE: Duration = Duration::from_secs(3);

/// The snapshot, if a coordinator leads just now. Unlike [`Client::status`], it waits for no election.
pub(crate) async fn snapshot(client: &Client) -> Option<Status> {
    let knocks = client.0.addresses.iter().map(|address| {
        Box::pin(async move {
            let mut stream = client.0.transport.connect(address).await?;
            mr_protocol::greet(&mut stream).await
        })
    });
    let knocked = select_ok(knocks);
    let ask = async {
        knocked.await.ok()?;
        client.status().await.ok()
    };
    tokio::time::timeout(PATIENCE, ask).await.ok()?
}

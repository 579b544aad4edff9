//! Finds the coordinator that leads. A standby answers no greeting.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use mr_transport::{Stream, Transport};
use tokio::time::{sleep, timeout};

use crate::{Error, greet};

/// Where a cluster's coordinators listen.
#[derive(Clone)]
pub struct Cluster {
    /// How to reach them, and the workers.
    pub transport: Arc<dyn Transport>,
    /// Their addresses; at least one.
    pub addresses: Vec<String>,
}

/// A greeted stream to the leader.
pub struct Leader {
    /// The stream.
    pub stream: Stream,
    /// The address at which it answered.
    pub address: String,
    /// Differs each time that a coordinator starts to lead.
    pub id: u64,
}

impl Cluster {
    /// Waits for as long as it takes until a leader other than `except` answers.
    pub async fn find_leader(&self, except: Option<u64>) -> Result<Leader, Error> {
        select_all(
            self.addresses
                .iter()
                .map(|address| Box::pin(self.knock(address, except))),
        )
        .await
        .0
    }

    /// Like [`find_leader`](Self::find_leader), but it gives up after `patience`.
    pub async fn find_leader_within(&self, patience: Duration) -> Result<Leader, Error> {
        let found = timeout(patience, self.find_leader(None)).await;
        found.unwrap_or_else(|_| {
            Err(Error::NoLeader {
                addresses: self.addresses.join(","),
            })
        })
    }

    async fn knock(&self, address: &str, except: Option<u64>) -> Result<Leader, Error> {
        for round in 1u64.. {
            // Starting afresh beats a handshake's own backoff, but a slow link needs its turn too.
            let patience = Duration::from_secs(if round % 3 == 0 { round.min(10) } else { 1 });
            let greeted = timeout(patience, async {
                let mut stream = self.transport.connect(address).await?;
                Ok::<_, Error>(Leader {
                    id: greet(&mut stream).await?,
                    stream,
                    address: address.to_owned(),
                })
            });
            match greeted.await {
                Ok(Ok(leader)) if Some(leader.id) != except => return Ok(leader),
                Ok(Err(error)) if !error.is_passing() => return Err(error),
                Ok(Err(error)) => tracing::debug!("{error}"),
                _ => {}
            }
            sleep(Duration::from_millis(20 * round.min(12))).await;
        }
        unreachable!("the rounds never run out")
    }
}

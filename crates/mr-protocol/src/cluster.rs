//! Finds the coordinator that leads. A standby answers no greeting.

use std::io::ErrorKind;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::select_all;
use mr_transport::{Stream, Transport};
use tokio::time::{sleep, timeout};

use crate::{Error, greet};

/// A handshake that takes longer than this is started afresh, which beats its own backoff.
const QUICK_HANDSHAKE: Duration = Duration::from_secs(1);
/// But a slow link or a busy machine needs its turn too, so one try in this many gets longer.
const SLOW_TRY_EVERY: u32 = 3;
const SLOW_HANDSHAKE: Duration = Duration::from_secs(10);
/// The pause after a try grows by this step, up to the longest.
const PAUSE_STEP: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(240);
/// How much longer a coordinator is waited for if it may be there, but busy or standing by.
const BUSY_TIMEOUT: Duration = Duration::from_secs(120);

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
        self.search(except, &self.nothing_tried()).await
    }

    /// Like [`find_leader`](Self::find_leader), but it gives up after `time_limit` if every address
    /// has said that nothing listens there. A coordinator that is only slow to answer, or that
    /// stands by, is given longer.
    pub async fn find_leader_within(&self, time_limit: Duration) -> Result<Leader, Error> {
        let may_be_there = self.nothing_tried();
        let mut search = pin!(self.search(None, &may_be_there));
        if let Ok(found) = timeout(time_limit, &mut search).await {
            return found;
        }
        let addresses = self.addresses.join(",");
        if may_be_there.iter().any(|it| it.load(Relaxed)) {
            tracing::warn!("no coordinator leads at {addresses} yet; waiting in case it is busy");
            if let Ok(found) = timeout(BUSY_TIMEOUT, search).await {
                return found;
            }
        }
        Err(Error::NoLeader { addresses })
    }

    /// For each address, whether something may listen there. That is so until a try shows otherwise.
    fn nothing_tried(&self) -> Vec<AtomicBool> {
        self.addresses
            .iter()
            .map(|_| AtomicBool::new(true))
            .collect()
    }

    async fn search(
        &self,
        except: Option<u64>,
        may_be_there: &[AtomicBool],
    ) -> Result<Leader, Error> {
        let addresses = self.addresses.iter().zip(may_be_there);
        let tries =
            addresses.map(|(address, seen)| Box::pin(self.keep_trying(address, except, seen)));
        select_all(tries).await.0
    }

    async fn keep_trying(
        &self,
        address: &str,
        except: Option<u64>,
        may_be_there: &AtomicBool,
    ) -> Result<Leader, Error> {
        let mut tries = 0u32;
        loop {
            tries = tries.wrapping_add(1);
            let time_limit = if tries.is_multiple_of(SLOW_TRY_EVERY) {
                SLOW_HANDSHAKE
            } else {
                QUICK_HANDSHAKE
            };
            match self.try_once(address, time_limit).await {
                Ok(leader) if Some(leader.id) != except => return Ok(leader),
                Ok(_) => {}
                Err(error) if error.is_transient() => {
                    tracing::debug!("{error}");
                    may_be_there.store(!shows_absence(&error), Relaxed);
                }
                Err(error) => return Err(error),
            }
            sleep(PAUSE_STEP.saturating_mul(tries).min(LONGEST_PAUSE)).await;
        }
    }

    /// Once there is a connection, the greeting is given its time, so a busy leader's work is not wasted.
    async fn try_once(&self, address: &str, time_limit: Duration) -> Result<Leader, Error> {
        let timed_out = |_| mr_transport::Error::connect(address, ErrorKind::TimedOut.into());
        let mut stream = timeout(time_limit, self.transport.connect(address))
            .await
            .map_err(timed_out)??;
        let id = timeout(SLOW_HANDSHAKE, greet(&mut stream))
            .await
            .map_err(timed_out)??;
        let address = address.to_owned();
        Ok(Leader {
            stream,
            address,
            id,
        })
    }
}

fn shows_absence(error: &Error) -> bool {
    let Error::Transport(mr_transport::Error::Unreachable { cause, .. }) = error else {
        return false;
    };
    // An overloaded listener drops connections, or lets them wait.
    !matches!(
        cause.kind(),
        ErrorKind::TimedOut
            | ErrorKind::ConnectionReset
            | ErrorKind::ConnectionAborted
            | ErrorKind::UnexpectedEof
    )
}

#[cfg(test)]
mod tests {
    use mr_transport::MemoryTransport;
    use tokio::time::Instant;

    use super::*;

    const FIRST_WAIT: Duration = Duration::from_secs(10);

    fn cluster() -> Cluster {
        Cluster {
            transport: Arc::new(MemoryTransport::new()),
            addresses: vec!["leader:1".into()],
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_busy_coordinator_is_waited_for() {
        let cluster = cluster();
        let mut listener = cluster.transport.listen("leader:1").await.unwrap();
        tokio::spawn(async move {
            sleep(6 * FIRST_WAIT).await;
            let mut streams = Vec::new();
            while let Ok(mut stream) = listener.accept().await {
                let _ = crate::answer(&mut stream, 7).await;
                streams.push(stream);
            }
        });
        assert_eq!(cluster.find_leader_within(FIRST_WAIT).await.unwrap().id, 7);
    }

    #[tokio::test(start_paused = true)]
    async fn an_absent_coordinator_is_not() {
        let start = Instant::now();
        let found = cluster().find_leader_within(FIRST_WAIT).await;
        assert!(matches!(found, Err(Error::NoLeader { .. })));
        assert_eq!(start.elapsed(), FIRST_WAIT);
    }
}

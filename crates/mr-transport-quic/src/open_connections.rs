//! The connections of a transport on one runtime, so that all can be closed when it leaves.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::connection::{QuicConnection, close};

/// How often, and how many times, closing looks whether its last packets have gone out.
const CLOSE_POLL_INTERVAL: Duration = Duration::from_millis(1);
const CLOSE_POLLS: usize = 20;

/// A connection that was told to close.
struct Closing {
    connection: Arc<QuicConnection>,
    datagrams_sent_before: u64,
}

impl Closing {
    fn start(connection: Arc<QuicConnection>) -> Self {
        let datagrams_sent_before = connection.quic.stats().udp_tx.datagrams;
        close(&connection.quic);
        Self {
            connection,
            datagrams_sent_before,
        }
    }

    fn has_told_peer(&self) -> bool {
        self.connection.quic.stats().udp_tx.datagrams > self.datagrams_sent_before
    }
}

#[derive(Default)]
pub(crate) struct OpenConnections {
    connections: Mutex<Vec<Weak<QuicConnection>>>,
    pub(crate) closed: CancellationToken,
}

impl OpenConnections {
    pub(crate) fn add(&self, quic: quinn::Connection) -> io::Result<Arc<QuicConnection>> {
        let mut connections = self.connections();
        if self.closed.is_cancelled() {
            return Err(io::Error::other("this process is shutting down"));
        }
        let connection = Arc::new(QuicConnection::new(quic));
        connections.retain(|connection| connection.strong_count() > 0);
        connections.push(Arc::downgrade(&connection));
        Ok(connection)
    }

    /// Closes every connection, and waits only until each has sent its last packet. quinn's
    /// `wait_idle` would go on for three probe timeouts.
    pub(crate) async fn close(&self) {
        // Once this has fired, `add` accepts nothing that the list below could miss.
        self.closed.cancel();
        let closing: Vec<Closing> = self
            .connections()
            .iter()
            .filter_map(Weak::upgrade)
            .filter(|connection| connection.is_open())
            .map(Closing::start)
            .collect();
        // quinn has no event for this. The first pause also serves connections that were just dropped.
        for _ in 0..CLOSE_POLLS {
            tokio::time::sleep(CLOSE_POLL_INTERVAL).await;
            if closing.iter().all(Closing::has_told_peer) {
                break;
            }
        }
    }

    fn connections(&self) -> MutexGuard<'_, Vec<Weak<QuicConnection>>> {
        self.connections
            .lock()
            .expect("nothing panics while it holds the lock")
    }
}

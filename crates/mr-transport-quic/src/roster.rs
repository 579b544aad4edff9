//! Every connection of a transport, so that all can be closed when the process leaves.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::connection::Connection;

/// The most milliseconds that leaving waits for its packets to go out.
const FAREWELL_MS: usize = 20;

#[derive(Default)]
pub(crate) struct Roster {
    connections: Mutex<Vec<Weak<Connection>>>,
    pub(crate) closed: CancellationToken,
}

impl Roster {
    pub(crate) fn enrol(&self, quic: quinn::Connection) -> io::Result<Arc<Connection>> {
        let mut connections = self.connections();
        if self.closed.is_cancelled() {
            return Err(io::Error::other("this process is shutting down"));
        }
        let connection = Arc::new(Connection::new(quic));
        connections.retain(|connection| connection.strong_count() > 0);
        connections.push(Arc::downgrade(&connection));
        Ok(connection)
    }

    /// Closes every connection, and waits only until each has sent its last packet. quinn's
    /// `wait_idle` would go on for three probe timeouts.
    pub(crate) async fn close(&self) {
        let sent = |connection: &Connection| connection.quic.stats().udp_tx.datagrams;
        let mut leaving = Vec::new();
        {
            let connections = self.connections();
            for connection in connections
                .iter()
                .filter_map(Weak::upgrade)
                .filter(|it| it.is_open())
            {
                let before = sent(&connection);
                connection.quic.close(0u32.into(), b"");
                leaving.push((connection, before));
            }
            self.closed.cancel();
        }
        // quinn has no event for this. One pause also serves connections that were just dropped.
        for _ in 0..FAREWELL_MS {
            tokio::time::sleep(Duration::from_millis(1)).await;
            if leaving
                .iter()
                .all(|(connection, before)| sent(connection) > *before)
            {
                break;
            }
        }
    }

    fn connections(&self) -> MutexGuard<'_, Vec<Weak<Connection>>> {
        self.connections
            .lock()
            .expect("nothing panics while it holds the lock")
    }
}

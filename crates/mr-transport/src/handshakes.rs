//! A bound on what unauthenticated peers can cost a listener.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, timeout, timeout_at};

use crate::net::DEADLINE;

const LIMIT: usize = 256;

/// How long a handshake is safe from newer ones. A burst of honest peers then queues, while silent
/// ones cannot hold every place until their deadline.
const GRACE: Duration = Duration::from_secs(1);

/// The handshakes that a listener has in progress. Dropping this ends them.
#[derive(Debug, Default)]
pub struct Handshakes {
    tasks: JoinSet<()>,
    oldest_first: VecDeque<(Instant, AbortHandle)>,
}

impl Handshakes {
    /// Runs `handshake` as a task for at most [`DEADLINE`], and logs its failure. If too many are
    /// running, this first waits up to a second for one to end, and then ends the oldest.
    pub async fn start(
        &mut self,
        peer: SocketAddr,
        handshake: impl Future<Output = io::Result<()>> + Send + 'static,
    ) {
        self.make_room().await;
        let task = self.tasks.spawn(async move {
            let outcome = timeout(DEADLINE, handshake)
                .await
                .unwrap_or_else(|late| Err(late.into()));
            if let Err(error) = outcome {
                tracing::debug!(%peer, %error, "refused a peer");
            }
        });
        self.oldest_first.push_back((Instant::now(), task));
    }

    async fn make_room(&mut self) {
        while self.tasks.try_join_next().is_some() {}
        self.oldest_first.retain(|(_, task)| !task.is_finished());
        if self.oldest_first.len() >= LIMIT
            && timeout_at(self.oldest_first[0].0 + GRACE, self.tasks.join_next())
                .await
                .is_err()
            && let Some((_, oldest)) = self.oldest_first.pop_front()
        {
            oldest.abort();
            self.tasks.join_next().await;
        }
    }
}

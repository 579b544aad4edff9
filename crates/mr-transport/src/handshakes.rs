//! A bound on what unauthenticated peers can cost a listener.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, timeout, timeout_at};

/// The longest that connecting, or a peer's handshake, may take.
pub const DEADLINE: Duration = Duration::from_secs(10);

const MAX_HANDSHAKES: usize = 256;

/// How long a handshake is safe from newer ones. A burst of honest peers then queues, while silent
/// ones cannot hold every place until their deadline.
const PROTECTED_FOR: Duration = Duration::from_secs(1);

/// The handshakes that a listener has in progress. Dropping this ends them.
#[derive(Debug, Default)]
pub struct Handshakes {
    tasks: JoinSet<()>,
    oldest_first: VecDeque<Handshake>,
}

#[derive(Debug)]
struct Handshake {
    started: Instant,
    task: AbortHandle,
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
        self.oldest_first.push_back(Handshake {
            started: Instant::now(),
            task,
        });
    }

    async fn make_room(&mut self) {
        while self.tasks.try_join_next().is_some() {}
        self.oldest_first
            .retain(|handshake| !handshake.task.is_finished());
        if self.oldest_first.len() < MAX_HANDSHAKES {
            return;
        }
        let protected_until = self.oldest_first[0].started + PROTECTED_FOR;
        let ended = timeout_at(protected_until, self.tasks.join_next()).await;
        if ended.is_err()
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            oldest.task.abort();
            self.tasks.join_next().await;
        }
    }
}

//! Streams to the coordinator and to other workers, kept open from one request to the next.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::FutureExt;
use mr_core::WorkerId;
use mr_protocol::Error;
use mr_transport::{Stream, async_trait};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

const MAX_IDLE_STREAMS: usize = 64;

/// Whom a task may ask for something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Peer {
    Coordinator,
    Worker(WorkerId),
}

/// A way to reach peers: the network for a worker, and its worker for an executor's process.
#[async_trait]
pub(crate) trait Dial: Send + Sync {
    /// Opens a stream on which the peer has been greeted.
    async fn dial(&self, peer: Peer) -> Result<Stream, Error>;
}

pub(crate) struct Peers {
    dialer: Arc<dyn Dial>,
    idle: Mutex<VecDeque<(Peer, Stream)>>,
    /// The runtime on which a task's thread waits for its streams.
    pub(crate) runtime: Handle,
}

impl Peers {
    pub(crate) fn new(dialer: Arc<dyn Dial>) -> Self {
        Self {
            dialer,
            idle: Mutex::default(),
            runtime: Handle::current(),
        }
    }

    /// Sends a request, and gives the stream on which its answer comes.
    pub(crate) async fn request(
        &self,
        peer: Peer,
        request: &impl Serialize,
    ) -> Result<Stream, Error> {
        while let Some(mut stream) = self.take_idle(peer) {
            // An idle stream has nothing to say, unless it is that it has ended.
            let is_open = stream.receiver.recv_bytes().now_or_never().is_none();
            if is_open && stream.sender.send(request).await.is_ok() {
                return Ok(stream);
            }
        }
        let mut stream = self.dialer.dial(peer).await?;
        stream.sender.send(request).await?;
        Ok(stream)
    }

    /// Takes back a stream whose answer was read to its end.
    pub(crate) fn release(&self, peer: Peer, stream: Stream) {
        let mut idle = self.idle.lock();
        idle.push_front((peer, stream));
        idle.truncate(MAX_IDLE_STREAMS);
    }

    /// Closes the idle streams, whose peers may have been replaced unnoticed.
    pub(crate) fn close_idle(&self) {
        self.idle.lock().clear();
    }

    fn take_idle(&self, wanted: Peer) -> Option<Stream> {
        let mut idle = self.idle.lock();
        let position = idle.iter().position(|(peer, _)| *peer == wanted)?;
        idle.remove(position).map(|(_, stream)| stream)
    }
}

//! The accepting end of a transport.

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Result, Stream};

/// How many authenticated streams may wait to be accepted.
const BACKLOG: usize = 1024;

/// Accepts streams at one address until it is dropped. Accepted streams outlive it.
#[derive(Debug)]
pub struct Listener {
    address: String,
    streams: mpsc::Receiver<Stream>,
    _task: AbortOnDropHandle<()>,
}

impl Listener {
    /// A listener at `address` that runs `serve` as a task for as long as it lives. That task puts
    /// each new stream, once authenticated, on the queue that it is given.
    pub fn spawn<F>(address: String, serve: impl FnOnce(mpsc::Sender<Stream>) -> F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (queue, streams) = mpsc::channel(BACKLOG);
        Self {
            address,
            streams,
            _task: AbortOnDropHandle::new(tokio::spawn(serve(queue))),
        }
    }

    /// The address that was bound, with the port that was picked in place of port 0.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Waits for the next authenticated stream. This is cancel-safe.
    ///
    /// No peer can make it fail: the only error is [`Error::Stopped`], which is final.
    pub async fn accept(&mut self) -> Result<Stream> {
        self.streams.recv().await.ok_or_else(|| Error::Stopped {
            address: self.address.clone(),
        })
    }
}

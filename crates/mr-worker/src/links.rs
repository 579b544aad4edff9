//! Streams to peers, kept open from one request to the next.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::FutureExt;
use mr_protocol::{Error, greet};
use mr_transport::{Stream, Transport};
use serde::Serialize;

const MAX_IDLE: usize = 64;

pub(crate) struct Links {
    transport: Arc<dyn Transport>,
    idle: Mutex<VecDeque<(String, Stream)>>,
}

impl Links {
    pub(crate) fn new(transport: Arc<dyn Transport>) -> Self {
        Self {
            transport,
            idle: Mutex::default(),
        }
    }

    /// Sends a request, and gives the stream on which its answer comes.
    pub(crate) async fn request(
        &self,
        address: &str,
        request: &impl Serialize,
    ) -> Result<Stream, Error> {
        while let Some(mut stream) = self.take_idle(address) {
            // An idle stream has nothing to say, unless it is that it has ended.
            if stream.receiver.recv_bytes().now_or_never().is_none()
                && stream.sender.send(request).await.is_ok()
            {
                return Ok(stream);
            }
        }
        let mut stream = self.transport.connect(address).await?;
        greet(&mut stream).await?;
        stream.sender.send(request).await?;
        Ok(stream)
    }

    /// Takes back a stream whose answer was read to its end.
    pub(crate) fn release(&self, address: &str, stream: Stream) {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        idle.push_front((address.to_owned(), stream));
        idle.truncate(MAX_IDLE);
    }

    /// Closes the idle streams, whose peers may have been replaced unnoticed.
    pub(crate) fn clear(&self) {
        self.idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clear();
    }

    fn take_idle(&self, address: &str) -> Option<Stream> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let index = idle.iter().position(|(peer, _)| peer == address)?;
        idle.remove(index).map(|(_, stream)| stream)
    }
}

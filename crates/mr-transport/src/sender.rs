//! The sending half of a stream.

use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;
use serde::Serialize;
use tokio::sync::mpsc;

use crate::frame::FrameWriter;
use crate::{Error, MAX_PAYLOAD, Result};

/// The sending half of a [`Stream`](crate::Stream). Sending waits while the peer is behind.
///
/// A send that is cancelled goes out whole, with the next one, or not at all. Dropping a sender
/// without [closing](Self::close) it gives the peer [`Error::Broken`].
pub struct Sender {
    pub(crate) outlet: Outlet,
    pub(crate) peer: Arc<str>,
}

pub(crate) enum Outlet {
    Frames(FrameWriter),
    /// Whole payloads, then `None` for a clean end.
    Channel(mpsc::Sender<Option<Bytes>>),
    Closed,
}

impl Sender {
    /// Sends `message`, encoded with postcard, as one payload.
    pub async fn send(&mut self, message: &(impl Serialize + ?Sized)) -> Result<()> {
        self.feed(message).await?;
        self.flush().await
    }

    /// Sends one payload of at most [`MAX_PAYLOAD`] bytes.
    pub async fn send_bytes(&mut self, payload: Bytes) -> Result<()> {
        self.feed_bytes(payload).await?;
        self.flush().await
    }

    /// Like [`send`](Self::send), but the message may wait for the next [`flush`](Self::flush).
    pub async fn feed(&mut self, message: &(impl Serialize + ?Sized)) -> Result<()> {
        let payload = postcard::to_stdvec(message).map_err(|error| Error::Malformed {
            peer: self.peer.to_string(),
            reason: error.to_string(),
        })?;
        self.feed_bytes(payload.into()).await
    }

    /// Like [`send_bytes`](Self::send_bytes), but the payload may wait for the next
    /// [`flush`](Self::flush). The queue is bounded: when it is full, this flushes first.
    pub async fn feed_bytes(&mut self, payload: Bytes) -> Result<()> {
        Error::check_size(&self.peer, payload.len(), MAX_PAYLOAD)?;
        let fed = match &mut self.outlet {
            Outlet::Frames(frames) => frames.feed(payload).await,
            Outlet::Channel(channel) => hand_over(channel, Some(payload)).await,
            Outlet::Closed => {
                return Err(Error::Closed {
                    peer: self.peer.to_string(),
                });
            }
        };
        fed.map_err(|cause| Error::broken(&self.peer, cause))
    }

    /// Sends all that was fed.
    pub async fn flush(&mut self) -> Result<()> {
        let Outlet::Frames(frames) = &mut self.outlet else {
            return Ok(());
        };
        frames
            .flush()
            .await
            .map_err(|cause| Error::broken(&self.peer, cause))
    }

    /// Ends this direction cleanly, and returns once all that was sent is delivered, so that the
    /// process may exit. The peer need not have read it, and can still send.
    ///
    /// A frozen peer can make this wait, so give it a timeout on the way out. A peer that has gone may
    /// not make it fail: only a reply proves that the peer acted on what was sent.
    pub async fn close(&mut self) -> Result<()> {
        let closed = match std::mem::replace(&mut self.outlet, Outlet::Closed) {
            Outlet::Frames(mut frames) => frames.close().await,
            Outlet::Channel(channel) => hand_over(&channel, None).await,
            Outlet::Closed => Ok(()),
        };
        closed.map_err(|cause| Error::broken(&self.peer, cause))
    }
}

async fn hand_over(channel: &mpsc::Sender<Option<Bytes>>, item: Option<Bytes>) -> io::Result<()> {
    channel
        .send(item)
        .await
        .map_err(|_| io::ErrorKind::BrokenPipe.into())
}

impl fmt::Debug for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender")
            .field("peer", &self.peer)
            .finish_non_exhaustive()
    }
}

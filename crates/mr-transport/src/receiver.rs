//! The receiving half of a stream.

use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;

use crate::frame::FrameReader;
use crate::{Error, Result};

/// The receiving half of a [`Stream`](crate::Stream).
///
/// Receiving is cancel-safe, so it can be a branch of `select!` or have a timeout. It ends with
/// [`Error::Closed`] if the peer closed the stream, and with [`Error::Broken`] if it did not.
pub struct Receiver {
    pub(crate) inlet: Inlet,
    pub(crate) peer: Arc<str>,
}

pub(crate) enum Inlet {
    Frames(FrameReader),
    /// Whole payloads, then `None` for a clean end.
    Channel(mpsc::Receiver<Option<Bytes>>),
    Closed,
}

impl Receiver {
    /// Receives one payload and decodes it with postcard. Bytes left over are an error.
    pub async fn recv<T: DeserializeOwned>(&mut self) -> Result<T> {
        let payload = self.recv_bytes().await?;
        let reason = match postcard::take_from_bytes(&payload) {
            Ok((message, [])) => return Ok(message),
            Ok((_, rest)) => format!("{} bytes follow its end", rest.len()),
            Err(error) => error.to_string(),
        };
        Err(Error::Malformed {
            peer: self.peer.to_string(),
            reason,
        })
    }

    /// Receives one whole payload.
    pub async fn recv_bytes(&mut self) -> Result<Bytes> {
        let payload = match &mut self.inlet {
            Inlet::Frames(frames) => frames.read(&self.peer).await?,
            Inlet::Channel(channel) => {
                let dropped = || Error::broken(&self.peer, io::ErrorKind::UnexpectedEof.into());
                channel.recv().await.ok_or_else(dropped)?
            }
            Inlet::Closed => None,
        };
        payload.ok_or_else(|| {
            self.inlet = Inlet::Closed;
            Error::Closed {
                peer: self.peer.to_string(),
            }
        })
    }

    /// How much of the next payload had arrived when the last wait for it was cancelled.
    pub fn unfinished_bytes(&self) -> usize {
        match &self.inlet {
            Inlet::Frames(frames) => frames.unfinished_bytes(),
            Inlet::Channel(_) | Inlet::Closed => 0,
        }
    }
}

impl fmt::Debug for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver")
            .field("peer", &self.peer)
            .finish_non_exhaustive()
    }
}

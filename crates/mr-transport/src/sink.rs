//! Where the bytes of frames go.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Waker};

use async_trait::async_trait;
use bytes::{Buf, Bytes};
use tokio::io::{AsyncWrite, AsyncWriteExt};

/// The writing half of a stream of bytes, for a transport that can take buffers over without
/// copying them. Any other needs only [`Stream::from_io`](crate::Stream::from_io).
///
/// Dropping a sink should end the peer's reading.
#[async_trait]
pub trait ChunkSink: Send + Sync {
    /// Writes and flushes `chunks`. It must advance each chunk past what it has taken as it goes, so
    /// that a later call can resume one that was cancelled.
    async fn write(&mut self, chunks: &mut [Bytes]) -> io::Result<()>;

    /// Ends the stream, and waits until this process could exit without loss.
    async fn close(&mut self) -> io::Result<()>;
}

pub(crate) struct IoSink<W: AsyncWrite + Unpin>(pub(crate) W);

#[async_trait]
impl<W: AsyncWrite + Send + Sync + Unpin> ChunkSink for IoSink<W> {
    async fn write(&mut self, mut chunks: &mut [Bytes]) -> io::Result<()> {
        while let Some(first) = chunks.iter().position(|chunk| !chunk.is_empty()) {
            chunks = &mut chunks[first..];
            let slices: Vec<_> = chunks.iter().map(|chunk| IoSlice::new(chunk)).collect();
            let mut written = self.0.write_vectored(&slices).await?;
            if written == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
            for chunk in chunks.iter_mut() {
                let taken = written.min(chunk.len());
                chunk.advance(taken);
                written -= taken;
            }
        }
        self.0.flush().await
    }

    async fn close(&mut self) -> io::Result<()> {
        match self.0.shutdown().await {
            // A quick peer has read the end marker and hung up already.
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotConnected | io::ErrorKind::BrokenPipe
                ) =>
            {
                Ok(())
            }
            result => result,
        }
    }
}

impl<W: AsyncWrite + Unpin> Drop for IoSink<W> {
    fn drop(&mut self) {
        // The reading half may keep the connection open, and the peer must not wait for more. If this
        // would block, the peer learns when that half goes too.
        let _ = Pin::new(&mut self.0).poll_shutdown(&mut Context::from_waker(Waker::noop()));
    }
}

//! A QUIC stream as a stream of the transport.
//!
//! A new stream starts with one byte each way. quinn opens streams without asking the peer, and
//! `connect` must not succeed on a connection whose peer has died or no longer listens.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use mr_transport::{ChunkSink, Stream, async_trait};
use quinn::{RecvStream, SendStream};
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};

use crate::connection::QuicConnection;

const GREETING: u8 = 0;

/// For each packet, quinn walks over all the chunks that are in flight. So chunks below this size
/// are cheaper to copy than to keep apart.
const SMALL_CHUNK: usize = 16 << 10;

/// Exchanges the first bytes, which is the same on both sides, and gives the stream.
pub(crate) async fn greet(
    connection: Arc<QuicConnection>,
    send: SendStream,
    recv: RecvStream,
) -> io::Result<Stream> {
    let peer = connection.peer.to_string();
    let mut sink = Half {
        stream: send,
        connection: connection.clone(),
    };
    let mut source = Half {
        stream: recv,
        connection,
    };
    sink.write(&mut [Bytes::from_static(&[GREETING])]).await?;
    source.read_u8().await?;
    Ok(Stream::from_halves(source, sink, &peer))
}

/// One direction of a stream, which keeps its connection open.
struct Half<S> {
    stream: S,
    connection: Arc<QuicConnection>,
}

impl AsyncRead for Half<RecvStream> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream
            .poll_read_buf(cx, buf)
            .map_err(|error| self.connection.explain(error))
    }
}

/// Moves each run of small chunks into the first of them, and leaves the others empty.
fn join_small_chunks(chunks: &mut [Bytes]) {
    let are_small = |one: &Bytes, next: &Bytes| one.len().max(next.len()) < SMALL_CHUNK;
    for run in chunks.chunk_by_mut(are_small).filter(|run| run.len() > 1) {
        let joined = run.concat();
        run.fill(Bytes::new());
        run[0] = joined.into();
    }
}

#[async_trait]
impl ChunkSink for Half<SendStream> {
    async fn write(&mut self, chunks: &mut [Bytes]) -> io::Result<()> {
        self.connection.fit_send_window();
        join_small_chunks(chunks);
        self.stream
            .write_all_chunks(chunks)
            .await
            .map_err(|error| self.connection.explain(error))
    }

    async fn close(&mut self) -> io::Result<()> {
        self.stream.finish()?;
        match self.stream.stopped().await {
            Ok(_) => Ok(()),
            // A quick peer has read the end marker and left before its acknowledgement was due.
            Err(quinn::StoppedError::ConnectionLost(
                quinn::ConnectionError::ApplicationClosed(_),
            )) => Ok(()),
            Err(error) => Err(self.connection.explain(error)),
        }
    }
}

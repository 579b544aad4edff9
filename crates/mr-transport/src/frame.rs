//! Payloads as frames on a stream of bytes.
//!
//! A frame is a big-endian `u32` length and that many bytes. A payload is any number of full frames
//! and then a shorter one. [`END`] in place of a length marks a clean end: a bare end of file cannot,
//! since a dropped stream and a dead process give one too.

use std::io;

use bytes::{BufMut, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::{ChunkSink, Error, Result};

/// The most bytes in one frame, and so the most that a peer can have allocated without sending it.
pub const MAX_FRAME: usize = 4 << 20;

/// The most bytes in one payload or message.
pub const MAX_PAYLOAD: usize = 1 << 30;

const END: u32 = u32::MAX;
const HEADER_LEN: usize = size_of::<u32>();

/// A queue is written out once it holds this many bytes, or this many chunks.
const BATCH_BYTES: usize = 256 << 10;
const BATCH_CHUNKS: usize = 128;

/// How many headers are cut from one allocation.
const HEADERS_PER_BUFFER: usize = 256;

/// Queues frames without copying their bodies.
pub(crate) struct FrameWriter {
    sink: Box<dyn ChunkSink>,
    chunks: Vec<Bytes>,
    queued_bytes: usize,
    /// Headers are cut from one buffer, to spare each an allocation.
    headers: BytesMut,
}

impl FrameWriter {
    pub(crate) fn new(sink: impl ChunkSink + 'static) -> Self {
        let headers = BytesMut::with_capacity(HEADERS_PER_BUFFER * HEADER_LEN);
        Self {
            sink: Box::new(sink),
            chunks: Vec::new(),
            queued_bytes: 0,
            headers,
        }
    }

    pub(crate) async fn feed(&mut self, mut payload: Bytes) -> io::Result<()> {
        if self.queued_bytes >= BATCH_BYTES || self.chunks.len() >= BATCH_CHUNKS {
            self.flush().await?;
        }
        self.queued_bytes += payload.len();
        while payload.len() >= MAX_FRAME {
            self.push_header(MAX_FRAME as u32);
            self.chunks.push(payload.split_to(MAX_FRAME));
        }
        self.push_header(payload.len() as u32);
        self.chunks.push(payload);
        Ok(())
    }

    pub(crate) async fn flush(&mut self) -> io::Result<()> {
        self.chunks.retain(|chunk| !chunk.is_empty());
        self.sink.write(&mut self.chunks).await?;
        self.chunks.clear();
        self.queued_bytes = 0;
        Ok(())
    }

    pub(crate) async fn close(&mut self) -> io::Result<()> {
        self.push_header(END);
        self.flush().await?;
        self.sink.close().await
    }

    fn push_header(&mut self, length: u32) {
        self.headers.put_u32(length);
        self.chunks.push(self.headers.split().freeze());
    }
}

/// Reads each payload straight into an allocation of its own. A codec's shared buffer would copy
/// its tail as it grows, and a small payload that is kept would pin all of it.
///
/// All progress is in the fields, which makes reading cancel-safe and a failure repeat itself.
pub(crate) struct FrameReader {
    source: Box<dyn AsyncRead + Send + Sync + Unpin>,
    header: [u8; HEADER_LEN],
    header_filled: usize,
    payload: Vec<u8>,
    /// Where in `payload` the current frame starts.
    frame_start: usize,
}

impl FrameReader {
    pub(crate) fn new(source: impl AsyncRead + Send + Sync + Unpin + 'static) -> Self {
        let source = Box::new(source);
        Self {
            source,
            header: [0; HEADER_LEN],
            header_filled: 0,
            payload: Vec::new(),
            frame_start: 0,
        }
    }

    /// The next payload, or `None` at a clean end.
    pub(crate) async fn read(&mut self, peer: &str) -> Result<Option<Bytes>> {
        let broken = |cause| Error::broken(peer, cause);
        loop {
            let length = match self.read_header().await.map_err(broken)? {
                END if self.frame_start == 0 => return Ok(None),
                END => return Err(broken(io::ErrorKind::UnexpectedEof.into())),
                length => length as usize,
            };
            Error::check_size(peer, length, MAX_FRAME)?;
            let end = self.frame_start + length;
            Error::check_size(peer, end, MAX_PAYLOAD)?;
            self.read_body(end).await.map_err(broken)?;
            self.header_filled = 0;
            if length < MAX_FRAME {
                self.frame_start = 0;
                return Ok(Some(std::mem::take(&mut self.payload).into()));
            }
            self.frame_start = end;
        }
    }

    pub(crate) fn unfinished_bytes(&self) -> usize {
        self.payload.len()
    }

    async fn read_header(&mut self) -> io::Result<u32> {
        while self.header_filled < HEADER_LEN {
            let unfilled = &mut self.header[self.header_filled..];
            self.header_filled += expect_more(self.source.read(unfilled).await?)?;
        }
        Ok(u32::from_be_bytes(self.header))
    }

    async fn read_body(&mut self, end: usize) -> io::Result<()> {
        self.payload.reserve(end - self.payload.len());
        while self.payload.len() < end {
            let missing = end - self.payload.len();
            let mut unfilled = (&mut self.payload).limit(missing);
            expect_more(self.source.read_buf(&mut unfilled).await?)?;
        }
        Ok(())
    }
}

/// Passes on the length of a read, in a place where the stream must not end.
fn expect_more(read: usize) -> io::Result<usize> {
    if read == 0 {
        Err(io::ErrorKind::UnexpectedEof.into())
    } else {
        Ok(read)
    }
}

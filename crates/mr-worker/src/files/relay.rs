//! Reading and writing a job's files through the coordinator, by id.

use std::io::{self, ErrorKind::ConnectionAborted, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use mr_core::{AttemptId, Failure, JobId};
use mr_protocol::{Remote, Request};
use mr_store::{BlobId, Part};
use mr_transport::Stream;
use tokio_util::sync::CancellationToken;

use crate::peers::{Peer, Peers};

/// How far past its expected end a read first goes, to finish the last line.
const OVERRUN: u64 = 16 << 10;

/// Each further request asks for this many times as much as the last, up to the largest.
const STEP_GROWTH: u64 = 4;
const LARGEST_STEP: u64 = 64 << 20;
/// How many bytes of output travel in one payload.
const WRITE_BYTES: usize = 1 << 20;

/// The leader, as the holder of one job's files. Every call blocks.
#[derive(Clone)]
pub(crate) struct Relay {
    pub(crate) peers: Arc<Peers>,
    pub(crate) job: JobId,
    /// Ends every wait for the leader.
    pub(crate) stop: CancellationToken,
}

impl Relay {
    /// Copies a side file into `file`.
    pub(crate) fn blob(&self, blob: BlobId, file: &mut impl io::Write) -> io::Result<()> {
        let stream = self.request(&Request::Blob(self.job, blob))?;
        // The answer has the form of a read's. With an empty range, the reader asks for nothing more.
        let mut reader = self.read(0, 0..0, 0);
        reader.stream = Some(stream);
        io::copy(&mut reader, file)?;
        Ok(())
    }

    /// Reads the range `unread` of an input file, which is likely wanted only up to `until`.
    pub(super) fn read(&self, file: usize, unread: Range<u64>, until: u64) -> RelayReader {
        let step = until.saturating_sub(unread.start).saturating_add(OVERRUN);
        RelayReader {
            relay: self.clone(),
            file,
            unread,
            step,
            stream: None,
            chunk: Bytes::new(),
        }
    }

    pub(super) fn write(&self, attempt: AttemptId, name: String) -> io::Result<RelayWriter> {
        Ok(RelayWriter {
            stream: self.request(&Request::Write {
                job: self.job,
                attempt,
                name,
            })?,
            relay: self.clone(),
        })
    }

    fn request(&self, request: &Request) -> io::Result<Stream> {
        self.wait(self.peers.request(Peer::Coordinator, request))
    }

    /// Reads the verdict that ends an answer, which leaves the stream free for another request.
    fn conclude<T: serde::de::DeserializeOwned>(&self, mut stream: Stream) -> io::Result<T> {
        let verdict: Result<T, Failure> = self.wait(stream.receiver.recv())?;
        self.peers.release(Peer::Coordinator, stream);
        verdict.map_err(|failure| io::Error::other(Remote(failure)))
    }

    fn wait<T, E: std::error::Error + Send + Sync + 'static>(
        &self,
        step: impl Future<Output = Result<T, E>>,
    ) -> io::Result<T> {
        let result = self
            .peers
            .runtime
            .block_on(self.stop.run_until_cancelled(step));
        let result = result.ok_or_else(|| {
            io::Error::new(
                ConnectionAborted,
                "the wait for the coordinator was stopped",
            )
        })?;
        result.map_err(|error| io::Error::new(ConnectionAborted, error))
    }
}

pub(super) struct RelayReader {
    relay: Relay,
    file: usize,
    /// What has not been asked for.
    unread: Range<u64>,
    step: u64,
    stream: Option<Stream>,
    chunk: Bytes,
}

impl RelayReader {
    /// Asks for the next stretch of the file.
    fn request_more(&mut self) -> io::Result<Stream> {
        let start = self.unread.start;
        let end = start.saturating_add(self.step).min(self.unread.end);
        self.unread.start = end;
        self.step = self.step.saturating_mul(STEP_GROWTH).min(LARGEST_STEP);
        self.relay.request(&Request::Read {
            job: self.relay.job,
            file: self.file,
            start,
            end,
        })
    }
}

impl Read for RelayReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let mut stream = match self.stream.take() {
                Some(stream) => stream,
                None if self.unread.is_empty() => return Ok(0),
                None => self.request_more()?,
            };
            self.chunk = self.relay.wait(stream.receiver.recv_bytes())?;
            if self.chunk.is_empty() {
                self.relay.conclude::<()>(stream)?;
            } else {
                self.stream = Some(stream);
            }
        }
        (&mut self.chunk).reader().read(buffer)
    }
}

pub(super) struct RelayWriter {
    relay: Relay,
    stream: Stream,
}

impl RelayWriter {
    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(WRITE_BYTES)];
        if !bytes.is_empty() {
            self.relay
                .wait(self.stream.sender.send_bytes(Bytes::copy_from_slice(bytes)))?;
        }
        Ok(bytes.len())
    }

    pub(super) fn finish(mut self) -> io::Result<Part> {
        self.relay
            .wait(self.stream.sender.send_bytes(Bytes::new()))?;
        self.relay.conclude(self.stream)
    }
}

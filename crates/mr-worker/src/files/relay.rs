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

use crate::Shared;

/// How far past its expected end a read first goes, to finish the last line.
const OVERRUN: u64 = 16 << 10;

/// The leader, as the holder of one job's files. Every call blocks.
#[derive(Clone)]
pub(crate) struct Relay {
    pub(crate) shared: Arc<Shared>,
    pub(crate) job: JobId,
    pub(crate) address: String,
    /// Fires when this leader is left, which ends every wait for it.
    pub(crate) left: CancellationToken,
}

impl Relay {
    /// Copies a side file into `file`.
    pub(crate) fn blob(&self, blob: BlobId, file: &mut impl io::Write) -> io::Result<()> {
        let stream = self.request(&Request::Blob(self.job, blob))?;
        io::copy(
            &mut Reader {
                stream: Some(stream),
                ..self.read(0, 0..0, 0)
            },
            file,
        )
        .map(drop)
    }

    /// Reads the range `unread` of an input file, which is likely wanted only up to `until`.
    pub(super) fn read(&self, file: usize, unread: Range<u64>, until: u64) -> Reader {
        let step = until.saturating_sub(unread.start).saturating_add(OVERRUN);
        Reader {
            relay: self.clone(),
            file,
            unread,
            step,
            stream: None,
            chunk: Bytes::new(),
        }
    }

    pub(super) fn write(&self, attempt: AttemptId, name: String) -> io::Result<Writer> {
        Ok(Writer {
            stream: self.request(&Request::Write {
                job: self.job,
                attempt,
                name,
            })?,
            relay: self.clone(),
        })
    }

    fn request(&self, request: &Request) -> io::Result<Stream> {
        self.wait(self.shared.links.request(&self.address, request))
    }

    /// Reads the verdict that ends an answer, which leaves the stream free for another request.
    fn conclude<T: serde::de::DeserializeOwned>(&self, mut stream: Stream) -> io::Result<T> {
        let verdict: Result<T, Failure> = self.wait(stream.receiver.recv())?;
        self.shared.links.release(&self.address, stream);
        verdict.map_err(|failure| io::Error::other(Remote(failure)))
    }

    fn wait<T, E: std::error::Error + Send + Sync + 'static>(
        &self,
        step: impl Future<Output = Result<T, E>>,
    ) -> io::Result<T> {
        let result = self
            .shared
            .runtime
            .block_on(self.left.run_until_cancelled(step));
        let result =
            result.ok_or_else(|| io::Error::new(ConnectionAborted, "the coordinator was lost"))?;
        result.map_err(|error| io::Error::new(ConnectionAborted, error))
    }
}

pub(super) struct Reader {
    relay: Relay,
    file: usize,
    /// What has not been asked for.
    unread: Range<u64>,
    step: u64,
    stream: Option<Stream>,
    chunk: Bytes,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let mut stream = match self.stream.take() {
                Some(stream) => stream,
                None if self.unread.is_empty() => return Ok(0),
                None => {
                    let (start, end) = (
                        self.unread.start,
                        self.unread
                            .start
                            .saturating_add(self.step)
                            .min(self.unread.end),
                    );
                    (self.unread.start, self.step) =
                        (end, self.step.saturating_mul(4).min(64 << 20));
                    self.relay.request(&Request::Read {
                        job: self.relay.job,
                        file: self.file,
                        start,
                        end,
                    })?
                }
            };
            self.chunk = self.relay.wait(stream.receiver.recv_bytes())?;
            match self.chunk.is_empty() {
                true => self.relay.conclude::<()>(stream)?,
                false => self.stream = Some(stream),
            }
        }
        (&mut self.chunk).reader().read(buffer)
    }
}

pub(super) struct Writer {
    relay: Relay,
    stream: Stream,
}

impl Writer {
    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(1 << 20)];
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

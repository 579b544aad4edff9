//! Answers fetches.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use mr_data::{Body, BodyReader, Extent};
use mr_protocol::{Error, Fetch, Unserved, blocking};
use mr_transport::{Listener, Stream};
use rustix::io::Errno;
use tokio::task::JoinSet;

use crate::outputs::HeldOutputs;

/// About this much is read from disk at a time.
const BATCH_BYTES: usize = 512 << 10;

pub(crate) async fn serve(mut listener: Listener, outputs: Arc<HeldOutputs>) {
    let mut peers = JoinSet::new();
    while let Ok(mut stream) = listener.accept().await {
        while peers.try_join_next().is_some() {}
        let outputs = outputs.clone();
        peers.spawn(async move {
            mr_protocol::answer(&mut stream, outputs.worker.0).await?;
            serve_fetches(stream, &outputs).await
        });
    }
}

/// Answers one fetch after another, until the stream ends.
pub(crate) async fn serve_fetches(mut stream: Stream, outputs: &HeldOutputs) -> Result<(), Error> {
    loop {
        let fetch: Fetch = stream.receiver.recv().await?;
        let bodies = fetch
            .attempts
            .iter()
            .map(|&attempt| outputs.get(fetch.job, attempt));
        let mut answer = Answer {
            bodies: bodies.collect(),
            partitions: fetch.partitions,
            current: None,
        };
        let is_in_memory = answer
            .bodies
            .iter()
            .flatten()
            .all(|body| body.is_in_memory());
        loop {
            let batch;
            (batch, answer) = if is_in_memory {
                (answer.next_batch(), answer)
            } else {
                blocking(move || (answer.next_batch(), answer)).await
            };
            if batch.is_empty() {
                break;
            }
            for payload in batch {
                stream.sender.feed_bytes(payload).await?;
            }
        }
        stream.sender.flush().await?;
    }
}

/// The payloads that answer one fetch.
struct Answer {
    bodies: VecDeque<Option<Arc<Body>>>,
    partitions: Range<u32>,
    current: Option<OpenOutput>,
}

impl Answer {
    /// The next payloads, and none at the end.
    fn next_batch(&mut self) -> Vec<Bytes> {
        let mut batch = Vec::new();
        let mut bytes = 0;
        while bytes < BATCH_BYTES
            && let Some(payload) = self.next_payload()
        {
            bytes += payload.len();
            batch.push(payload);
        }
        batch
    }

    fn next_payload(&mut self) -> Option<Bytes> {
        if let Some(output) = &mut self.current
            && let Some(extent) = output.extents.next()
        {
            // The reader takes an empty chunk for the damage that it is.
            return Some(output.reader.read(extent).unwrap_or_default());
        }
        let opened = OpenOutput::open(self.bodies.pop_front()?, self.partitions.clone());
        let extents = opened.as_ref().map(|output| output.extents.as_slice());
        let payload = postcard::to_stdvec(&extents).expect("extents are plain data");
        self.current = opened.ok();
        Some(payload.into())
    }
}

/// An output, with the chunks of it that are wanted.
pub(super) struct OpenOutput {
    pub(super) reader: BodyReader,
    pub(super) extents: std::vec::IntoIter<Extent>,
}

impl OpenOutput {
    pub(super) fn open(body: Option<Arc<Body>>, partitions: Range<u32>) -> Result<Self, Unserved> {
        let reader =
            BodyReader::open(body.ok_or(Unserved::Damaged)?).map_err(|error| match &error {
                mr_data::Error::Scratch { source, .. } if is_exhaustion(source) => {
                    Unserved::Failed(error.to_string())
                }
                _ => damaged(error),
            })?;
        let extents = reader.extents(partitions).map_err(damaged)?.into_iter();
        Ok(Self { reader, extents })
    }
}

/// Whether this process has run out of open files or memory. No output is the worse for that.
pub(super) fn is_exhaustion(error: &std::io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM)
    )
}

fn damaged(error: mr_data::Error) -> Unserved {
    tracing::warn!("{error}");
    Unserved::Damaged
}

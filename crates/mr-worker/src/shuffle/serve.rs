//! Answers fetches.

use std::collections::VecDeque;
use std::net::{SocketAddr, UdpSocket};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use mr_data::{Body, BodyReader, Extent};
use mr_protocol::{Credit, Distance, Error, ShuffleRequest, Unserved, blocking};
use mr_transport::{Listener, Stream};
use rustix::io::Errno;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::compression::ChunkPacker;
use crate::outputs::WorkerOutputs;

/// About this much is prepared at a time, from disk or by compressing.
const BATCH_BYTES: u64 = 256 << 10;

/// What stands for a chunk that cannot be read. It fails the reader's check, as any damage does.
const UNREADABLE: &[u8] = b"?";

/// The batches that may be compressed at once. A few fill any link that is slow enough to need it.
static COMPRESSORS: Semaphore = Semaphore::const_new(4);

pub(crate) async fn serve(mut listener: Listener, outputs: Arc<WorkerOutputs>) {
    let mut peers = JoinSet::new();
    while let Ok(mut stream) = listener.accept().await {
        while peers.try_join_next().is_some() {}
        let outputs = outputs.clone();
        peers.spawn(async move {
            mr_protocol::answer(&mut stream, outputs.worker.0).await?;
            let distance = distance_to(stream.peer());
            serve_fetches(stream, &outputs, distance).await
        });
    }
}

pub(super) fn distance_to(peer: &str) -> Distance {
    // Only an address of this machine can be bound.
    match peer.parse::<SocketAddr>() {
        Ok(peer) if UdpSocket::bind((peer.ip(), 0)).is_ok() => Distance::SameMachine,
        _ => Distance::OtherMachine,
    }
}

/// Answers one fetch after another, until the stream ends.
pub(crate) async fn serve_fetches(
    mut stream: Stream,
    outputs: &WorkerOutputs,
    distance: Distance,
) -> Result<(), Error> {
    loop {
        // Credit may still come for an answer that has ended.
        let ShuffleRequest::Fetch(fetch, credit) = stream.receiver.recv().await? else {
            continue;
        };
        let bodies = fetch
            .attempts
            .iter()
            .map(|&attempt| outputs.get(fetch.job, attempt));
        let answer = OutgoingAnswer {
            bodies: bodies.collect(),
            partitions: fetch.partitions,
            current: None,
        };
        stream.sender.feed(&distance).await?;
        send_answer(&mut stream, answer, credit, distance).await?;
    }
}

async fn send_answer(
    stream: &mut Stream,
    mut answer: OutgoingAnswer,
    mut credit: Credit,
    distance: Distance,
) -> Result<(), Error> {
    let is_in_memory = answer
        .bodies
        .iter()
        .flatten()
        .all(|body| body.is_in_memory());
    let mut sent_bytes = 0;
    while !answer.is_finished() {
        while let Some(request) = stream.receiver.recv().now_or_never() {
            credit = expect_credit(request?)?;
        }
        while sent_bytes >= credit.bytes {
            stream.sender.flush().await?;
            credit = expect_credit(stream.receiver.recv().await?)?;
        }
        let bytes = BATCH_BYTES.min(credit.bytes - sent_bytes);
        let compress = credit.compress && distance == Distance::OtherMachine;
        let batch;
        (batch, answer) = if is_in_memory && !compress {
            (answer.next_batch(bytes, compress), answer)
        } else {
            stream.sender.flush().await?;
            let _turn = if compress {
                COMPRESSORS.acquire().await.ok()
            } else {
                None
            };
            blocking(move || (answer.next_batch(bytes, compress), answer)).await
        };
        for payload in batch {
            sent_bytes += payload.len() as u64;
            stream.sender.feed_bytes(payload).await?;
        }
    }
    Ok(stream.sender.flush().await?)
}

fn expect_credit(request: ShuffleRequest) -> Result<Credit, Error> {
    match request {
        ShuffleRequest::Credit(credit) => Ok(credit),
        ShuffleRequest::Fetch(..) => Err(Error::Refused(
            "a fetch came before the last was answered".to_owned(),
        )),
    }
}

/// The payloads that answer one fetch.
struct OutgoingAnswer {
    bodies: VecDeque<Option<Arc<Body>>>,
    partitions: Range<u32>,
    current: Option<OpenOutput>,
}

impl OutgoingAnswer {
    fn is_finished(&self) -> bool {
        let is_sent = |output: &OpenOutput| output.extents.as_slice().is_empty();
        self.bodies.is_empty() && self.current.as_ref().is_none_or(is_sent)
    }

    /// The next payloads, until they have `bytes` or the answer is finished.
    fn next_batch(&mut self, bytes: u64, compress: bool) -> Vec<Bytes> {
        // An answer that waits for credit must not hold a compressor.
        let mut packer = compress.then(ChunkPacker::default);
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        while batch_bytes < bytes
            && let Some(payload) = self.next_payload(packer.as_mut())
        {
            batch_bytes += payload.len() as u64;
            batch.push(payload);
        }
        batch
    }

    fn next_payload(&mut self, packer: Option<&mut ChunkPacker>) -> Option<Bytes> {
        if let Some(output) = &mut self.current
            && let Some((_, chunk)) = output.next_chunk()
        {
            return Some(match packer {
                Some(packer) => packer.pack(chunk),
                None => chunk,
            });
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
    reader: BodyReader,
    extents: std::vec::IntoIter<Extent>,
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

    /// The next chunk that is wanted, with its extent.
    pub(super) fn next_chunk(&mut self) -> Option<(Extent, Bytes)> {
        let extent = self.extents.next()?;
        let chunk = self.reader.read(extent);
        Some((extent, chunk.unwrap_or(Bytes::from_static(UNREADABLE))))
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

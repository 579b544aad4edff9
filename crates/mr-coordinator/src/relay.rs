//! Reads and writes a job's files for a worker that cannot see them. Workers name inputs by index
//! and outputs by their name in the job's staging, so no other file is within their reach.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use mr_core::AttemptId;
use mr_protocol::{blocking, failure_of};
use mr_store::BlobId;
use mr_transport::{Result, Stream};

use crate::job::SubmittedJob;

/// How many bytes travel in one payload.
const CHUNK: u64 = 1 << 20;

fn job_has_ended() -> io::Error {
    io::Error::other("the job has ended")
}

pub(crate) async fn blob(
    stream: &mut Stream,
    job: Option<Arc<SubmittedJob>>,
    id: BlobId,
) -> Result<()> {
    let blob = job.and_then(|job| job.blobs.get(&id).cloned());
    let whole = blob.clone().unwrap_or_default();
    for chunk in whole.chunks(CHUNK as usize) {
        stream.sender.feed_bytes(whole.slice_ref(chunk)).await?;
    }
    conclude(stream, blob.map(drop).ok_or_else(job_has_ended)).await
}

pub(crate) async fn read(
    stream: &mut Stream,
    job: Option<Arc<SubmittedJob>>,
    file: usize,
    range: Range<u64>,
) -> Result<()> {
    let open = move || {
        let input = job
            .as_ref()
            .and_then(|job| job.spec.inputs.get(file))
            .ok_or_else(job_has_ended)?;
        Ok(input
            .open(range.start, range.end)?
            .take(range.end.saturating_sub(range.start)))
    };
    send(stream, blocking(open).await).await
}

/// Sends all of a reader's bytes, or why it could not be opened or read to its limit.
pub(crate) async fn send(
    stream: &mut Stream,
    mut reading: io::Result<io::Take<impl Read + Send + 'static>>,
) -> Result<()> {
    while let Ok(mut reader) = reading {
        let chunk;
        (reading, chunk) = blocking(move || {
            let mut chunk = vec![0; reader.limit().min(CHUNK) as usize];
            (reader.read_exact(&mut chunk).map(|()| reader), chunk)
        })
        .await;
        if reading.is_err() || chunk.is_empty() {
            break;
        }
        stream.sender.feed_bytes(chunk.into()).await?;
    }
    conclude(stream, reading.map(drop)).await
}

async fn conclude(stream: &mut Stream, verdict: io::Result<()>) -> Result<()> {
    stream.sender.feed_bytes(Bytes::new()).await?;
    stream
        .sender
        .send(&verdict.map_err(|error| failure_of(&error)))
        .await
}

pub(crate) async fn write(
    stream: &mut Stream,
    job: Option<Arc<SubmittedJob>>,
    attempt: AttemptId,
    name: String,
) -> Result<()> {
    let mut writing: io::Result<_> = blocking(move || {
        Ok(job
            .ok_or_else(job_has_ended)?
            .spec
            .destination
            .create(attempt.0, &name)?)
    })
    .await;
    loop {
        let chunk = stream.receiver.recv_bytes().await?;
        if chunk.is_empty() {
            let part = blocking(|| Ok(writing?.finish()?)).await;
            return stream
                .sender
                .send(&part.map_err(|error| failure_of(&error)))
                .await;
        }
        writing = blocking(move || {
            writing.and_then(|mut writer| writer.write_all(&chunk).map(|()| writer))
        })
        .await;
    }
}

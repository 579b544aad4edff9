//! Answers other workers' fetches.

use std::sync::Arc;

use bytes::Bytes;
use mr_data::{Body, Extent, Reader};
use mr_protocol::{Error, Fetch};
use mr_transport::{Listener, Sender, Stream};
use tokio::task::JoinSet;

use crate::Shared;

/// How many chunks are read from disk at a time.
const BATCH: usize = 8;

pub(crate) async fn serve(mut listener: Listener, shared: Arc<Shared>) {
    let mut peers = JoinSet::new();
    while let Ok(stream) = listener.accept().await {
        while peers.try_join_next().is_some() {}
        peers.spawn(serve_peer(stream, shared.clone()));
    }
}

async fn serve_peer(mut stream: Stream, shared: Arc<Shared>) -> Result<(), Error> {
    mr_protocol::answer(&mut stream, shared.id.0).await?;
    loop {
        let Fetch {
            job,
            partition,
            attempts,
        } = stream.receiver.recv().await?;
        for attempt in attempts {
            send_partition(
                &mut stream.sender,
                shared.shelf.get(job, attempt),
                partition,
            )
            .await?;
        }
        stream.sender.flush().await?;
    }
}

async fn send_partition(
    sender: &mut Sender,
    body: Option<Arc<Body>>,
    partition: u32,
) -> Result<(), Error> {
    let on_disk = body.as_ref().is_some_and(|body| !body.is_in_memory());
    let Some((reader, extents)) = read(on_disk, move || open(body, partition)).await else {
        return Ok(sender.feed(&None::<Vec<Extent>>).await?);
    };
    sender.feed(&Some(&extents)).await?;
    let reader = Arc::new(reader);
    for batch in extents.chunks(BATCH).map(<[Extent]>::to_vec) {
        let reader = reader.clone();
        // The reducer takes an empty chunk for the damage that it is.
        let chunks: Vec<Bytes> = read(on_disk, move || {
            batch
                .iter()
                .map(|&extent| reader.read(extent).unwrap_or_default())
                .collect()
        })
        .await;
        for chunk in chunks {
            sender.feed_bytes(chunk).await?;
        }
    }
    Ok(())
}

/// A body's reader and the chunks of one partition, unless it is missing or damaged.
pub(super) fn open(body: Option<Arc<Body>>, partition: u32) -> Option<(Reader, Vec<Extent>)> {
    let opened = Reader::open(body?).and_then(|reader| Ok((reader.extents(partition)?, reader)));
    opened
        .inspect_err(|error| tracing::warn!("{error}"))
        .ok()
        .map(|(extents, reader)| (reader, extents))
}

async fn read<T: Default + Send + 'static>(
    on_disk: bool,
    read: impl FnOnce() -> T + Send + 'static,
) -> T {
    if on_disk {
        tokio::task::spawn_blocking(read).await.unwrap_or_default()
    } else {
        read()
    }
}

//! Receives one holder's answer in the background, a bounded number of bytes ahead of the task.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use mr_core::WorkerId;
use mr_data::Extent;
use mr_protocol::{Credit, Distance, Error, Fetch, ShuffleRequest, Unserved};
use mr_transport::Stream;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

use super::link_meter::{LinkMeter, MIN_WINDOW};
use super::signs_of_life::payload_or_sign_of_life;
use crate::peers::{Peer, Peers};

/// A holder gets more credit once this part of its window is free.
const CREDIT_DIVISOR: u64 = 4;
/// The task tells how far it has read each time that it has read this much.
const REPORT_BYTES: u64 = MIN_WINDOW / CREDIT_DIVISOR;

/// The task's end of a download. Dropping it ends the download.
pub(super) struct Download {
    queue: mpsc::UnboundedReceiver<Queued>,
    read_bytes: u64,
    reported_bytes: watch::Sender<u64>,
    _receiving: AbortOnDropHandle<()>,
}

/// The next thing that a holder has sent.
pub(super) enum Arrival {
    /// A chunk of the current output, which may be compressed.
    Chunk { extent: Extent, payload: Bytes },
    /// The current output has no more chunks.
    EndOfOutput,
    /// The holder does not send the current output.
    Unserved(Unserved),
    /// Bytes have come, but they complete no chunk.
    SignOfLife,
}

enum Queued {
    /// `bytes` is how much of the holder's credit it has used.
    Arrival {
        arrival: Arrival,
        bytes: usize,
    },
    Failure(Error),
    /// The download waits until the task has come this far.
    Pause(oneshot::Sender<()>),
}

/// Whom a download asks, and what it shares with others.
pub(super) struct HolderLink {
    pub(super) holder: WorkerId,
    pub(super) peers: Arc<Peers>,
    pub(super) meter: Arc<Mutex<LinkMeter>>,
    /// What the task can spare for bytes that it has yet to read.
    pub(super) memory: u64,
}

impl Download {
    pub(super) fn start(route: HolderLink, fetch: Fetch) -> Self {
        let (to_task, queue) = mpsc::unbounded_channel();
        let (reported_bytes, read_bytes) = watch::channel(0);
        let runtime = route.peers.runtime.clone();
        let receiving = runtime.spawn(async move {
            if let Err(error) = receive(&route, fetch, read_bytes, &to_task).await {
                let _ = to_task.send(Queued::Failure(error));
            }
        });
        Self {
            queue,
            read_bytes: 0,
            reported_bytes,
            _receiving: AbortOnDropHandle::new(receiving),
        }
    }

    /// This is cancel-safe.
    pub(super) async fn next(&mut self) -> Result<Arrival, Error> {
        let ended = || Error::Refused("a holder's answer has ended early".to_owned());
        loop {
            match self.queue.recv().await.ok_or_else(ended)? {
                Queued::Arrival { arrival, bytes } => {
                    self.count_as_read(bytes);
                    return Ok(arrival);
                }
                Queued::Failure(error) => return Err(error),
                Queued::Pause(go_on) => drop(go_on),
            }
        }
    }

    fn count_as_read(&mut self, bytes: usize) {
        self.read_bytes += bytes as u64;
        if self.read_bytes >= *self.reported_bytes.borrow() + REPORT_BYTES {
            self.reported_bytes.send_replace(self.read_bytes);
        }
    }
}

/// Asks for `fetch`, which names at least one output, and queues what arrives.
async fn receive(
    route: &HolderLink,
    fetch: Fetch,
    read_bytes: watch::Receiver<u64>,
    to_task: &mpsc::UnboundedSender<Queued>,
) -> Result<(), Error> {
    let outputs = fetch.attempts.len();
    let mut answer = IncomingAnswer::request(route, fetch, read_bytes, to_task).await?;
    answer.receive_output().await?;
    for _ in 1..outputs {
        pass_on(to_task, Arrival::EndOfOutput, 0);
        answer.receive_output().await?;
    }
    // Once the task hears of the last end, it may start another download, which can use this stream.
    let holder = Peer::Worker(route.holder);
    route.peers.release(holder, answer.stream);
    pass_on(to_task, Arrival::EndOfOutput, 0);
    Ok(())
}

fn pass_on(to_task: &mpsc::UnboundedSender<Queued>, arrival: Arrival, bytes: usize) {
    // A task that has gone has also ended the download.
    let _ = to_task.send(Queued::Arrival { arrival, bytes });
}

struct IncomingAnswer<'a> {
    route: &'a HolderLink,
    to_task: &'a mpsc::UnboundedSender<Queued>,
    stream: Stream,
    distance: Distance,
    received_bytes: u64,
    /// The holder stops once it has sent this much.
    credited_bytes: u64,
    read_bytes: watch::Receiver<u64>,
}

impl<'a> IncomingAnswer<'a> {
    async fn request(
        route: &'a HolderLink,
        fetch: Fetch,
        read_bytes: watch::Receiver<u64>,
        to_task: &'a mpsc::UnboundedSender<Queued>,
    ) -> Result<Self, Error> {
        let credit = route.credit(0);
        let request = ShuffleRequest::Fetch(fetch, credit);
        let holder = Peer::Worker(route.holder);
        let mut stream = route.peers.request(holder, &request).await?;
        let asked = Instant::now();
        let distance = stream.receiver.recv().await?;
        route
            .meter
            .lock()
            .record_latency(route.holder, asked.elapsed());
        Ok(Self {
            route,
            to_task,
            stream,
            distance,
            received_bytes: 0,
            credited_bytes: credit.bytes,
            read_bytes,
        })
    }

    /// Receives the extents of one output, and then a chunk for each.
    async fn receive_output(&mut self) -> Result<(), Error> {
        let listing = self.next_payload().await?;
        let parsed = postcard::from_bytes(&listing).unwrap_or(Err(Unserved::Damaged));
        let extents: Vec<Extent> = match parsed {
            Ok(extents) => extents,
            Err(unserved) => {
                pass_on(self.to_task, Arrival::Unserved(unserved), listing.len());
                return Ok(());
            }
        };
        pass_on(self.to_task, Arrival::SignOfLife, listing.len());

        for extent in extents {
            // Credit lets one chunk overshoot, which for every holder at once must not be a huge one.
            if extent.size() as u64 > MIN_WINDOW {
                let (go_on, wanted) = oneshot::channel();
                let _ = self.to_task.send(Queued::Pause(go_on));
                let _ = wanted.await;
            }
            let payload = self.next_payload().await?;
            let bytes = payload.len();
            pass_on(self.to_task, Arrival::Chunk { extent, payload }, bytes);
        }
        Ok(())
    }

    /// Waits for the next payload, and meanwhile gives the holder credit for what the task reads.
    async fn next_payload(&mut self) -> Result<Bytes, Error> {
        loop {
            self.renew_credit().await?;
            let is_due = self.received_bytes < self.credited_bytes;
            let is_metered = is_due && self.distance == Distance::OtherMachine;
            let mut wait = is_metered.then(|| Wait::start(self.route));
            tokio::select! {
                biased;
                payload = payload_or_sign_of_life(&mut self.stream.receiver) => {
                    let payload = payload?;
                    if payload.is_empty() {
                        pass_on(self.to_task, Arrival::SignOfLife, 0);
                        continue;
                    }
                    self.received_bytes += payload.len() as u64;
                    if let Some(wait) = &mut wait {
                        wait.bytes = payload.len();
                    }
                    return Ok(payload);
                }
                Ok(()) = self.read_bytes.changed() => {}
            }
        }
    }

    async fn renew_credit(&mut self) -> Result<(), Error> {
        let read_bytes = *self.read_bytes.borrow_and_update();
        let credit = self.route.credit(read_bytes);
        let window = credit.bytes - read_bytes;
        if credit.bytes >= self.credited_bytes + window / CREDIT_DIVISOR {
            self.credited_bytes = credit.bytes;
            let request = ShuffleRequest::Credit(credit);
            self.stream.sender.send(&request).await?;
        }
        Ok(())
    }
}

impl HolderLink {
    fn credit(&self, read_bytes: u64) -> Credit {
        let meter = self.meter.lock();
        Credit {
            bytes: read_bytes + meter.window(self.holder, self.memory),
            compress: cfg!(feature = "zstd") && meter.should_compress(),
        }
    }
}

/// A wait that the meter counts, however it ends.
struct Wait<'a> {
    route: &'a HolderLink,
    bytes: usize,
}

impl<'a> Wait<'a> {
    fn start(route: &'a HolderLink) -> Self {
        route.meter.lock().start_wait(Instant::now());
        Self { route, bytes: 0 }
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let mut meter = self.route.meter.lock();
        meter.end_wait(Instant::now(), self.route.holder, self.bytes);
    }
}

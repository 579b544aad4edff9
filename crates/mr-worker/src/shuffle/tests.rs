//! Fetches from real holders, through a relay that sees the answers and can damage them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use mr_core::{
    Assignment, AttemptId, FetchFault, Input, JobId, Outcome, Source, Stretch, Task, WorkerId,
};
use mr_data::{Chunks, Runner};
use mr_protocol::{Cluster, Code, Distance, Error, blocking};
use mr_transport::{MemoryTransport, Receiver, Sender, Stream, async_trait};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use super::link_meter::MIN_WINDOW;
use super::serve::distance_to;
use super::{Fetcher, Holders, payload_or_sign_of_life, serve_fetches};
use crate::attempt::{Attempt, AttemptError};
use crate::config::{Catalog, Config};
use crate::outputs::WorkerOutputs;
use crate::peers::{Dial, Peer, Peers};

const JOB: JobId = JobId(1);
const CHUNK_BYTES: usize = 64 << 10;

struct NoJobs;

impl Catalog for NoJobs {
    fn load(&self, _: &Code) -> Result<Arc<dyn Runner>, String> {
        Err("this worker only holds outputs".to_owned())
    }
}

/// Some holders, and the way to them.
struct Network {
    holders: Vec<Arc<WorkerOutputs>>,
    distance: Distance,
    traffic: Arc<Traffic>,
    _folder: TempDir,
}

#[derive(Default)]
struct Traffic {
    answered_bytes: AtomicU64,
    damages_chunks: AtomicBool,
    /// Whether an empty payload comes before each chunk, as from a tunnel on a slow link.
    has_signs_of_life: AtomicBool,
}

fn pipe() -> (Stream, Stream) {
    let (one, other) = tokio::net::UnixStream::pair().unwrap();
    (Stream::from_io(one, "one"), Stream::from_io(other, "other"))
}

async fn relay(mut from: Receiver, mut to: Sender, traffic: Arc<Traffic>) -> Result<(), Error> {
    loop {
        let mut payload = from.recv_bytes().await?.to_vec();
        let bytes = payload.len();
        traffic.answered_bytes.fetch_add(bytes as u64, Relaxed);
        if traffic.damages_chunks.load(Relaxed) && bytes > 1000 {
            payload[bytes / 2] ^= 1;
        }
        if traffic.has_signs_of_life.load(Relaxed) && bytes > 1000 {
            to.send_bytes(Bytes::new()).await?;
        }
        to.send_bytes(payload.into()).await?;
    }
}

#[async_trait]
impl Dial for Network {
    async fn dial(&self, peer: Peer) -> Result<Stream, Error> {
        let is_it = |outputs: &&Arc<WorkerOutputs>| peer == Peer::Worker(outputs.worker);
        let outputs = self.holders.iter().find(is_it).unwrap().clone();
        let distance = self.distance;
        let (reader, near) = pipe();
        let (far, holder) = pipe();
        tokio::spawn(async move { serve_fetches(holder, &outputs, distance).await });
        tokio::spawn(relay(near.receiver, far.sender, Arc::default()));
        tokio::spawn(relay(far.receiver, near.sender, self.traffic.clone()));
        Ok(reader)
    }
}

struct Shuffle {
    holders: Holders,
    traffic: Arc<Traffic>,
    sources: Vec<Source>,
    expected: Vec<u8>,
}

impl Shuffle {
    /// Deals outputs to holders in turn. Those of every other holder are on disk.
    fn new(holder_count: u64, outputs: &[Vec<u8>], distance: Distance) -> Self {
        Self::in_chunks_of(CHUNK_BYTES, holder_count, outputs, distance)
    }

    fn in_chunks_of(
        chunk_bytes: usize,
        holder_count: u64,
        outputs: &[Vec<u8>],
        distance: Distance,
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let claim = |worker| {
            let config = Config {
                cluster: Cluster {
                    transport: Arc::new(MemoryTransport::new()),
                    addresses: Vec::new(),
                },
                catalog: Arc::new(NoJobs),
                dir: folder.path().to_owned(),
                slots: 1,
                memory: if worker % 2 == 0 { 1 << 30 } else { 0 },
                listen: None,
                advertise: None,
                write_behind: false,
                grace: Duration::ZERO,
                drain: Default::default(),
            };
            Arc::new(WorkerOutputs::claim(WorkerId(worker), &config).unwrap())
        };
        let holders: Vec<_> = (0..holder_count).map(claim).collect();
        let mut sources = Vec::new();
        for (index, output) in outputs.iter().enumerate() {
            let holder = &holders[index % holders.len()];
            let attempt = AttemptId(index as u64);
            let mut writer = holder.create(JOB, Task::new(0, index as u32), attempt);
            for chunk in output.chunks(chunk_bytes) {
                writer.append(0, chunk).unwrap();
            }
            holder.insert(JOB, attempt, writer.finish(None).unwrap());
            let worker = holder.worker;
            sources.push(Source { worker, attempt });
        }
        let traffic = Arc::<Traffic>::default();
        let network = Network {
            holders,
            distance,
            traffic: traffic.clone(),
            _folder: folder,
        };
        Self {
            holders: Holders::new(Arc::new(Peers::new(Arc::new(network))), None),
            traffic,
            sources,
            expected: outputs.concat(),
        }
    }

    /// Has the meter see a slow link, with no wait for one.
    fn on_slow_link(self) -> Self {
        let mut meter = self.holders.meter.lock();
        let now = Instant::now();
        while !meter.should_compress() {
            meter.start_wait(now);
            meter.end_wait(now + Duration::from_secs(1), WorkerId(0), 1 << 20);
        }
        drop(meter);
        self
    }

    /// Reads all outputs, checks that their bytes come in order, and gives the most bytes that were ever
    /// sent but unread.
    fn read(&self) -> Result<u64, mr_data::Error> {
        let assignment = Assignment {
            job: JOB,
            task: Task::new(1, 0),
            attempt: AttemptId(u64::MAX),
            stretch: Stretch::whole(0),
            may_stop: false,
            inputs: Vec::new(),
            partitions: 0,
        };
        let input = Input {
            stage: 0,
            tasks: 0..self.sources.len() as u32,
            partitions: 0..1,
            sources: self.sources.clone().into(),
            results: Arc::default(),
            order: Arc::default(),
        };
        let attempt = Attempt::new(assignment, 0);
        let mut fetcher = Fetcher::new(&self.holders, &attempt, input);
        let mut read = Vec::new();
        let mut most_unread = 0;
        self.traffic.answered_bytes.store(0, Relaxed);
        while let Some(chunk) = fetcher.next_chunk()? {
            read.extend_from_slice(&chunk.records);
            most_unread = most_unread.max(self.answered().saturating_sub(read.len() as u64));
        }
        assert!(read == self.expected);
        Ok(most_unread)
    }

    fn answered(&self) -> u64 {
        self.traffic.answered_bytes.load(Relaxed)
    }
}

fn text(bytes: usize) -> Vec<u8> {
    let lines = (0..).flat_map(|number| format!("this is line {number}\n").into_bytes());
    lines.take(bytes).collect()
}

fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(bytes as u64).fill(&mut noise);
    noise
}

#[tokio::test]
async fn chunks_that_are_larger_than_a_window_arrive_in_their_turn() {
    let outputs = [noise(7 << 20), noise(10), noise(4 << 20), noise(6 << 20)];
    let shuffle = Shuffle::in_chunks_of(3 << 20, 3, &outputs, Distance::OtherMachine);
    let most_unread = blocking(move || shuffle.read()).await.unwrap();
    // The relay of each holder has one chunk at most.
    assert!(most_unread < 10 << 20);
}

#[tokio::test]
async fn text_is_compressed_only_on_a_slow_link_between_machines() {
    let outputs = [
        text(300_000),
        text(200_001),
        noise(20_000),
        text(9),
        text(0),
    ];
    let between = |distance| Shuffle::new(2, &outputs, distance);
    for (shuffle, is_compressed) in [
        (between(Distance::OtherMachine).on_slow_link(), true),
        (between(Distance::OtherMachine), false),
        (between(Distance::SameMachine).on_slow_link(), false),
    ] {
        let shuffle = blocking(move || shuffle.read().map(|_| shuffle))
            .await
            .unwrap();
        let raw_bytes = shuffle.expected.len() as u64;
        if is_compressed {
            assert!(shuffle.answered() < raw_bytes / 4);
        } else {
            assert!(shuffle.answered() > raw_bytes);
        }
    }
}

#[tokio::test]
async fn a_damaged_chunk_is_noticed_whether_compressed_or_not() {
    // zstd stores the noise as it is, so only the chunk's checksum can show damage there.
    let half_noise = [noise(20_000), vec![0; 20_000]].concat();
    for output in [text(CHUNK_BYTES), half_noise, noise(20_000)] {
        let shuffle = Shuffle::new(1, &[output], Distance::OtherMachine).on_slow_link();
        shuffle.traffic.damages_chunks.store(true, Relaxed);
        let error = blocking(move || shuffle.read()).await.unwrap_err();
        let outcome = *AttemptError::from(error).0;
        assert!(
            matches!(outcome, Outcome::FetchFailed { fault, .. } if fault == FetchFault::Damaged),
            "{outcome:?}"
        );
    }
}

#[tokio::test]
async fn a_holder_stays_within_its_window_while_another_is_read() {
    let outputs = [noise(12 << 20), noise(13 << 20)];
    let shuffle = Shuffle::new(2, &outputs, Distance::OtherMachine);
    // The second time, the streams are used again, and credit from the first may still be on them.
    let read_twice = move || [shuffle.read().unwrap(), shuffle.read().unwrap()];
    for most_unread in blocking(read_twice).await {
        let most = 2 * (MIN_WINDOW + 2 * CHUNK_BYTES as u64);
        assert!(most_unread <= most, "{most_unread}");
    }
}

#[tokio::test]
async fn outputs_of_many_holders_come_in_order() {
    let outputs: Vec<_> = (0..70).map(|index| noise(index * 100)).collect();
    let shuffle = Shuffle::new(19, &outputs, Distance::OtherMachine);
    blocking(move || shuffle.read()).await.unwrap();
}

#[tokio::test]
async fn an_output_that_its_holder_lacks_is_reported_as_damaged() {
    let mut shuffle = Shuffle::new(1, &[noise(10), noise(20)], Distance::OtherMachine);
    shuffle.sources[1].attempt = AttemptId(99);
    let error = blocking(move || shuffle.read()).await.unwrap_err();
    let outcome = *AttemptError::from(error).0;
    let Outcome::FetchFailed { task, fault, .. } = outcome else {
        panic!("{outcome:?}");
    };
    assert_eq!(task, Task::new(0, 1));
    assert_eq!(fault, FetchFault::Damaged);
}

#[tokio::test(start_paused = true)]
async fn a_payload_that_grows_gives_signs_of_life_and_one_that_stalls_does_not() {
    const LONG: Duration = Duration::from_secs(60);
    let (mut holder, reader) = tokio::io::duplex(1000);
    let mut receiver = Stream::from_io(reader, "holder").receiver;
    holder.write_u32(3).await.unwrap();
    for part in [b"a", b"b"] {
        let stalled = timeout(LONG, payload_or_sign_of_life(&mut receiver)).await;
        assert!(stalled.is_err());
        holder.write_all(part).await.unwrap();
        let growing = timeout(LONG, payload_or_sign_of_life(&mut receiver)).await;
        assert_eq!(growing.unwrap().unwrap(), "");
    }
    holder.write_all(b"c").await.unwrap();
    assert_eq!(payload_or_sign_of_life(&mut receiver).await.unwrap(), "abc");
}

#[tokio::test]
async fn signs_of_life_are_not_taken_for_chunks() {
    let outputs = [noise(300_000), noise(200_000)];
    let shuffle = Shuffle::new(1, &outputs, Distance::OtherMachine);
    shuffle.traffic.has_signs_of_life.store(true, Relaxed);
    blocking(move || shuffle.read()).await.unwrap();
}

#[test]
fn a_peer_on_loopback_is_on_the_same_machine() {
    assert_eq!(distance_to("127.0.0.1:7000"), Distance::SameMachine);
    assert_eq!(distance_to("a custom name"), Distance::OtherMachine);
}

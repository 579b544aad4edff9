//! Reads some partitions of an earlier stage's outputs, in the order of their tasks, on the reading
//! task's own thread.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use mr_core::{FailureKind, FetchFault, Input, Outcome, Source, Task, WorkerId};
use mr_data::{Checker, Chunk, Chunks, Error, Extent};
use mr_protocol::{Fetch, Unserved};
use parking_lot::Mutex;

use super::compression::ChunkUnpacker;
use super::download::{Arrival, Download, HolderLink};
use super::link_meter::LinkMeter;
use super::serve::{OpenOutput, is_exhaustion};
use crate::attempt::{Attempt, AttemptError};
use crate::outputs::WorkerOutputs;
use crate::peers::Peers;

/// Outputs are asked for in groups of this many, or of as many as this many holders have.
const GROUP_OUTPUTS: usize = 1024;
const GROUP_HOLDERS: usize = 8;
/// The next group is on its way while one is read, so that no round trip comes between them.
const GROUPS_AT_ONCE: usize = 2;
/// What distant holders send ahead for one group may take this part of the attempt's memory.
const MEMORY_DIVISOR: usize = 8;
/// A wait for a holder is shown to the scheduler once it has lasted this long.
const STALL: Duration = Duration::from_millis(200);
/// A holder that sends nothing for this many of those is given up.
const MAX_STALLS: u32 = 50;
/// A fetch that fails sooner than this has a broken connection, and gets one more try.
const QUICK_FAILURE: Duration = Duration::from_secs(5);

/// Where outputs can be had.
#[derive(Clone)]
pub(crate) struct Holders {
    pub(crate) peers: Arc<Peers>,
    /// The outputs that are in this very process.
    local: Option<Arc<WorkerOutputs>>,
    pub(super) meter: Arc<Mutex<LinkMeter>>,
}

impl Holders {
    pub(crate) fn new(peers: Arc<Peers>, local: Option<Arc<WorkerOutputs>>) -> Self {
        Self {
            peers,
            local,
            meter: Arc::default(),
        }
    }
}

pub(crate) struct Fetcher<'a> {
    holders: &'a Holders,
    attempt: &'a Attempt,
    input: Input,
    /// The task whose output is to be opened next.
    next_task: u32,
    /// The holders of the outputs before this task's have been asked.
    asked_until: u32,
    /// The first is being read.
    groups: VecDeque<OutputGroup>,
    unpacker: ChunkUnpacker,
    current: Option<CurrentOutput>,
    /// How far the caller has come, which a second try returns to.
    delivered: ChunkPosition,
}

struct CurrentOutput {
    task: u32,
    /// The output itself, if it is in this process.
    local: Option<OpenOutput>,
    checker: Checker,
}

#[derive(Clone, Copy)]
struct ChunkPosition {
    task: u32,
    chunks: usize,
}

/// Some consecutive outputs, whose holders have been asked for them.
struct OutputGroup {
    /// The task after its last.
    end: u32,
    downloads: HashMap<WorkerId, Download>,
}

impl<'a> Fetcher<'a> {
    pub(crate) fn new(holders: &'a Holders, attempt: &'a Attempt, input: Input) -> Self {
        let task = input.tasks.start;
        Self {
            holders,
            attempt,
            input,
            next_task: task,
            asked_until: task,
            groups: VecDeque::new(),
            unpacker: ChunkUnpacker::default(),
            current: None,
            delivered: ChunkPosition { task, chunks: 0 },
        }
    }

    fn read_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        loop {
            if let Some(mut output) = self.current.take()
                && let Some((extent, records)) = self.next_of(&mut output)?
            {
                if output.checker.check(extent, &records).is_err() {
                    return Err(self.fail(output.task, FetchFault::Damaged));
                }
                self.current = Some(output);
                return Ok(Some(Chunk {
                    partition: extent.partition(),
                    records,
                }));
            }
            if self.next_task == self.input.tasks.end {
                return Ok(None);
            }
            self.groups
                .pop_front_if(|group| group.end == self.next_task);
            while self.groups.len() < GROUPS_AT_ONCE && self.asked_until < self.input.tasks.end {
                self.ask_for_group();
            }
            self.current = Some(self.open(self.next_task)?);
            self.next_task += 1;
        }
    }

    /// Asks the holders of the next outputs for them all at once, which hides the round trips.
    fn ask_for_group(&mut self) {
        let mut wanted: HashMap<WorkerId, Vec<_>> = HashMap::new();
        for task in (self.asked_until..self.input.tasks.end).take(GROUP_OUTPUTS) {
            let Source { worker, attempt } = self.source(task);
            if self.local_outputs(worker).is_none() {
                if wanted.len() == GROUP_HOLDERS && !wanted.contains_key(&worker) {
                    break;
                }
                wanted.entry(worker).or_default().push(attempt);
            }
            self.asked_until = task + 1;
        }

        let memory = self.attempt.memory / MEMORY_DIVISOR / wanted.len().max(1);
        let mut downloads = HashMap::new();
        for (holder, attempts) in wanted {
            let route = HolderLink {
                holder,
                peers: self.holders.peers.clone(),
                meter: self.holders.meter.clone(),
                memory: memory as u64,
            };
            let fetch = Fetch {
                job: self.attempt.assignment.job,
                partitions: self.input.partitions.clone(),
                attempts,
            };
            downloads.insert(holder, Download::start(route, fetch));
        }
        self.groups.push_back(OutputGroup {
            end: self.asked_until,
            downloads,
        });
    }

    fn open(&self, task: u32) -> Result<CurrentOutput, Error> {
        let Source { worker, attempt } = self.source(task);
        let mut local = None;
        if let Some(outputs) = self.local_outputs(worker) {
            let body = outputs.get(self.attempt.assignment.job, attempt);
            let opened = OpenOutput::open(body, self.input.partitions.clone());
            local = Some(opened.map_err(|unserved| self.fail_unserved(task, unserved))?);
        }
        Ok(CurrentOutput {
            task,
            local,
            checker: Checker::default(),
        })
    }

    /// The next chunk of an output with its extent, not yet checked.
    fn next_of(&mut self, output: &mut CurrentOutput) -> Result<Option<(Extent, Bytes)>, Error> {
        if let Some(local) = &mut output.local {
            return Ok(local.next_chunk());
        }
        loop {
            match self.receive(output.task)? {
                Arrival::Chunk { extent, payload } => {
                    let records = self.unpacker.unpack(payload, extent.size());
                    return Ok(Some((extent, records)));
                }
                Arrival::EndOfOutput => return Ok(None),
                Arrival::Unserved(unserved) => {
                    return Err(self.fail_unserved(output.task, unserved));
                }
                Arrival::SignOfLife => {}
            }
        }
    }

    /// What arrives next from the holder of a task's output. Each arrival has a deadline of its own,
    /// so a slow holder is not given up for as long as its bytes keep coming.
    fn receive(&mut self, task: u32) -> Result<Arrival, Error> {
        let holder = self.source(task).worker;
        let downloads = &mut self.groups[0].downloads;
        let download = downloads.get_mut(&holder).expect("it has been asked");
        for _ in 0..MAX_STALLS {
            let next = async { tokio::time::timeout(STALL, download.next()).await };
            let waited = self.holders.peers.runtime.block_on(next);
            self.attempt.progress.lock().waiting_on = waited.is_err().then_some(holder);
            match waited {
                Ok(Ok(arrival)) => return Ok(arrival),
                Ok(Err(mr_protocol::Error::Transport(mr_transport::Error::Unreachable {
                    cause,
                    ..
                }))) if is_exhaustion(&cause) => {
                    let message = format!("cannot connect to another worker: {cause}");
                    return Err(AttemptError::new(FailureKind::Worker, message).into());
                }
                Ok(Err(error)) => {
                    tracing::debug!("{error}");
                    break;
                }
                Err(_) if self.attempt.stop.is_cancelled() => return Err(Error::Cancelled),
                Err(_) => {}
            }
        }
        Err(self.fail(task, FetchFault::Unreachable))
    }

    /// Starts over on new connections, and passes the chunks that the caller has had.
    fn return_to_delivered(&mut self) -> Result<(), Error> {
        self.groups.clear();
        self.current = None;
        self.next_task = self.delivered.task;
        self.asked_until = self.delivered.task;
        for _ in 0..self.delivered.chunks {
            self.read_chunk()?;
        }
        Ok(())
    }

    fn source(&self, task: u32) -> Source {
        self.input.sources[task as usize]
    }

    fn local_outputs(&self, holder: WorkerId) -> Option<&'a WorkerOutputs> {
        self.holders
            .local
            .as_deref()
            .filter(|outputs| outputs.worker == holder)
    }

    fn fail_unserved(&self, task: u32, unserved: Unserved) -> Error {
        match unserved {
            Unserved::Damaged => self.fail(task, FetchFault::Damaged),
            Unserved::Failed(reason) => AttemptError::new(FailureKind::Retryable, reason).into(),
        }
    }

    fn fail(&self, task: u32, fault: FetchFault) -> Error {
        let outcome = Outcome::FetchFailed {
            task: Task::new(self.input.stage, task),
            source: self.source(task),
            fault,
        };
        AttemptError(Box::new(outcome)).into()
    }
}

impl Chunks for Fetcher<'_> {
    /// A connection that breaks gets one more try, since giving a holder up costs all of its outputs.
    fn next_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        let start = Instant::now();
        let mut chunk = self.read_chunk();
        if chunk.is_err() && start.elapsed() < QUICK_FAILURE && !self.attempt.stop.is_cancelled() {
            self.return_to_delivered()?;
            chunk = self.read_chunk();
        }
        if let (Ok(Some(_)), Some(output)) = (&chunk, &self.current) {
            if output.task != self.delivered.task {
                self.delivered = ChunkPosition {
                    task: output.task,
                    chunks: 0,
                };
            }
            self.delivered.chunks += 1;
        }
        chunk
    }
}

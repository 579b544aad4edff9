//! Reads some partitions of an earlier stage's outputs, in the order of their tasks, on the reading
//! task's own thread.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use mr_core::{FailureKind, FetchFault, Input, Outcome, Source, Task, WorkerId};
use mr_data::{BodyReader, Checker, Chunk, Chunks, Error, Extent};
use mr_protocol::{Fetch, Unserved};
use mr_transport::Stream;
use tokio_util::task::AbortOnDropHandle;

use super::serve::{OpenOutput, is_exhaustion};
use crate::attempt::{Attempt, AttemptError};
use crate::outputs::HeldOutputs;
use crate::peers::{Peer, Peers};

/// Holders are asked ahead for this many outputs, or until this many of them have been asked.
const WINDOW_OUTPUTS: usize = 1024;
const WINDOW_HOLDERS: usize = 8;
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
    pub(crate) local: Option<Arc<HeldOutputs>>,
}

pub(crate) struct Fetcher<'a> {
    holders: &'a Holders,
    attempt: &'a Attempt,
    input: Input,
    /// The task whose output is to be opened next.
    next_task: u32,
    /// The holders of the outputs before this task's have been asked.
    asked_until: u32,
    streams: HashMap<WorkerId, Stream>,
    current: Option<CurrentOutput>,
    /// How far the caller has come, which a second try returns to.
    delivered: Position,
}

struct CurrentOutput {
    task: u32,
    /// Its reader, if it is in this process.
    local: Option<BodyReader>,
    extents: std::vec::IntoIter<Extent>,
    checker: Checker,
}

#[derive(Clone, Copy)]
struct Position {
    task: u32,
    chunks: usize,
}

/// A fetch for one holder.
struct HolderFetch {
    /// The first task that it names, which is blamed if it cannot be sent.
    first_task: u32,
    holder: WorkerId,
    fetch: Fetch,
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
            streams: HashMap::new(),
            current: None,
            delivered: Position { task, chunks: 0 },
        }
    }

    fn read_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        loop {
            if let Some(mut output) = self.current.take()
                && let Some(extent) = output.extents.next()
            {
                let records = match &output.local {
                    Some(reader) => reader.read(extent).unwrap_or_default(),
                    None => self.receive(output.task)?,
                };
                if output.checker.check(extent, &records).is_err() {
                    return Err(self.fail(output.task, FetchFault::Damaged));
                }
                self.current = Some(output);
                return Ok(Some(Chunk {
                    partition: extent.partition(),
                    records,
                }));
            }
            if self.next_task == self.asked_until {
                for (holder, stream) in self.streams.drain() {
                    self.holders.peers.release(Peer::Worker(holder), stream);
                }
                if self.next_task == self.input.tasks.end {
                    return Ok(None);
                }
                self.ask_ahead()?;
            }
            self.current = Some(self.open(self.next_task)?);
            self.next_task += 1;
        }
    }

    /// Asks the holders of the next outputs for them all at once, which hides the round trips.
    fn ask_ahead(&mut self) -> Result<(), Error> {
        let mut requests: Vec<HolderFetch> = Vec::new();
        for task in (self.asked_until..self.input.tasks.end).take(WINDOW_OUTPUTS) {
            let Source { worker, attempt } = self.source(task);
            if let Some(request) = requests.iter_mut().find(|request| request.holder == worker) {
                request.fetch.attempts.push(attempt);
            } else if self.local_outputs(worker).is_none() {
                if requests.len() == WINDOW_HOLDERS {
                    break;
                }
                let fetch = Fetch {
                    job: self.attempt.assignment.job,
                    partitions: self.input.partitions.clone(),
                    attempts: vec![attempt],
                };
                requests.push(HolderFetch {
                    first_task: task,
                    holder: worker,
                    fetch,
                });
            }
            self.asked_until = task + 1;
        }

        // New connections are made side by side, and then waited for in turn.
        let mut sending = Vec::new();
        for request in requests {
            let peers = self.holders.peers.clone();
            let send = async move {
                peers
                    .request(Peer::Worker(request.holder), &request.fetch)
                    .await
            };
            let sent = AbortOnDropHandle::new(self.holders.peers.runtime.spawn(send));
            sending.push((request.first_task, sent));
        }
        for (first_task, sent) in sending {
            let stream = self.wait(first_task, async {
                sent.await.expect("sending does not panic")
            })?;
            self.streams.insert(self.source(first_task).worker, stream);
        }
        Ok(())
    }

    fn open(&mut self, task: u32) -> Result<CurrentOutput, Error> {
        let Source { worker, attempt } = self.source(task);
        let mut local = None;
        let extents = match self.local_outputs(worker) {
            Some(outputs) => {
                let body = outputs.get(self.attempt.assignment.job, attempt);
                OpenOutput::open(body, self.input.partitions.clone()).map(|output| {
                    local = Some(output.reader);
                    output.extents
                })
            }
            None => postcard::from_bytes::<Result<Vec<Extent>, Unserved>>(&self.receive(task)?)
                .unwrap_or(Err(Unserved::Damaged))
                .map(Vec::into_iter),
        };
        match extents {
            Ok(extents) => Ok(CurrentOutput {
                task,
                local,
                extents,
                checker: Checker::default(),
            }),
            Err(Unserved::Damaged) => Err(self.fail(task, FetchFault::Damaged)),
            Err(Unserved::Failed(reason)) => {
                Err(AttemptError::new(FailureKind::Retryable, reason).into())
            }
        }
    }

    /// The next payload from the holder of a task's output.
    fn receive(&mut self, task: u32) -> Result<Bytes, Error> {
        let holder = self.source(task).worker;
        let mut stream = self
            .streams
            .remove(&holder)
            .expect("its holder has been asked");
        let payload = self.wait(task, async { Ok(stream.receiver.recv_bytes().await?) })?;
        self.streams.insert(holder, stream);
        Ok(payload)
    }

    /// Waits for one step of the fetch of a task's output. Each step has a deadline of its own, so
    /// the deadline is on progress.
    fn wait<T>(
        &self,
        task: u32,
        step: impl Future<Output = Result<T, mr_protocol::Error>>,
    ) -> Result<T, Error> {
        let mut step = pin!(step);
        let show_stall = |holder| self.attempt.progress.lock().waiting_on = holder;
        for _ in 0..MAX_STALLS {
            let waited = self
                .holders
                .peers
                .runtime
                .block_on(async { tokio::time::timeout(STALL, &mut step).await });
            show_stall(waited.is_err().then(|| self.source(task).worker));
            match waited {
                Ok(Ok(value)) => return Ok(value),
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
        self.streams.clear();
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

    fn local_outputs(&self, holder: WorkerId) -> Option<&'a HeldOutputs> {
        self.holders
            .local
            .as_deref()
            .filter(|outputs| outputs.worker == holder)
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
                self.delivered = Position {
                    task: output.task,
                    chunks: 0,
                };
            }
            self.delivered.chunks += 1;
        }
        chunk
    }
}

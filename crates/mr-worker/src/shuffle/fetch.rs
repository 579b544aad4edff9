//! Reads one partition of every map's output, in map order, on the reducer's own thread.

use std::collections::HashMap;
use std::pin::pin;
use std::time::{Duration, Instant};

use bytes::Bytes;
use mr_core::{FetchFault, Outcome, Source, WorkerId};
use mr_data::{Checker, Error, Extent, Reader, Shuffle};
use mr_protocol::Fetch;
use mr_transport::Stream;

use crate::attempt::Attempt;

/// Holders are asked ahead for this many maps, or until this many of them have been asked.
const WINDOW_MAPS: usize = 1024;
const WINDOW_PEERS: usize = 8;
/// A holder that sends nothing for this many ticks is given up.
const PATIENCE: u32 = 50;
const TICK: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
#[error("a map's output could not be fetched")]
pub(crate) struct FetchFailed(pub(crate) Outcome);

pub(crate) struct Fetcher<'a> {
    at: Cursor<'a>,
    /// The maps before this one have been asked for.
    asked: usize,
    streams: HashMap<WorkerId, Stream>,
    /// The current map's reader, if this worker holds its output.
    local: Option<Reader>,
    extents: std::vec::IntoIter<Extent>,
    checker: Checker,
    next_map: usize,
    /// The map of the last chunk that was handed over, and how many of its chunks were.
    delivered: (usize, usize),
    pub(crate) bytes: u64,
}

/// The map that a failure is blamed on.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    attempt: &'a Attempt,
    map: usize,
}

impl<'a> Fetcher<'a> {
    pub(crate) fn new(attempt: &'a Attempt) -> Self {
        let (at, checker) = (Cursor { attempt, map: 0 }, Checker::new(0));
        let (streams, extents) = Default::default();
        Self {
            at,
            asked: 0,
            streams,
            local: None,
            extents,
            checker,
            next_map: 0,
            delivered: (0, 0),
            bytes: 0,
        }
    }

    /// Asks the holders of the next maps for them all at once, which hides the round trips.
    fn ask(&mut self) -> Result<(), Error> {
        let attempt = self.at.attempt;
        let mut requests: Vec<(Cursor<'_>, Fetch)> = Vec::new();
        for (map, source) in attempt
            .assignment
            .sources
            .iter()
            .enumerate()
            .skip(self.asked)
            .take(WINDOW_MAPS)
        {
            match requests
                .iter()
                .position(|(first, _)| first.source().worker == source.worker)
            {
                _ if source.worker == attempt.shared.id => {}
                Some(index) => requests[index].1.attempts.push(source.attempt),
                None if requests.len() == WINDOW_PEERS => break,
                None => {
                    let (job, partition) = (attempt.assignment.job, attempt.context.task().index);
                    requests.push((
                        Cursor { attempt, map },
                        Fetch {
                            job,
                            partition,
                            attempts: vec![source.attempt],
                        },
                    ));
                }
            }
            self.asked = map + 1;
        }
        for (first, fetch) in requests {
            let holder = first.source().worker;
            let address = attempt
                .peers
                .get(&holder)
                .ok_or_else(|| first.fail(FetchFault::Unreachable))?;
            self.streams.insert(
                holder,
                first.wait(attempt.shared.links.request(address, &fetch))?,
            );
        }
        Ok(())
    }

    /// Moves to the next map's chunks, and tells whether there is one.
    fn open_next(&mut self) -> Result<bool, Error> {
        let attempt = self.at.attempt;
        if self.next_map == self.asked {
            for (holder, stream) in self.streams.drain() {
                attempt
                    .shared
                    .links
                    .release(&attempt.peers[&holder], stream);
            }
            if self.next_map == attempt.assignment.sources.len() {
                return Ok(false);
            }
            self.ask()?;
        }
        (self.at.map, self.next_map) = (self.next_map, self.next_map + 1);
        let (source, partition) = (self.at.source(), attempt.context.task().index);
        let extents: Option<Vec<Extent>>;
        (self.local, extents) = match self.streams.get_mut(&source.worker) {
            Some(stream) => (None, self.at.wait(stream.receiver.recv())?),
            None => super::serve::open(
                attempt
                    .shared
                    .shelf
                    .get(attempt.assignment.job, source.attempt),
                partition,
            )
            .unzip(),
        };
        self.extents = extents
            .ok_or_else(|| self.at.fail(FetchFault::Damaged))?
            .into_iter();
        self.checker = Checker::new(partition);
        Ok(true)
    }
}

impl Shuffle for Fetcher<'_> {
    /// A connection that breaks gets one more try, since giving a holder up costs all of its outputs.
    fn next_chunk(&mut self) -> Result<Option<Bytes>, Error> {
        let start = Instant::now();
        let chunk = self.read_chunk().or_else(|error| {
            if start.elapsed() > PATIENCE * TICK / 2 || self.at.attempt.context.check().is_err() {
                return Err(error);
            }
            let (map, chunks) = self.delivered;
            (self.asked, self.next_map, self.extents) = (map, map, Default::default());
            self.streams.clear();
            (0..chunks).try_for_each(|_| self.read_chunk().map(drop))?;
            self.read_chunk()
        })?;
        self.delivered = (
            self.at.map,
            if self.at.map == self.delivered.0 {
                self.delivered.1 + 1
            } else {
                1
            },
        );
        self.bytes += chunk.as_ref().map_or(0, Bytes::len) as u64;
        Ok(chunk)
    }
}

impl Fetcher<'_> {
    fn read_chunk(&mut self) -> Result<Option<Bytes>, Error> {
        let extent = loop {
            match self.extents.next() {
                Some(extent) => break extent,
                None if self.open_next()? => {}
                None => return Ok(None),
            }
        };
        let chunk = match (&self.local, self.streams.get_mut(&self.at.source().worker)) {
            (None, Some(stream)) => self.at.wait(stream.receiver.recv_bytes())?,
            (reader, _) => reader
                .as_ref()
                .and_then(|reader| reader.read(extent).ok())
                .unwrap_or_default(),
        };
        self.checker
            .check(extent, &chunk)
            .map_err(|_| self.at.fail(FetchFault::Damaged))?;
        Ok(Some(chunk))
    }
}

impl Cursor<'_> {
    fn source(self) -> Source {
        self.attempt.assignment.sources[self.map]
    }

    fn fail(self, fault: FetchFault) -> Error {
        let outcome = Outcome::FetchFailed {
            map: self.map as u32,
            source: self.source(),
            fault,
        };
        Error::Shuffle(Box::new(FetchFailed(outcome)))
    }

    /// Waits for one step of a fetch. Its deadline is on progress, since each step has its own.
    fn wait<T, E: std::fmt::Display>(
        self,
        step: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Error> {
        let (attempt, mut step) = (self.attempt, pin!(step));
        for _ in 0..PATIENCE {
            let waited = attempt
                .shared
                .runtime
                .block_on(async { tokio::time::timeout(TICK, &mut step).await });
            attempt.set_waiting_on(waited.is_err().then(|| self.source().worker));
            match waited {
                Ok(Ok(value)) => return Ok(value),
                Ok(Err(error)) => {
                    tracing::debug!("{error}");
                    break;
                }
                Err(_) => attempt.context.check()?,
            }
        }
        Err(self.fail(FetchFault::Unreachable))
    }
}

//! One attempt, from its assignment to its outcome.

use std::collections::HashMap;
use std::io::ErrorKind::InvalidData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use mr_core::{
    Assignment, Failure, FailureKind, Outcome, Output, Partition, Progress, Task, WorkerId,
};
use mr_data::{Body, Error, Scratch};
use mr_job::{Context, TaskInfo};
use mr_protocol::failure_of;

use crate::Shared;
use crate::files::{Inputs, Outputs, Relay};
use crate::job::Job;
use crate::shuffle::{FetchFailed, Fetcher};

/// An error's text is cut to this, since the scheduler keeps many.
const MAX_MESSAGE: usize = 16 << 10;

pub(crate) struct Attempt {
    pub(crate) shared: Arc<Shared>,
    pub(crate) assignment: Assignment,
    pub(crate) peers: HashMap<WorkerId, String>,
    pub(crate) context: Arc<Context>,
    job: Arc<Job>,
    relay: Relay,
    waiting_on: Mutex<Option<WorkerId>>,
}

impl Attempt {
    pub(crate) fn new(
        job: Arc<Job>,
        relay: Relay,
        assignment: Assignment,
        peers: HashMap<WorkerId, String>,
    ) -> Self {
        let (shared, spec) = (relay.shared.clone(), &job.spec);
        let context = Context::new(TaskInfo {
            job: spec.id.0,
            index: if let Task::Map(index) | Task::Reduce(index) = assignment.task {
                index
            } else {
                0
            },
            attempt: assignment.attempt.0,
            reducers: spec.reducers,
            files: job.files.clone(),
            folder: job.folder.path().to_owned(),
            origin: spec.origin.clone().map(Into::into),
            memory: shared.config.memory / 2 / shared.config.slots,
            skip_bad: spec.skip_bad,
        });
        Self {
            shared,
            assignment,
            peers,
            context: context.into(),
            job,
            relay,
            waiting_on: Mutex::default(),
        }
    }

    pub(crate) fn progress(&self) -> Progress {
        let waiting_on = *self
            .waiting_on
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        Progress {
            attempt: self.assignment.attempt,
            done: self.context.progress() + self.context.ticks(),
            status: self.context.status(),
            waiting_on,
        }
    }

    pub(crate) fn set_waiting_on(&self, holder: Option<WorkerId>) {
        *self
            .waiting_on
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = holder;
    }

    /// Runs the task on this thread. A map that succeeds gives the body to keep.
    pub(crate) fn run(&self) -> (Outcome, Option<Arc<Body>>) {
        let panicked = |_| {
            Err(Error::Job {
                message: "the worker panicked; its log says where".into(),
                fatal: false,
            })
        };
        match catch_unwind(AssertUnwindSafe(|| self.run_task())).unwrap_or_else(panicked) {
            Ok((output, body)) => (Outcome::Succeeded(output), body),
            Err(error) => (outcome_of(error), None),
        }
    }

    fn run_task(&self) -> Result<(Output, Option<Arc<Body>>), Error> {
        let Self {
            shared,
            job,
            relay,
            assignment,
            context,
            ..
        } = self;
        let (attempt, index, parts) = (assignment.attempt, context.task().index, Arc::default());
        let task = mr_data::Task {
            context: context.clone(),
            reading: job.spec.reading.clone(),
            inputs: Arc::new(Inputs {
                job: job.clone(),
                relay: relay.clone(),
            }),
            outputs: Arc::new(Outputs {
                job: job.clone(),
                relay: relay.clone(),
                attempt,
                index,
                parts: Arc::clone(&parts),
            }),
            scratch: Scratch {
                path: shared.scratch.body(job.spec.id, index, attempt),
                pool: shared.pool.clone(),
            },
        };
        let (runner, mut output, mut body) = (job.runner()?, Output::default(), None);
        match assignment.task {
            Task::Sample => {
                return Ok((
                    Output {
                        result: runner.run_sample(&task, &job.spec.splits)?,
                        ..output
                    },
                    None,
                ));
            }
            Task::Map(_) => {
                body = runner
                    .run_map(&task, &job.spec.splits[index as usize], &assignment.sample)?
                    .map(Arc::new);
                output.digest = body
                    .as_ref()
                    .inspect(|body| shared.shelf.write_behind(body))
                    .map_or(0, |body| body.digest());
            }
            Task::Reduce(_) => {
                let mut fetcher = Fetcher::new(self);
                let heaviest = runner.run_reduce(&task, &mut fetcher)?;
                let heaviest_key =
                    heaviest.map(|(key, values)| format!("{key} with {values} values"));
                output.partition = Some(Partition {
                    bytes: fetcher.bytes,
                    heaviest_key,
                });
            }
        }
        let parts = parts.lock().unwrap_or_else(PoisonError::into_inner);
        let result = if parts.is_empty() {
            Vec::new()
        } else {
            postcard::to_stdvec(&*parts)?
        };
        Ok((
            Output {
                result,
                counters: context.counters(),
                ..output
            },
            body,
        ))
    }
}

fn outcome_of(error: Error) -> Outcome {
    let (kind, mut message) = match &error {
        Error::Shuffle(cause) if let Some(FetchFailed(outcome)) = cause.downcast_ref() => {
            return outcome.clone();
        }
        Error::Job { fatal: true, .. } => (FailureKind::Fatal, error.to_string()),
        Error::Job { .. } | Error::Cancelled | Error::Shuffle(_) => {
            (FailureKind::Retryable, error.to_string())
        }
        // The store's own errors name their files.
        Error::Input { source, .. } if source.kind() == InvalidData => {
            (FailureKind::Fatal, error.to_string())
        }
        Error::Input { source, .. } | Error::Output(source) => {
            (failure_of(source).kind, source.to_string())
        }
        Error::Scratch { .. } | Error::Damaged => (FailureKind::Worker, error.to_string()),
    };
    message.truncate(message.floor_char_boundary(MAX_MESSAGE));
    Outcome::Failed(Failure::new(kind, message))
}

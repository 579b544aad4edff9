//! The work that a worker does beside its driver: attempts, and copies of other workers' outputs.

use std::pin::pin;
use std::sync::Arc;

use mr_core::{Assignment, Input, Offer, Outcome, Output, Source, WorkerId};
use mr_data::{BodyWriter, Chunks, Downstream, Error};
use parking_lot::Mutex;

use crate::attempt::{Attempt, AttemptError, PROGRESS_INTERVAL, on_own_thread};
use crate::prepare::{PreparedJob, WorkerServices};
use crate::shuffle::Fetcher;

/// Runs an attempt once there is memory for it. If it makes partitions, the worker holds them after.
pub(super) async fn run(
    services: Arc<WorkerServices>,
    job: Arc<PreparedJob>,
    attempt: Arc<Attempt>,
) -> Outcome {
    let stop = attempt.stop.clone();
    let mut reserving = pin!(services.memory.reserve(job.budget));
    let memory = loop {
        tokio::select! {
            biased;
            () = stop.cancelled() => return *AttemptError::from(Error::Cancelled).0,
            memory = &mut reserving => break memory,
            // Waiting for its turn is not hanging.
            () = tokio::time::sleep(PROGRESS_INTERVAL) => attempt.progress.lock().ticks += 1,
        }
    };

    let task = attempt.assignment.task;
    let name = format!("{} {}", job.spec.stages[task.stage as usize], task.index);
    tracing::debug!(job = %job.spec.id, attempt = %attempt.assignment.attempt, "starting {name}");
    let shared = services.clone();
    let mut running = pin!(on_own_thread(name, move || execute(
        &shared, &job, &attempt
    )));
    let ended = stop.run_until_cancelled(&mut running).await;
    // The slot of a stopped attempt is free at once, though its thread may never return.
    drop(memory);
    let ended = match ended {
        Some(ended) => ended,
        None => running.await,
    };
    match ended {
        Ok(output) => Outcome::Succeeded(output),
        Err(AttemptError(outcome)) => *outcome,
    }
}

fn execute(
    services: &WorkerServices,
    job: &PreparedJob,
    attempt: &Arc<Attempt>,
) -> Result<Output, AttemptError> {
    let assignment = &attempt.assignment;
    let writer = services
        .outputs
        .create(assignment.job, assignment.task, assignment.attempt);
    let partitions = Arc::new(OpenBody(Mutex::new(Some(writer))));
    let made = job.executor.run(attempt, partitions.clone())?;
    if assignment.partitions == 0 {
        return Ok(made.output);
    }
    let writer = partitions.0.lock().take().expect("only this seals it");
    let sizes = writer.sizes();
    let body = writer.finish(made.digest)?;
    let digest = body.digest();
    services
        .outputs
        .insert(assignment.job, assignment.attempt, body);
    Ok(Output {
        digest,
        sizes,
        ..made.output
    })
}

/// An attempt's body, until it is sealed.
struct OpenBody(Mutex<Option<BodyWriter>>);

impl Downstream for OpenBody {
    fn append(&self, partition: u32, records: &[u8]) -> Result<(), Error> {
        self.0
            .lock()
            .as_mut()
            .ok_or(Error::Cancelled)?
            .append(partition, records)
    }
}

/// Fetches all of an output from the worker that holds it, and keeps it. It blocks.
pub(super) fn copy(services: &WorkerServices, offer: Offer, from: WorkerId) -> Result<(), Error> {
    let Offer {
        job,
        task,
        attempt,
        digest,
    } = offer;
    let whole_output = Input {
        stage: task.stage,
        tasks: 0..1,
        partitions: 0..u32::MAX,
        sources: Arc::new([Source {
            worker: from,
            attempt,
        }]),
        results: Arc::default(),
        order: Arc::default(),
    };
    // To the fetcher, a copy is an attempt that nobody watches.
    let assignment = Assignment {
        job,
        task,
        attempt,
        stretch: mr_core::Stretch::whole(task.index),
        may_stop: false,
        inputs: Vec::new(),
        partitions: 0,
    };
    let unwatched = Attempt::new(assignment, 0);
    let holders = services.holders();
    let mut chunks = Fetcher::new(&holders, &unwatched, whole_output);

    let mut writer = services.outputs.create(job, task, attempt);
    while let Some(chunk) = chunks.next_chunk()? {
        writer.append(chunk.partition, &chunk.records)?;
    }
    services
        .outputs
        .insert(job, attempt, writer.finish(Some(digest))?);
    Ok(())
}

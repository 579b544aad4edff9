//! What the scheduler cannot tell a user: the input that a task stands for, and the options to try.

use std::time::Duration;

use mr_core::{AttemptState, Cause, JobError, JobId, Millis, Status, Task};
use mr_job::engine::counter::BYTES_OUT;
use mr_protocol::{Client, JobSpec};

use crate::error::advice_on_open_files;

/// A task that has run this long beside idle slots is worth cutting up.
const SLOW_TASK: Millis = 5_000;
/// If it reads fewer bytes a second than this, its time goes into its records and not into its size.
const SLOW_BYTES_PER_SECOND: u64 = 1 << 20;

/// Why a job failed, for a person.
pub(super) fn explain(error: &JobError, spec: &JobSpec) -> String {
    let message = describe(error, spec);
    let advice = advice_on_open_files(&message);
    message + advice
}

fn describe(error: &JobError, spec: &JobSpec) -> String {
    match error {
        JobError::Task {
            cause: Cause::Reported(failure),
            attempts: 1,
            ..
        } => failure.message.clone(),
        JobError::Task {
            task,
            stage,
            attempts,
            cause,
        } => match spec.describe_input(*task) {
            Some(input) if !names_its_input(cause) => {
                format!(
                    "{stage} {} ({input}) failed on attempt {attempts}: {cause}",
                    task.index
                )
            }
            _ => error.to_string(),
        },
        JobError::CounterLimit { counter, limit, .. } if counter == BYTES_OUT => {
            format!(
                "the job's records take more than {} MiB, which is too much for `collect`; write \
                 them to a folder, or keep fewer with `top` or `take`",
                limit >> 20
            )
        }
        JobError::CounterLimit { limit, .. } => {
            format!(
                "more than {limit} rows are bad; raise `--skip-bad`, or leave it out to see the first"
            )
        }
        _ => error.to_string(),
    }
}

fn names_its_input(cause: &Cause) -> bool {
    matches!(cause, Cause::Reported(failure) if failure.kind != mr_core::FailureKind::Crash)
}

/// Says once, if it comes to that, that slots are idle beside a map of few but slow records.
pub(super) async fn watch_for_slow_map(client: &Client, spec: &JobSpec) {
    loop {
        tokio::time::sleep(Duration::from_millis(SLOW_TASK)).await;
        let Some(status) = client.current_status().await else {
            continue;
        };
        let slow_maps = lone_slow_tasks(&status, spec.id);
        if let Some(input) = slow_maps
            .into_iter()
            .find_map(|task| spec.describe_input(task))
        {
            tracing::warn!(
                "slots are idle while one task works slowly through {input}; \
                 `--split-lines N` gives each task N lines"
            );
            return;
        }
    }
}

fn lone_slow_tasks(status: &Status, job: JobId) -> Vec<Task> {
    if status.workers.iter().all(|worker| worker.free_slots == 0) {
        return Vec::new();
    }
    let attempts = status.timeline.iter().filter(|attempt| {
        let elapsed = status.now.saturating_sub(attempt.started);
        let is_slow = elapsed >= SLOW_TASK && attempt.done / elapsed < SLOW_BYTES_PER_SECOND / 1000;
        attempt.job == job && attempt.state == AttemptState::Running && is_slow
    });
    attempts.map(|attempt| attempt.task).collect()
}

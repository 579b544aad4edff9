//! Tells retries, backups and stragglers from the other attempts.

use std::collections::HashMap;
use std::mem::discriminant;

use mr_core::{AttemptState, AttemptStatus, JobId, Millis, Status, Task};
use serde::Serialize;

/// An attempt straggles when it takes this many times the median of its kind…
const STRAGGLE: u64 = 3;
/// …and long enough to notice.
const STRAGGLE_MILLIS: Millis = 1000;

#[derive(Serialize)]
pub(super) struct Attempt {
    id: String,
    job: String,
    task: String,
    worker: String,
    started: Millis,
    ended: Option<Millis>,
    state: &'static str,
    retry: bool,
    backup: bool,
    straggler: bool,
    input: Option<String>,
    status: Option<String>,
}

/// The attempts of the jobs that are shown, in the order of their starts.
pub(super) fn attempts(
    status: &Status,
    is_shown: impl Fn(JobId) -> bool,
    input: &dyn Fn(Task) -> Option<String>,
) -> Vec<Attempt> {
    let mut shown: Vec<_> = status
        .timeline
        .iter()
        .filter(|attempt| is_shown(attempt.job))
        .collect();
    shown.sort_by_key(|attempt| (attempt.started, attempt.attempt));
    let length = |attempt: &AttemptStatus| {
        attempt
            .ended
            .unwrap_or(status.now)
            .saturating_sub(attempt.started)
    };
    let kind = |attempt: &AttemptStatus| (attempt.job, discriminant(&attempt.task));
    let mut lengths = HashMap::<_, Vec<_>>::new();
    for attempt in shown
        .iter()
        .filter(|attempt| attempt.state == AttemptState::Succeeded)
    {
        lengths
            .entry(kind(attempt))
            .or_default()
            .push(length(attempt));
    }
    lengths
        .values_mut()
        .for_each(|lengths| lengths.sort_unstable());

    let (mut attempts, mut latest) = (Vec::<Attempt>::new(), HashMap::new());
    for attempt in shown {
        let earlier = latest.insert((attempt.job, attempt.task), attempts.len());
        if let Some(earlier) = earlier.filter(|_| attempt.backup) {
            // A finished map gets a backup too when its holder falls silent.
            let earlier = &mut attempts[earlier];
            earlier.straggler |= earlier.ended.is_none_or(|ended| ended > attempt.started);
        }
        let median = lengths
            .get(&kind(attempt))
            .map(|lengths| lengths[(lengths.len() - 1) / 2]);
        attempts.push(Attempt {
            id: attempt.attempt.to_string(),
            job: attempt.job.to_string(),
            task: attempt.task.to_string(),
            worker: attempt.worker.to_string(),
            started: attempt.started,
            ended: attempt.ended,
            state: state_name(attempt.state),
            retry: earlier.is_some() && !attempt.backup,
            backup: attempt.backup,
            straggler: median
                .is_some_and(|median| length(attempt) > STRAGGLE_MILLIS.max(STRAGGLE * median)),
            input: input(attempt.task),
            status: attempt.status.clone(),
        });
    }
    attempts
}

fn state_name(state: AttemptState) -> &'static str {
    match state {
        AttemptState::Running => "running",
        AttemptState::Succeeded => "succeeded",
        AttemptState::Failed => "failed",
        AttemptState::FetchFailed => "fetch_failed",
        AttemptState::Lost => "lost",
        AttemptState::Cancelled => "cancelled",
    }
}

#[cfg(test)]
mod tests {
    use AttemptState::{Cancelled, Lost, Running, Succeeded};
    use mr_core::{AttemptId, WorkerId};

    use super::*;

    #[test]
    fn attempts_are_told_apart() {
        let attempt = |map, started, ended, state, backup| AttemptStatus {
            job: JobId(1),
            task: Task::Map(map),
            attempt: AttemptId(started),
            worker: WorkerId(1),
            started,
            ended,
            state,
            backup,
            done: 0,
            status: None,
        };
        let timeline = vec![
            attempt(0, 0, Some(100), Lost, false),
            attempt(0, 100, Some(600), Succeeded, false),
            attempt(1, 900, Some(1400), Succeeded, true),
            attempt(1, 200, Some(1400), Cancelled, false),
            attempt(0, 2000, Some(2500), Succeeded, true),
            attempt(2, 1000, None, Running, false),
        ];
        let attempts = attempts(
            &Status {
                now: 5000,
                timeline,
                ..Status::default()
            },
            |_| true,
            &|_| None,
        );
        let marks: Vec<_> = attempts
            .iter()
            .map(|it| [it.retry, it.backup, it.straggler].map(u8::from))
            .collect();
        assert_eq!(
            marks,
            [
                [0, 0, 0],
                [1, 0, 0],
                [0, 0, 1],
                [0, 1, 0],
                [0, 0, 1],
                [0, 1, 0]
            ]
        );
    }
}

//! Tells retries, backups and stragglers from the other attempts.

use std::collections::HashMap;

use mr_core::{AttemptState, AttemptStatus, JobId, Millis, Status, Task};
use serde::{Serialize, Serializer};

/// An attempt straggles only if it takes this many times the median of its stage.
const STRAGGLER_FACTOR: u64 = 3;
/// An attempt shorter than this is too short for anyone to notice that it straggles.
const MIN_STRAGGLER_MILLIS: Millis = 1000;

#[derive(Serialize)]
pub(crate) struct AttemptView {
    pub(crate) id: String,
    pub(crate) job: String,
    /// Its stage's position in the job.
    pub(crate) stage: u32,
    pub(crate) task: String,
    pub(crate) worker: String,
    pub(crate) started: Millis,
    pub(crate) ended: Option<Millis>,
    #[serde(serialize_with = "serialize_state")]
    pub(crate) state: AttemptState,
    pub(crate) retry: bool,
    pub(crate) backup: bool,
    pub(crate) straggler: bool,
    pub(crate) input: Option<String>,
    pub(crate) status: Option<String>,
}

/// The attempts of the jobs that are shown, in the order of their starts.
pub(crate) fn attempts(
    status: &Status,
    is_shown: impl Fn(JobId) -> bool,
    input_of: &dyn Fn(Task) -> Option<String>,
) -> Vec<AttemptView> {
    let timeline = status.timeline.iter();
    let mut shown: Vec<_> = timeline.filter(|attempt| is_shown(attempt.job)).collect();
    shown.sort_by_key(|attempt| (attempt.started, attempt.attempt));
    let thresholds = straggler_thresholds(&shown, status.now);

    let mut views: Vec<AttemptView> = Vec::new();
    let mut latest_of_task = HashMap::new();
    for attempt in shown {
        let earlier = latest_of_task.insert((attempt.job, attempt.task), views.len());
        if let Some(earlier) = earlier
            && attempt.backup
        {
            // A finished task gets a backup too when its worker falls silent, but it was not slow.
            let earlier = &mut views[earlier];
            earlier.straggler |= earlier.ended.is_none_or(|ended| ended > attempt.started);
        }
        let threshold = thresholds.get(&StageId::of(attempt));
        views.push(AttemptView {
            id: attempt.attempt.to_string(),
            job: attempt.job.to_string(),
            stage: attempt.task.stage,
            task: task_name(status, attempt.job, attempt.task),
            worker: attempt.worker.to_string(),
            started: attempt.started,
            ended: attempt.ended,
            state: attempt.state,
            retry: earlier.is_some() && !attempt.backup,
            backup: attempt.backup,
            straggler: threshold.is_some_and(|&threshold| length(attempt, status.now) > threshold),
            input: input_of(attempt.task),
            status: attempt.status.clone(),
        });
    }
    views
}

/// A name such as `map 3`. An attempt can outlast the record of its job, and then has a plainer one.
pub(crate) fn task_name(status: &Status, job: JobId, task: Task) -> String {
    match status.jobs.iter().find(|known| known.id == job) {
        Some(job) => job.task_name(task),
        None => task.to_string(),
    }
}

#[derive(PartialEq, Eq, Hash)]
struct StageId {
    job: JobId,
    position: u32,
}

impl StageId {
    fn of(attempt: &AttemptStatus) -> Self {
        Self {
            job: attempt.job,
            position: attempt.task.stage,
        }
    }
}

/// For each stage in which an attempt has succeeded, the length above which one straggles.
fn straggler_thresholds(attempts: &[&AttemptStatus], now: Millis) -> HashMap<StageId, Millis> {
    let mut lengths_by_stage: HashMap<StageId, Vec<Millis>> = HashMap::new();
    for attempt in attempts {
        if attempt.state == AttemptState::Succeeded {
            let lengths = lengths_by_stage.entry(StageId::of(attempt)).or_default();
            lengths.push(length(attempt, now));
        }
    }
    let mut thresholds = HashMap::new();
    for (stage, mut lengths) in lengths_by_stage {
        lengths.sort_unstable();
        let median = lengths[(lengths.len() - 1) / 2];
        thresholds.insert(stage, MIN_STRAGGLER_MILLIS.max(STRAGGLER_FACTOR * median));
    }
    thresholds
}

fn length(attempt: &AttemptStatus, now: Millis) -> Millis {
    attempt.ended.unwrap_or(now).saturating_sub(attempt.started)
}

fn serialize_state<S: Serializer>(state: &AttemptState, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(match state {
        AttemptState::Running => "running",
        AttemptState::Succeeded => "succeeded",
        AttemptState::Failed => "failed",
        AttemptState::FetchFailed => "fetch_failed",
        AttemptState::Lost => "lost",
        AttemptState::Cancelled => "cancelled",
    })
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
            task: Task::new(0, map),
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
        let status = Status {
            now: 5000,
            timeline,
            ..Status::default()
        };
        let views = attempts(&status, |_| true, &|_| None);
        let marked = |has_mark: fn(&AttemptView) -> bool| -> Vec<Millis> {
            let marked = views.iter().filter(|view| has_mark(view));
            marked.map(|view| view.started).collect()
        };
        assert_eq!(marked(|view| view.retry), [100]);
        assert_eq!(marked(|view| view.backup), [900, 2000]);
        assert_eq!(marked(|view| view.straggler), [200, 1000]);
        assert_eq!(serde_json::to_value(&views[0]).unwrap()["state"], "lost");
    }
}

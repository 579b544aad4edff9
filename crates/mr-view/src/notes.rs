//! Sentences that explain a job: what it waits for, what is slow, and what is no longer known of it.

use indicatif::HumanCount;
use mr_core::WorkerState;

use crate::document::Document;
use crate::job::JobView;
use crate::text;

/// What keeps a job from getting on. The sentences are escaped.
pub(crate) fn on_delays(job: &JobView, document: &Document) -> Vec<String> {
    let mut notes = Vec::new();
    if job.waiting {
        notes.push("The job keeps its finished tasks. Submit it again to resume it.".into());
    } else if job.lacks_workers {
        let has_active_workers = document
            .workers
            .iter()
            .any(|worker| worker.state == WorkerState::Active);
        let note = if has_active_workers {
            "Waiting for workers: none of those that have joined has taken the job yet."
        } else {
            "Waiting for workers. Start one with `mr worker --coordinator ADDR`."
        };
        notes.push(note.into());
    }
    notes.extend(on_stragglers(job, document));
    notes
}

fn on_stragglers(job: &JobView, document: &Document) -> Option<String> {
    let attempts = document.attempts_of(job);
    let mut slow = attempts.filter(|attempt| attempt.straggler && attempt.ended.is_none());
    let first = slow.next()?;
    let mut note = format!("Slow: {}", first.task);
    if let Some(input) = &first.input {
        note += &format!(" ({input})");
    }
    let age = document.now.saturating_sub(first.started);
    note += &format!(" has run for {}", text::duration(age));
    if let Some(others) = text::nonzero_count(slow.count() as u64, "other attempt") {
        note += &format!(", beside {others} that straggled");
    }
    Some(text::line(&note) + ".")
}

/// What the coordinator does not keep of a job.
pub(crate) fn on_gaps(job: &JobView, document: &Document) -> Vec<String> {
    let mut notes = Vec::new();
    let history = job.history;
    let has_partitions = job.stages.iter().any(|stage| !stage.partitions.is_empty());
    if history.is_recovered {
        let mut lost = "Its attempts and failures from before then".to_owned();
        if job.reducers.total > 0 && !has_partitions {
            lost += ", and the sizes of its partitions,";
        }
        notes.push(format!(
            "The job is older than this coordinator's lead. {lost} are not kept."
        ));
    }
    if job.stages.iter().any(|stage| stage.counters.is_none()) {
        notes.push("An earlier version ran it, and kept no figures for its stages.".into());
    }

    let ended = document.kept_ended_attempts(job);
    notes.extend(on_dropped(ended, history.ended_attempts, "ended attempt"));
    let failed = document
        .failures
        .iter()
        .filter(|failure| failure.job == job.id)
        .count();
    notes.extend(on_dropped(
        failed as u64,
        history.failed_attempts,
        "failure",
    ));
    notes
}

/// Says how many of a job's things are kept, unless all of them are.
fn on_dropped(kept: u64, all: u64, thing: &str) -> Option<String> {
    if kept >= all {
        return None;
    }
    let all = text::count(all, thing);
    if kept == 0 {
        return Some(format!("The coordinator no longer keeps its {all}."));
    }
    let kept = HumanCount(kept);
    Some(format!(
        "The coordinator keeps only the latest {kept} of its {all}."
    ))
}

#[cfg(test)]
mod tests {
    use mr_core::{AttemptId, AttemptState, AttemptStatus, History, JobId, Status, Task, WorkerId};

    use super::*;
    use crate::fixtures::{job, reading, status_of};

    fn gaps(status: &Status) -> Vec<String> {
        let document = Document::new(status, None);
        on_gaps(&document.jobs[0], &document)
    }

    #[test]
    fn history_that_was_dropped_is_named() {
        let mut job = job(vec![reading("map", 1, 1)]);
        job.stages[0].counters = Some(Default::default());
        let mut status = status_of(job);
        assert_eq!(gaps(&status), [""; 0]);

        status.jobs[0].history = History {
            ended_attempts: 6000,
            failed_attempts: 1,
            ..History::default()
        };
        status.timeline.push(AttemptStatus {
            job: JobId(1),
            task: Task::new(0, 0),
            attempt: AttemptId(1),
            worker: WorkerId(1),
            started: 0,
            ended: Some(1),
            state: AttemptState::Succeeded,
            backup: false,
            done: 0,
            status: None,
        });
        assert_eq!(
            gaps(&status),
            [
                "The coordinator keeps only the latest 1 of its 6,000 ended attempts.",
                "The coordinator no longer keeps its 1 failure."
            ]
        );
    }
}

//! All that the page shows, in words.
//!
//! Figures travel as text, so the script has no rule of its own and cannot round a large counter.
//! Unlike the [`Document`], this is no interface.

use indicatif::HumanCount;
use mr_core::{Millis, Status, WorkerState};
use serde::Serialize;

use super::chart::{PartitionChart, Timeline};
use super::message::FoldedMessage;
use crate::document::{Document, FailureView, WorkerView, worker_state_name};
use crate::facts::{self, Fact};
use crate::job::JobView;
use crate::skew::Skew;
use crate::stage::{InputView, StageState, StageView};
use crate::{counter, notes, text};

#[derive(Default, Serialize)]
pub(super) struct Content {
    /// Whether it is of one run, whose job has ended. Its server then goes without being missed.
    pub(super) is_final: bool,
    /// The newest first. It is empty on the page of one run.
    jobs: Vec<JobHeading>,
    job: Option<JobContent>,
    /// Why there is no job to show.
    absence: Option<String>,
    workers: Vec<WorkerContent>,
}

#[derive(Default, Serialize)]
struct JobHeading {
    id: String,
    name: String,
    outline: String,
    output: Option<String>,
    phase: String,
    has_ended: bool,
    stages: String,
    time: String,
    started: Option<Millis>,
}

#[derive(Default, Serialize)]
struct JobContent {
    #[serde(flatten)]
    heading: JobHeading,
    error: Option<FoldedMessage>,
    delays: Vec<String>,
    gaps: Vec<String>,
    facts: Vec<Fact>,
    scope: Option<&'static str>,
    graph: Vec<StageContent>,
    timeline: Option<Timeline>,
    /// The latest first.
    failures: Vec<FailureContent>,
    counters: Vec<CounterContent>,
}

#[derive(Serialize)]
struct StageContent {
    name: String,
    steps: String,
    state: StageState,
    lane: usize,
    inputs: Vec<InputView>,
    /// The graph's edges in words.
    reads: Option<String>,
    progress: Option<f64>,
    tasks: String,
    figures: Vec<String>,
    skew: Option<String>,
    partitions: Option<PartitionChart>,
}

#[derive(Serialize)]
struct FailureContent {
    attempt: String,
    task: String,
    place: String,
    message: FoldedMessage,
}

#[derive(Serialize)]
struct CounterContent {
    name: String,
    total: String,
}

#[derive(Serialize)]
struct WorkerContent {
    id: String,
    name: String,
    state: &'static str,
    is_present: bool,
    is_set_aside: bool,
    busy: String,
    heard: String,
}

impl Content {
    /// Shows the one job of `document`. `asked` is the id by which a link names it.
    pub(super) fn new(document: &Document, asked: Option<&str>) -> Self {
        let job = document.jobs.first();
        let absence = match asked {
            Some(id) => format!(
                "Job {} is not kept here. A coordinator keeps its running jobs and the latest 100 \
                 that have ended, and the page of a run has only its own job.",
                text::line(id)
            ),
            None => "No job has been submitted yet.".into(),
        };
        let workers = document.workers.iter();
        Self {
            is_final: false,
            jobs: Vec::new(),
            job: job.map(|job| JobContent::new(job, document)),
            absence: job.is_none().then_some(absence),
            workers: workers
                .map(|worker| WorkerContent::new(worker, document))
                .collect(),
        }
    }

    /// Adds the list of all jobs.
    pub(super) fn list_jobs(&mut self, status: &Status) {
        for job in status.jobs.iter().rev() {
            let job = JobView::new(job, status.now);
            self.jobs.push(JobHeading::new(&job));
        }
    }

    /// Shows a run of which there is no status.
    pub(super) fn of_bare_run(name: &str, phase: &str, message: &str) -> Self {
        let heading = JobHeading {
            name: text::line(name),
            phase: phase.into(),
            has_ended: true,
            ..JobHeading::default()
        };
        Self {
            job: Some(JobContent {
                heading,
                error: Some(FoldedMessage::new(message)),
                ..JobContent::default()
            }),
            ..Self::default()
        }
    }
}

impl JobHeading {
    fn new(job: &JobView) -> Self {
        let finished = job.stages.iter().filter(|stage| stage.finished);
        let stages = text::count(job.stages.len() as u64, "stage");
        Self {
            id: job.id.clone(),
            name: text::line(&job.name),
            outline: job.outline(),
            output: job.output.as_deref().map(text::line),
            phase: text::line(&job.phase),
            has_ended: job.ended.is_some(),
            stages: format!("{}/{stages}", finished.count()),
            time: text::duration(job.elapsed_ms),
            started: Some(job.started),
        }
    }
}

impl JobContent {
    fn new(job: &JobView, document: &Document) -> Self {
        let mut facts = vec![Fact::new("time", text::duration(job.elapsed_ms))];
        facts.extend(facts::of_data(job));
        facts.push(Fact::new("retries", job.extra_attempts(job.retries)));
        facts.push(Fact::new("backups", job.extra_attempts(job.backups)));

        let mut counters: Vec<_> = job.counters.iter().collect();
        counters.sort_by_key(|(name, _)| name.starts_with(counter::PREFIX));
        let counters = counters.into_iter().map(|(name, &total)| CounterContent {
            name: text::line(name),
            total: HumanCount(total).to_string(),
        });
        let failures = document.failures.iter().rev();
        Self {
            heading: JobHeading::new(job),
            error: job.error.as_deref().map(FoldedMessage::new),
            delays: notes::on_delays(job, document),
            gaps: notes::on_gaps(job, document),
            facts,
            scope: facts::scope(job),
            graph: job.stages.iter().map(StageContent::new).collect(),
            timeline: Timeline::of(job, document),
            failures: failures
                .map(|failure| FailureContent::new(failure, job))
                .collect(),
            counters: counters.collect(),
        }
    }
}

impl StageContent {
    fn new(stage: &StageView) -> Self {
        let inputs = stage.inputs.iter();
        let inputs: Vec<_> = inputs
            .map(|input| format!("{} by {}", input.stage + 1, input.kind))
            .collect();
        let has_bar = stage.has_percentage() || stage.state == StageState::Finished;
        Self {
            name: text::line(&stage.name),
            steps: stage.steps_on_one_line(),
            state: stage.state,
            lane: stage.row.lane,
            inputs: stage.inputs.clone(),
            reads: (!inputs.is_empty()).then(|| format!("from {}", inputs.join(", "))),
            progress: has_bar.then_some(stage.tasks.progress),
            tasks: stage.tasks_in_full(None),
            figures: stage.figures(),
            skew: stage.skew.as_ref().map(Skew::in_words),
            partitions: PartitionChart::of(stage),
        }
    }
}

impl FailureContent {
    fn new(failure: &FailureView, job: &JobView) -> Self {
        let mut place = format!(
            "on {}, attempt id {}, at {}",
            failure.worker_name,
            failure.attempt,
            text::duration(failure.at.saturating_sub(job.started))
        );
        if let Some(input) = &failure.input {
            place = format!("({input}) {place}");
        }
        Self {
            attempt: failure.attempt.clone(),
            task: text::line(&failure.task),
            place: text::line(&place),
            message: FoldedMessage::new(&failure.message),
        }
    }
}

impl WorkerContent {
    fn new(worker: &WorkerView, document: &Document) -> Self {
        let is_present = !matches!(worker.state, WorkerState::Lost | WorkerState::Exited);
        let mut busy = String::new();
        if is_present {
            busy = format!("{}/{}", worker.running, worker.running + worker.free_slots);
        }
        Self {
            id: worker.id.clone(),
            name: text::line(&worker.name),
            state: worker_state_name(worker.state),
            is_present,
            is_set_aside: document.has_set_aside(worker),
            busy,
            heard: text::ago(worker.last_heard, document.now),
        }
    }
}

//! All that the page shows, in words.
//!
//! Figures travel as text, so the script has no rule of its own and cannot round a large counter.
//! Unlike the [`Document`], this is no interface.

use indicatif::HumanCount;
use mr_core::{Millis, Status};
use serde::Serialize;

use super::chart::{PartitionChart, Timeline};
use super::message::Message;
use crate::document::{Document, FailureView, WorkerView};
use crate::facts::{self, Fact};
use crate::job::JobView;
use crate::skew::Skew;
use crate::stage::{InputView, STEP_SEPARATOR, StageState, StageView};
use crate::{counter, notes, text};

#[derive(Default, Serialize)]
pub(super) struct Content {
    /// Whether it is of one run, whose job has ended. Its server then goes without being missed.
    pub(super) is_final: bool,
    /// The newest first. It is empty on the page of one run.
    jobs: Vec<JobHeading>,
    job: Option<Job>,
    /// Why there is no job to show.
    absence: Option<String>,
    workers: Vec<Worker>,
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
struct Job {
    #[serde(flatten)]
    heading: JobHeading,
    error: Option<Message>,
    delays: Vec<String>,
    gaps: Vec<String>,
    facts: Vec<Fact>,
    scope: Option<&'static str>,
    graph: Vec<Stage>,
    timeline: Option<Timeline>,
    /// The latest first.
    failures: Vec<Failure>,
    counters: Vec<Counter>,
}

#[derive(Serialize)]
struct Stage {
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
struct Failure {
    attempt: String,
    task: String,
    place: String,
    message: Message,
}

#[derive(Serialize)]
struct Counter {
    name: String,
    total: String,
}

#[derive(Serialize)]
struct Worker {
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
            job: job.map(|job| Job::new(job, document)),
            absence: job.is_none().then_some(absence),
            workers: workers
                .map(|worker| Worker::new(worker, document))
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
            job: Some(Job {
                heading,
                error: Some(Message::new(message)),
                ..Job::default()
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

impl Job {
    fn new(job: &JobView, document: &Document) -> Self {
        let mut facts = vec![Fact::new("time", text::duration(job.elapsed_ms))];
        facts.extend(facts::of_data(job));
        facts.push(Fact::new("retries", job.extra_attempts(job.retries)));
        facts.push(Fact::new("backups", job.extra_attempts(job.backups)));

        let mut counters: Vec<_> = job.counters.iter().collect();
        counters.sort_by_key(|(name, _)| name.starts_with(counter::PREFIX));
        let counters = counters.into_iter().map(|(name, &total)| Counter {
            name: text::line(name),
            total: HumanCount(total).to_string(),
        });
        let failures = document.failures.iter().rev();
        Self {
            heading: JobHeading::new(job),
            error: job.error.as_deref().map(Message::new),
            delays: notes::on_delays(job, document),
            gaps: notes::on_gaps(job, document),
            facts,
            scope: facts::scope(job),
            graph: job.stages.iter().map(Stage::new).collect(),
            timeline: Timeline::of(job, document),
            failures: failures.map(|failure| Failure::new(failure, job)).collect(),
            counters: counters.collect(),
        }
    }
}

impl Stage {
    fn new(stage: &StageView) -> Self {
        let mut tasks = stage.tasks_in_words();
        if let Some(activity) = stage.activity() {
            tasks += &format!(", {activity}");
        }
        let inputs = stage.inputs.iter();
        let inputs: Vec<_> = inputs
            .map(|input| format!("{} by {}", input.stage + 1, input.kind))
            .collect();
        let has_bar = stage.has_percentage() || stage.state == StageState::Finished;
        Self {
            name: text::line(&stage.name),
            steps: stage.shown_steps().join(STEP_SEPARATOR),
            state: stage.state,
            lane: stage.row.lane,
            inputs: stage.inputs.clone(),
            reads: (!inputs.is_empty()).then(|| format!("from {}", inputs.join(", "))),
            progress: has_bar.then_some(stage.tasks.progress),
            tasks,
            figures: stage.figures(),
            skew: stage.skew.as_ref().map(Skew::in_words),
            partitions: PartitionChart::of(stage),
        }
    }
}

impl Failure {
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
            message: Message::new(&failure.message),
        }
    }
}

impl Worker {
    fn new(worker: &WorkerView, document: &Document) -> Self {
        let is_present = !matches!(worker.state, "lost" | "exited");
        let mut busy = String::new();
        if is_present {
            busy = format!("{}/{}", worker.running, worker.running + worker.free_slots);
        }
        Self {
            id: worker.id.clone(),
            name: text::line(&worker.name),
            state: worker.state,
            is_present,
            is_set_aside: document.has_set_aside(worker),
            busy,
            heard: text::ago(worker.last_heard, document.now),
        }
    }
}

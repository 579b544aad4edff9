//! What the page's two charts show: attempts over time, and the sizes of a stage's partitions.

use indicatif::HumanCount;
use mr_core::{AttemptState, Millis, WorkerState};
use serde::Serialize;

use crate::document::{Document, worker_state_name};
use crate::job::JobView;
use crate::skew::bytes_in_words;
use crate::stage::StageView;
use crate::text;
use crate::timeline::AttemptView;

/// Where partitions outnumber the bars, each bar shows the largest of its own.
const MAX_BARS: usize = 48;
const MAX_TICKS: Millis = 12;
const SECOND: Millis = 1000;
const MINUTE: Millis = 60 * SECOND;
const HOUR: Millis = 60 * MINUTE;

#[derive(Serialize)]
pub(super) struct PartitionChart {
    caption: String,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    /// From 0 to 1.
    height: f64,
    is_estimate: bool,
    is_skewed: bool,
    tip: String,
}

impl PartitionChart {
    /// A stage has one if it reads several partitions whose sizes are known.
    pub(super) fn of(stage: &StageView) -> Option<Self> {
        let sizes: Vec<_> = stage.sizes.iter().enumerate().collect();
        let (_, largest) = sizes.iter().max_by_key(|(_, size)| size.bytes)?;
        if sizes.len() < 2 {
            return None;
        }
        let mut bars = Vec::new();
        for neighbours in sizes.chunks(sizes.len().div_ceil(MAX_BARS)) {
            let &(partition, size) = neighbours.iter().max_by_key(|(_, size)| size.bytes)?;
            let bytes = bytes_in_words(size.bytes, size.is_estimate);
            bars.push(Bar {
                height: size.bytes as f64 / largest.bytes as f64,
                is_estimate: size.is_estimate,
                is_skewed: stage.skew.as_ref().map(|skew| skew.partition) == Some(partition),
                tip: format!("partition {partition}: {bytes}"),
            });
        }
        let partitions = text::count(sizes.len() as u64, "partition");
        let bytes = bytes_in_words(largest.bytes, largest.is_estimate);
        let so_far = if stage.is_growing { " so far" } else { "" };
        Some(Self {
            caption: format!("{partitions}, the largest {bytes}{so_far}"),
            bars,
        })
    }
}

/// Its times count from the job's start.
#[derive(Serialize)]
pub(super) struct Timeline {
    caption: String,
    from: Millis,
    to: Millis,
    ticks: Vec<Tick>,
    attempts: Vec<AttemptContent>,
}

#[derive(Serialize)]
struct Tick {
    at: Millis,
    label: String,
}

#[derive(Serialize)]
struct AttemptContent {
    id: String,
    stage: u32,
    /// What it is drawn as, unless it has its stage's colour.
    tone: Option<&'static str>,
    is_straggler: bool,
    from: Millis,
    to: Millis,
    task: String,
    worker_id: String,
    worker: String,
    started: String,
    /// Such as `lost after 2.0 s, retry`.
    outcome: String,
    /// Its input, and the last status that it gave.
    details: Vec<String>,
}

impl Timeline {
    pub(super) fn of(job: &JobView, document: &Document) -> Option<Self> {
        let attempts = document.attempts_of(job);
        let attempts: Vec<_> = attempts
            .map(|attempt| AttemptContent::new(attempt, job, document))
            .collect();
        let from = attempts.first()?.from;
        let to = job.elapsed_ms.max(from + 1);
        let step = tick_step(to - from, to);
        let times = (from.next_multiple_of(step)..=to).step_by(step as usize);
        let ticks = times.map(|at| Tick {
            at,
            label: text::duration(at),
        });
        let kept = document.kept_ended_attempts(job);
        let dropped = job.history.ended_attempts.saturating_sub(kept);
        let mut caption = text::count(attempts.len() as u64 + dropped, "attempt");
        if dropped > 0 {
            caption = format!(
                "the latest {} of {caption}",
                HumanCount(attempts.len() as u64)
            );
        }
        if job.history.is_recovered {
            caption += " since this coordinator took the lead";
        }
        Some(Self {
            caption,
            from,
            to,
            ticks: ticks.collect(),
            attempts,
        })
    }
}

/// A round step, which is no finer than the labels of times up to `end` can tell apart.
fn tick_step(span: Millis, end: Millis) -> Millis {
    let finest = match end {
        ..SECOND => 10,
        SECOND..10_000 => 100,
        10_000..HOUR => SECOND,
        _ => MINUTE,
    };
    let least = span.div_ceil(MAX_TICKS).max(finest);
    let below_a_second = [10, 20, 50, 100, 200, 500];
    let longer = [SECOND, MINUTE]
        .into_iter()
        .flat_map(|unit| [1, 2, 5, 10, 30].map(|count| count * unit));
    let mut steps = below_a_second.into_iter().chain(longer);
    steps
        .find(|&step| step >= least)
        .unwrap_or(least.next_multiple_of(HOUR))
}

impl AttemptContent {
    fn new(attempt: &AttemptView, job: &JobView, document: &Document) -> Self {
        let from = attempt.started.saturating_sub(job.started);
        let ended = attempt.ended.unwrap_or(document.now);
        let to = ended.saturating_sub(job.started);
        let took = text::duration(to.saturating_sub(from));
        let mut outcome = match attempt.state {
            AttemptState::Running => format!("running for {took}"),
            AttemptState::Succeeded => format!("succeeded in {took}"),
            AttemptState::Failed => format!("failed after {took}"),
            AttemptState::FetchFailed => format!("fetch failed after {took}"),
            AttemptState::Lost => format!("lost after {took}"),
            AttemptState::Cancelled => format!("cancelled after {took}"),
        };
        for (has_mark, mark) in [
            (attempt.retry, ", retry"),
            (attempt.backup, ", backup"),
            (attempt.straggler, ", straggler"),
        ] {
            if has_mark {
                outcome += mark;
            }
        }
        let mut workers = document.workers.iter();
        let worker = match workers.find(|worker| worker.id == attempt.worker) {
            Some(worker) if matches!(worker.state, WorkerState::Lost | WorkerState::Silent) => {
                format!("{} ({})", worker.name, worker_state_name(worker.state))
            }
            Some(worker) => worker.name.clone(),
            None => attempt.worker.clone(),
        };
        let details = attempt.input.iter().chain(&attempt.status);
        Self {
            id: attempt.id.clone(),
            stage: attempt.stage,
            tone: tone(attempt),
            is_straggler: attempt.straggler,
            from,
            to,
            task: text::line(&attempt.task),
            worker_id: attempt.worker.clone(),
            worker: text::line(&worker),
            started: text::duration(from),
            outcome,
            details: details.map(|detail| text::line(detail)).collect(),
        }
    }
}

fn tone(attempt: &AttemptView) -> Option<&'static str> {
    match attempt.state {
        AttemptState::Failed | AttemptState::FetchFailed | AttemptState::Lost => Some("failed"),
        AttemptState::Cancelled => Some("cancelled"),
        _ if attempt.backup => Some("backup"),
        _ if attempt.retry => Some("retry"),
        _ => None,
    }
}

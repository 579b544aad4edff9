//! A running job on standard error: a bar for each stage, or a plain line now and then.
//!
//! Only one line is ever redrawn, so that what job code and child workers print is not erased.

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use mr_core::{JobStatus, Millis, Phase};
use mr_protocol::Update;

use super::document::Tasks;
use super::{terminal, text};

const FIRST_BAR: Millis = 400;
const FIRST_LINE: Millis = 5_000;
/// Lines come at doubling intervals, up to this one.
const LONGEST_PAUSE: Millis = 60_000;
/// After this long without a move, maps have no pace to speak of.
const STALL: Millis = 3_000;
const BAR_STEPS: u64 = 1000;

pub(crate) struct Progress {
    draws: bool,
    /// The job's age at which to show it next.
    due: Millis,
    stage: Stage,
    bar: Option<ProgressBar>,
}

#[derive(Default)]
struct Stage {
    is_reduce: bool,
    /// The time and the reading from which its pace is measured.
    origin: Option<(Millis, f64, u64)>,
    /// When its count of bytes last changed, and to what.
    moved: (Millis, u64),
}

impl Progress {
    pub(crate) fn bars() -> Self {
        Self {
            draws: true,
            due: FIRST_BAR,
            stage: Stage::default(),
            bar: None,
        }
    }

    pub(crate) fn lines() -> Self {
        Self {
            draws: false,
            due: FIRST_LINE,
            ..Self::bars()
        }
    }

    pub(crate) fn show(&mut self, Update { job, workers, now }: &Update) {
        let has_mapped = job.phase == Phase::Reduce && job.reduces.total() > 0;
        if has_mapped && !self.stage.is_reduce {
            self.close(job, *now);
            self.stage = Stage {
                is_reduce: true,
                ..Stage::default()
            };
        }
        let (tasks, bytes) = self.stage.read(job);
        // Time spent waiting for the first worker says nothing of the pace.
        if self.stage.origin.is_none() && tasks.running > 0 {
            self.stage.origin = Some((*now, tasks.progress, bytes));
        }
        if self.stage.moved.1 != bytes || tasks.running == 0 || self.stage.moved.0 == 0 {
            self.stage.moved = (*now, bytes);
        }
        let age = now.saturating_sub(job.started);
        if age < self.due {
            return;
        }
        let mut notes = vec![tally(&tasks)];
        match job.phase {
            Phase::Sample | Phase::Map | Phase::Reduce if *workers == 0 => {
                notes.push("no workers".into())
            }
            Phase::Sample => notes.push("sampling the input".into()),
            Phase::Map | Phase::Reduce => notes.extend(self.stage.pace(job, *now)),
            _ => notes.push("finishing".into()),
        }
        let lost = if self.stage.is_reduce {
            job.maps.total() - job.maps.completed
        } else {
            0
        };
        notes.extend(text::counts(&[
            (lost.into(), "lost map"),
            (job.retries, "retry"),
            (job.backups, "backup"),
        ]));
        let message = format!(
            "{:3.0}%  {}",
            (tasks.progress * 100.0).floor(),
            notes.join(", ")
        );
        if self.draws {
            let bar = self.bar.get_or_insert_with(|| new_bar(self.stage.name()));
            bar.set_message(message);
            bar.set_position((tasks.progress * BAR_STEPS as f64) as u64);
        } else {
            self.due = age + age.min(LONGEST_PAUSE);
            tracing::info!(target: "mr::user", "{} {}", self.stage.name(), message.trim_start());
        }
    }

    /// Leaves the bar as the job left it.
    pub(crate) fn end(mut self, job: Option<&JobStatus>) {
        if let Some(job) = job {
            self.close(job, job.ended.unwrap_or(job.started));
        }
    }

    /// Turns the bar into a line that stays.
    fn close(&mut self, job: &JobStatus, now: Millis) {
        let Some(bar) = self.bar.take() else { return };
        let (tasks, _) = self.stage.read(job);
        let took = self
            .stage
            .origin
            .map(|(at, ..)| format!(" in {}", text::duration(now.saturating_sub(at))));
        let percent = (tasks.progress * 100.0).floor();
        bar.set_position((tasks.progress * BAR_STEPS as f64) as u64);
        bar.abandon_with_message(format!(
            "{percent:3.0}%  {}{}",
            tally(&tasks),
            took.unwrap_or_default()
        ));
        drop(bar);
        terminal::say("");
    }
}

impl Stage {
    fn name(&self) -> &'static str {
        if self.is_reduce { "reduce" } else { "map" }
    }

    /// Its tasks, and the bytes that they have been through.
    fn read(&self, job: &JobStatus) -> (Tasks, u64) {
        match self.is_reduce {
            true => (
                Tasks::new(job.reduces, 0, 0),
                job.partitions.iter().flatten().map(|it| it.bytes).sum(),
            ),
            false => (
                Tasks::new(job.maps, job.weight_done, job.weight_total),
                job.weight_done,
            ),
        }
    }

    /// The rate and the time left, once it has moved.
    fn pace(&self, job: &JobStatus, now: Millis) -> Option<String> {
        let ((tasks, bytes), (since, progress_then, bytes_then)) = (self.read(job), self.origin?);
        let still = now.saturating_sub(self.moved.0);
        if !self.is_reduce && still > STALL {
            return Some(format!("no input read for {}", text::duration(still)));
        }
        let (millis, gain) = (
            now.saturating_sub(since) as f64,
            tasks.progress - progress_then,
        );
        (millis > 0.0 && gain > 0.0).then(|| {
            let rate =
                HumanBytes((bytes.saturating_sub(bytes_then) as f64 * 1000.0 / millis) as u64);
            let left = (1.0 - tasks.progress) * millis / gain;
            format!("{rate}/s, {} left", text::duration(left as Millis))
        })
    }
}

fn tally(tasks: &Tasks) -> String {
    format!(
        "{}/{} tasks",
        HumanCount(tasks.completed.into()),
        HumanCount(tasks.total.into())
    )
}

fn new_bar(name: &'static str) -> ProgressBar {
    let width = (console::Term::stderr().size().1.saturating_sub(60)).clamp(8, 40);
    let template = format!("{{prefix:>8.bold}}  {{bar:{width}.cyan/dim}} {{wide_msg}}");
    let style = ProgressStyle::with_template(&template)
        .expect("the template is valid")
        .progress_chars("━╸─");
    let bar = ProgressBar::new(BAR_STEPS)
        .with_style(style)
        .with_prefix(name);
    terminal::keep_below(&bar);
    bar
}

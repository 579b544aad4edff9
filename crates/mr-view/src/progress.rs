//! A running job on standard error: a bar for each stage, or a plain line now and then.
//!
//! Only one line is ever redrawn, so that what job code and child workers print is not erased. That
//! line follows the first unfinished stage, and mentions any others that run beside it.

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use mr_core::{JobStatus, Millis, StageStatus};

use crate::job::{Activity, first_unfinished_stage, phase_name};
use crate::stage::{Role, TaskProgress};
use crate::{terminal, text};

/// A job that ends sooner gets no bar.
const FIRST_BAR_AFTER: Millis = 400;
/// A job that ends sooner gets no plain line.
const FIRST_LINE_AFTER: Millis = 5_000;
/// Plain lines come at doubling intervals, up to this one.
const MAX_LINE_INTERVAL: Millis = 60_000;
/// Maps that have read nothing for this long have no rate worth showing.
const STALLED_AFTER: Millis = 3_000;
const BAR_STEPS: u64 = 1000;
/// The columns that a bar leaves to the words around it.
const WORDS_WIDTH: u16 = 60;
const MIN_BAR_WIDTH: u16 = 8;
const MAX_BAR_WIDTH: u16 = 40;
/// Stages' names line up with the labels of the summary.
const MIN_NAME_WIDTH: usize = 8;

/// Shows how far one job is.
pub struct Progress {
    draws_bars: bool,
    /// The job's age from which it is shown next.
    due_at_age: Millis,
    /// One for each of the job's stages.
    histories: Vec<StageHistory>,
    live_bar: Option<LiveBar>,
}

/// The one bar that is still redrawn.
struct LiveBar {
    stage: usize,
    bar: ProgressBar,
}

impl Progress {
    /// Draws bars, which needs a terminal: see [`terminal::can_draw`].
    pub fn bars() -> Self {
        Self {
            draws_bars: true,
            due_at_age: FIRST_BAR_AFTER,
            histories: Vec::new(),
            live_bar: None,
        }
    }

    /// Logs a plain line now and then, with the target `mr::user`.
    pub fn lines() -> Self {
        Self {
            draws_bars: false,
            due_at_age: FIRST_LINE_AFTER,
            ..Self::bars()
        }
    }

    /// Takes the job's latest status, and the time on the coordinator's clock.
    pub fn show(&mut self, job: &JobStatus, now: Millis) {
        self.observe(job, now);
        let age = now.saturating_sub(job.started);
        let last_stage = job.stages.len().checked_sub(1);
        let Some(current) = first_unfinished_stage(job).or(last_stage) else {
            return;
        };
        if age < self.due_at_age {
            return;
        }
        let stage = &job.stages[current];
        let message = message(stage, &self.notes(job, current, now));
        if self.draws_bars {
            let bar = self.bar_for(job, current, now);
            bar.set_message(message);
            bar.set_position(bar_position(stage));
        } else {
            self.due_at_age = age + age.min(MAX_LINE_INTERVAL);
            let name = text::line(&stage.name);
            tracing::info!(target: "mr::user", "{name} {}", message.trim_start());
        }
    }

    /// Leaves the bars as the job left them. Without its last status, the live bar is erased.
    pub fn end(mut self, job: Option<&JobStatus>) {
        let Some(job) = job else { return };
        if self.live_bar.is_some() {
            let ended = job.ended.unwrap_or(job.started);
            self.observe(job, ended);
            self.leave_bars_before(job, job.stages.len(), ended);
        }
    }

    fn observe(&mut self, job: &JobStatus, now: Millis) {
        self.histories
            .resize_with(job.stages.len(), StageHistory::default);
        for (history, stage) in self.histories.iter_mut().zip(&job.stages) {
            history.observe(stage, now);
        }
    }

    /// What is worth saying after the current stage's count of tasks.
    fn notes(&self, job: &JobStatus, current: usize, now: Millis) -> String {
        let mut notes = Vec::new();
        let items = job.stages[current].items;
        if items.total > 0 {
            notes.push(format!("{}/{} slow items", items.done, items.total));
        }
        match Activity::of(job) {
            Activity::Stage(_) if job.workers == 0 => notes.push("no workers".into()),
            Activity::Stage(_) => {
                notes.extend(self.histories[current].rate(&job.stages[current], now))
            }
            _ => notes.push(phase_name(job).into()),
        }
        for stage in &job.stages[current + 1..] {
            if stage.tasks.running > 0 {
                let percent = TaskProgress::of(stage).percent();
                notes.push(format!("{} at {percent}%", text::line(&stage.name)));
            }
        }
        for (role, noun) in [(Role::Map, "lost map"), (Role::Reduce, "lost reduce task")] {
            let finished = TaskProgress::sum(role.stages(job).filter(|stage| stage.is_finished));
            notes.extend(text::nonzero_count(
                finished.total - finished.completed,
                noun,
            ));
        }
        notes.extend(text::nonzero_count(job.retries, "retry"));
        notes.extend(text::nonzero_count(job.backups, "backup"));
        notes.iter().flat_map(|note| [", ", note]).collect()
    }

    /// Makes the live bar that of this stage.
    fn bar_for(&mut self, job: &JobStatus, stage: usize, now: Millis) -> &ProgressBar {
        if self
            .live_bar
            .as_ref()
            .is_none_or(|live| live.stage != stage)
        {
            self.leave_bars_before(job, stage, now);
        }
        let live = self.live_bar.get_or_insert_with(|| LiveBar {
            stage,
            bar: new_bar(job, stage),
        });
        &live.bar
    }

    /// Turns the live bar into a line that stays. Each stage before `end` that finished without
    /// ever having had a bar gets such a line too.
    fn leave_bars_before(&mut self, job: &JobStatus, end: usize, now: Millis) {
        if let Some(live) = self.live_bar.take() {
            self.histories[live.stage].leave_bar(live.bar, &job.stages[live.stage], now);
        }
        for (position, stage) in job.stages[..end].iter().enumerate() {
            let history = &mut self.histories[position];
            if stage.is_finished && !history.has_left_bar {
                history.leave_bar(new_bar(job, position), stage, now);
            }
        }
    }
}

/// What has been seen of one stage.
#[derive(Default)]
struct StageHistory {
    /// When it was first seen running. The wait for a worker before that says nothing of its rate.
    start: Option<Observation>,
    /// When it last read anything, or last had no running task.
    last_move: Option<Observation>,
    finished_at: Option<Millis>,
    has_left_bar: bool,
}

#[derive(Clone, Copy)]
struct Observation {
    at: Millis,
    fraction: f64,
    bytes: u64,
}

impl Observation {
    fn of(stage: &StageStatus, at: Millis) -> Self {
        let bytes = if Role::of(stage) == Role::Reduce {
            stage
                .partitions
                .iter()
                .flatten()
                .map(|read| read.bytes)
                .sum()
        } else {
            stage.weight_done
        };
        let fraction = TaskProgress::of(stage).progress;
        Self {
            at,
            fraction,
            bytes,
        }
    }
}

impl StageHistory {
    fn observe(&mut self, stage: &StageStatus, now: Millis) {
        let latest = Observation::of(stage, now);
        let is_running = stage.tasks.running > 0;
        if is_running && self.start.is_none() {
            self.start = Some(latest);
        }
        if !is_running || self.last_move.is_none_or(|last| last.bytes != latest.bytes) {
            self.last_move = Some(latest);
        }
        if !stage.is_finished {
            self.finished_at = None;
        } else if self.finished_at.is_none() {
            self.finished_at = Some(now);
        }
    }

    /// The rate and the time left, once the stage has moved.
    fn rate(&self, stage: &StageStatus, now: Millis) -> Option<String> {
        if Role::of(stage) == Role::Sample {
            return Some("sampling the input".into());
        }
        let start = self.start?;
        let still_for = now.saturating_sub(self.last_move?.at);
        if Role::of(stage) == Role::Map && still_for > STALLED_AFTER {
            return Some(format!("no input read for {}", text::duration(still_for)));
        }
        let latest = Observation::of(stage, now);
        let millis = now.saturating_sub(start.at) as f64;
        let gain = latest.fraction - start.fraction;
        if millis == 0.0 || gain <= 0.0 {
            return None;
        }
        let bytes = latest.bytes.saturating_sub(start.bytes) as f64;
        let per_second = HumanBytes((bytes * 1000.0 / millis) as u64);
        let left = text::duration(((1.0 - latest.fraction) * millis / gain) as Millis);
        Some(format!("{per_second}/s, {left} left"))
    }

    fn leave_bar(&mut self, bar: ProgressBar, stage: &StageStatus, now: Millis) {
        let mut took = String::new();
        if let Some(start) = self.start {
            let millis = self.finished_at.unwrap_or(now).saturating_sub(start.at);
            took = format!(" in {}", text::duration(millis));
        }
        bar.set_position(bar_position(stage));
        bar.abandon_with_message(message(stage, &took));
        drop(bar);
        terminal::say("");
        self.has_left_bar = true;
    }
}

/// The words beside a bar, such as ` 40%  2/5 tasks`, and then the suffix.
fn message(stage: &StageStatus, suffix: &str) -> String {
    let tasks = TaskProgress::of(stage);
    let completed = HumanCount(tasks.completed);
    let total = HumanCount(tasks.total);
    format!("{:3}%  {completed}/{total} tasks{suffix}", tasks.percent())
}

fn bar_position(stage: &StageStatus) -> u64 {
    (TaskProgress::of(stage).progress * BAR_STEPS as f64) as u64
}

fn new_bar(job: &JobStatus, stage: usize) -> ProgressBar {
    let names: Vec<_> = job
        .stages
        .iter()
        .map(|stage| text::line(&stage.name))
        .collect();
    let name_widths = names.iter().map(|name| console::measure_text_width(name));
    let name_width = name_widths.fold(MIN_NAME_WIDTH, usize::max);
    let (_, columns) = console::Term::stderr().size();
    let name_width = name_width.min(columns.into());
    let bar_width = columns
        .saturating_sub(WORDS_WIDTH)
        .clamp(MIN_BAR_WIDTH, MAX_BAR_WIDTH);
    let template =
        format!("{{prefix:>{name_width}.bold}}  {{bar:{bar_width}.cyan/dim}} {{wide_msg}}");
    let style = ProgressStyle::with_template(&template)
        .expect("the template is valid")
        .progress_chars("━╸─");
    let bar = ProgressBar::new(BAR_STEPS)
        .with_style(style)
        .with_prefix(names[stage].clone());
    terminal::keep_below(&bar);
    bar
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{job, mapping_job, reading, shuffling};

    #[test]
    fn maps_that_read_nothing_are_said_to_stall() {
        let job = mapping_job();
        let mut progress = Progress::lines();
        progress.show(&job, 1000);
        progress.show(&job, 5000);
        let line = message(&job.stages[0], &progress.notes(&job, 0, 5000));
        assert_eq!(line, " 99%  7/8 tasks, no input read for 4.0 s");
    }

    #[test]
    fn every_stage_gets_a_bar_even_if_it_finishes_between_updates() {
        let mut job = job(vec![
            reading("left", 0, 1),
            reading("right", 0, 1),
            shuffling("join", 0, 1, &[None]),
        ]);
        let mut progress = Progress::bars();
        progress.show(&job, 1000);
        job.stages[0] = reading("left", 1, 1);
        job.stages[1] = reading("right", 1, 1);
        progress.show(&job, 2000);
        let left = progress
            .histories
            .iter()
            .map(|history| history.has_left_bar);
        assert_eq!(left.collect::<Vec<_>>(), [true, true, false]);
        assert_eq!(progress.live_bar.unwrap().bar.prefix(), "join");
    }
}

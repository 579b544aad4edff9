//! A running job on standard error: its graph, which grows by a stage at a time, or a plain line now
//! and then.
//!
//! Only one line is ever redrawn, so that what job code and child workers print is not erased. That
//! line follows the first unfinished stage, and mentions any others that run beside it.

use std::time::Duration;

use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use mr_core::{JobStatus, Millis};

use crate::freshness::STALE_AFTER;
use crate::job::{Activity, JobView, first_unfinished_stage};
use crate::stage::{StageState, StageView};
use crate::stage_lines::{StageLines, StandardStream};
use crate::stage_timer::StageTimer;
use crate::{terminal, text};

/// A job that ends sooner gets no graph.
const FIRST_DRAWN_AFTER: Millis = 400;
/// A job that ends sooner gets no plain line.
const FIRST_LINE_AFTER: Millis = 5_000;
/// Plain lines come at doubling intervals, up to this one.
const MAX_LINE_INTERVAL: Millis = 60_000;
/// Where there is no live line, a plain one says that the coordinator has been silent for this long.
const WARN_AFTER: Duration = Duration::from_secs(10);

/// What may be shown of a running job.
#[derive(Clone, Copy, Default)]
pub struct Allowed {
    /// The graph, if standard error is a terminal.
    pub graph: bool,
    /// Otherwise plain lines, which are logged with the target `mr::user`.
    pub lines: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Graph,
    Lines,
    Nothing,
}

/// Shows how far one job is.
pub struct Progress {
    form: Form,
    /// The job's age from which it is shown next.
    due_at_age: Millis,
    /// One for each of the job's stages.
    timers: Vec<StageTimer>,
    /// How many stages have all of their lines.
    closed_stages: usize,
    /// Whether the stage after those has its heading printed.
    has_heading: bool,
    /// Whether it has its note on skew printed.
    has_skew: bool,
    live_line: Option<ProgressBar>,
    /// What the live line starts with.
    margin: String,
    /// Ticks are counted, and not timed, so that a process which was stopped blames no coordinator.
    ticks_since_update: u32,
}

impl Progress {
    /// How often [`tick`](Self::tick) is to be called.
    pub const TICK: Duration = Duration::from_secs(1);

    /// Shows the best that is allowed and that standard error can take.
    pub fn new(allowed: Allowed) -> Self {
        let form = if allowed.graph && terminal::can_draw() {
            Form::Graph
        } else if allowed.lines {
            Form::Lines
        } else {
            Form::Nothing
        };
        Self::in_form(form)
    }

    fn in_form(form: Form) -> Self {
        Self {
            form,
            due_at_age: match form {
                Form::Graph => FIRST_DRAWN_AFTER,
                Form::Lines | Form::Nothing => FIRST_LINE_AFTER,
            },
            timers: Vec::new(),
            closed_stages: 0,
            has_heading: false,
            has_skew: false,
            live_line: None,
            margin: String::new(),
            ticks_since_update: 0,
        }
    }

    /// Takes the job's latest status, and the time on the coordinator's clock.
    pub fn show(&mut self, job: &JobStatus, now: Millis) {
        self.ticks_since_update = 0;
        self.observe(job, now);
        let age = now.saturating_sub(job.started);
        let last_stage = job.stages.len().checked_sub(1);
        let Some(current) = first_unfinished_stage(job).or(last_stage) else {
            return;
        };
        if self.form == Form::Nothing || age < self.due_at_age {
            return;
        }
        let view = JobView::new(job, now);
        let notes = self.notes(job, &view, current, now);
        if self.form == Form::Graph {
            self.draw(&view.stages, current, notes);
        } else {
            self.due_at_age = age + age.min(MAX_LINE_INTERVAL);
            tracing::info!(target: "mr::user", "{}", plain_line(&view.stages[current], notes));
        }
    }

    /// Notes that time has passed. If no update has come for a while, it says so.
    pub fn tick(&mut self) {
        self.ticks_since_update += 1;
        let silence = Self::TICK * self.ticks_since_update;
        let words = format!(
            "no answer from the coordinator for {}",
            text::duration(silence.as_millis() as Millis)
        );
        if let Some(line) = &self.live_line {
            if silence >= STALE_AFTER {
                let words = style(words).for_stderr().yellow();
                line.set_message(format!("{}{words}", self.margin));
            }
        } else if self.form != Form::Nothing && silence == WARN_AFTER {
            tracing::warn!(target: "mr::user", "{words}");
        }
    }

    /// Completes the graph as the job left it, and tells whether there is one. Without the job's
    /// last status, the live line is only erased.
    pub fn end(&mut self, job: Option<&JobStatus>) -> bool {
        let Some(line) = self.live_line.take() else {
            return false;
        };
        line.finish_and_clear();
        drop(line);
        if let Some(job) = job {
            self.observe(job, job.ended.unwrap_or(job.started));
            let stages = StageView::all_of(job);
            let is_worth_lines = |stage: &StageView| stage.state != StageState::NotStarted;
            let last = stages.iter().rposition(is_worth_lines);
            self.close_stages(&stages, last.map_or(0, |last| last + 1));
        }
        true
    }

    fn observe(&mut self, job: &JobStatus, now: Millis) {
        self.timers
            .resize_with(job.stages.len(), StageTimer::default);
        for (timer, stage) in self.timers.iter_mut().zip(&job.stages) {
            timer.observe(stage, now);
        }
    }

    /// What is worth saying after the current stage's count of tasks, the most useful first.
    fn notes(&self, job: &JobStatus, view: &JobView, current: usize, now: Millis) -> Vec<String> {
        let mut notes = Vec::new();
        if view.lacks_workers {
            let age = text::duration(view.elapsed_ms);
            notes.push(format!("waiting for workers, {age} since the start"));
        } else if let Activity::Stage(_) = Activity::of(job) {
            notes.extend(self.timers[current].rate(&job.stages[current], now));
        } else {
            notes.push(view.phase.clone());
        }
        notes.extend(view.extra_attempt_clauses());
        for (position, stage) in view.stages.iter().enumerate() {
            let name = text::line(&stage.name);
            match (stage.state, stage.activity()) {
                (StageState::Finished, Some(lost)) => notes.push(format!("{lost} of {name}")),
                (StageState::Running, _) if position != current => {
                    notes.push(format!("{name} at {}%", stage.tasks.percent()));
                }
                _ => {}
            }
        }
        if view.stages.len() > 2 {
            notes.push(format!("stage {} of {}", current + 1, view.stages.len()));
        }
        let figures = view.stages[current].figures();
        if !figures.is_empty() {
            notes.push(figures.join("; "));
        }
        notes
    }

    fn draw(&mut self, stages: &[StageView], current: usize, mut notes: Vec<String>) {
        self.close_stages(stages, current);
        let lines = lines_of(&stages[current]);
        if current == self.closed_stages {
            self.open_stage(&lines);
            self.print_skew(&lines);
        } else {
            // A stage that had finished is being done again, and its own lines are further up.
            notes.insert(0, format!("of {} again", text::line(&stages[current].name)));
        }
        self.margin = lines.further_line("");
        let line = self.live_line.get_or_insert_with(new_live_line);
        line.set_message(lines.live_line(&notes));
    }

    /// Prints what is missing of the stages before `end`.
    fn close_stages(&mut self, stages: &[StageView], end: usize) {
        while self.closed_stages < end {
            let stage = &stages[self.closed_stages];
            let lines = lines_of(stage);
            let took = self.timers[self.closed_stages].took();
            self.open_stage(&lines);
            self.print_skew(&lines);
            say_all(lines.details(took.filter(|_| stage.state == StageState::Finished)));
            self.closed_stages += 1;
            self.has_heading = false;
            self.has_skew = false;
        }
    }

    fn open_stage(&mut self, lines: &StageLines<'_>) {
        if !self.has_heading {
            say_all(lines.heading());
            self.has_heading = true;
        }
    }

    fn print_skew(&mut self, lines: &StageLines<'_>) {
        if !self.has_skew && lines.stage.skew.is_some() {
            say_all(lines.skew());
            self.has_skew = true;
        }
    }
}

fn lines_of(stage: &StageView) -> StageLines<'_> {
    StageLines {
        stage,
        stream: StandardStream::Stderr,
    }
}

fn say_all(lines: Vec<String>) {
    terminal::say(&lines.join("\n"));
}

fn plain_line(stage: &StageView, notes: Vec<String>) -> String {
    let mut clauses = vec![format!(
        "{} {}",
        text::line(&stage.name),
        stage.tasks_in_words()
    )];
    clauses.extend(notes);
    if let Some(skew) = &stage.skew {
        clauses.push(skew.in_words());
    }
    clauses.join(", ")
}

fn new_live_line() -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_msg}").expect("the template is valid");
    let line = ProgressBar::no_length().with_style(style);
    terminal::keep_below(&line);
    line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{job, mapping_job, reading, shuffling};

    #[test]
    fn maps_that_read_nothing_are_said_to_stall() {
        let job = mapping_job();
        let mut progress = Progress::in_form(Form::Lines);
        progress.show(&job, 1000);
        progress.show(&job, 5000);
        let view = JobView::new(&job, 5000);
        let line = plain_line(&view.stages[0], progress.notes(&job, &view, 0, 5000));
        assert_eq!(line, "map 99%  7/8 tasks, no input read for 4.0 s");
    }

    #[test]
    fn every_stage_gets_its_lines_even_if_it_finishes_between_updates() {
        let mut job = job(vec![
            reading("left", 0, 1),
            reading("right", 0, 1),
            shuffling("join", 0, 1, &[None]),
        ]);
        let mut progress = Progress::in_form(Form::Graph);
        progress.show(&job, 1000);
        job.stages[0] = reading("left", 1, 1);
        job.stages[1] = reading("right", 1, 1);
        progress.show(&job, 2000);
        assert_eq!((progress.closed_stages, progress.has_heading), (2, true));
    }

    #[test]
    fn the_live_line_drops_its_figures_while_no_update_comes() {
        let mut progress = Progress::in_form(Form::Graph);
        let live = |progress: &Progress| progress.live_line.as_ref().unwrap().message();
        progress.show(&mapping_job(), 1000);
        for _ in 0..3 {
            assert!(live(&progress).contains("7/8 tasks"));
            progress.tick();
        }
        let stale = live(&progress);
        assert!(stale.contains("no answer from the coordinator for 3.0 s"));
        assert!(!stale.contains("tasks"));
        progress.show(&mapping_job(), 5000);
        assert!(live(&progress).contains("7/8 tasks"));
    }

    #[test]
    fn retries_are_a_lower_bound_after_a_takeover() {
        let mut job = mapping_job();
        job.retries = 2;
        job.history.may_miss_retries = true;
        let mut progress = Progress::in_form(Form::Lines);
        progress.observe(&job, 0);
        let notes = progress.notes(&job, &JobView::new(&job, 0), 0, 0);
        assert_eq!(notes, ["at least 2 retries"]);
    }
}

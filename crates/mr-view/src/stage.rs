//! One stage of a job: its role, how far it is, and the words for that.

use indicatif::HumanCount;
use mr_core::{Counters, EdgeKind, ItemCounts, JobStatus, StageStatus};
use serde::Serialize;

use crate::graph::{self, GraphRow};
use crate::skew::{self, PartitionBytes, Skew};
use crate::{facts, text};

/// A task that has read all of its input is not done yet, so its stage must not show 100%.
const MAX_UNFINISHED_PROGRESS: f64 = 0.99;
/// The names that the engine gives to the stages which only look at data, for a sort or a join.
const LOOKING_STAGES: [&str; 2] = ["sample", "measure"];
/// What stands between two steps of a stage.
pub(crate) const STEP_SEPARATOR: &str = " → ";

/// What a stage counts as, wherever a job is summed up as maps and reducers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StageRole {
    /// It looks at the input before the real work, and counts as neither.
    Sample,
    /// It reads no shuffle.
    Map,
    /// It reads a shuffle.
    Reduce,
}

impl StageRole {
    pub(crate) fn of(stage: &StageStatus) -> Self {
        let mut inputs = stage.inputs.iter();
        if LOOKING_STAGES.contains(&stage.name.as_str()) {
            Self::Sample
        } else if inputs.any(|edge| edge.kind != EdgeKind::Broadcast) {
            Self::Reduce
        } else {
            Self::Map
        }
    }

    /// The job's stages that have this role. If the job has several stages of maps, those that have had no
    /// data are left out, since they are mostly the way of a join or a sort that was not taken.
    pub(crate) fn stages(self, job: &JobStatus) -> impl Iterator<Item = &StageStatus> {
        let maps = job
            .stages
            .iter()
            .filter(|stage| Self::of(stage) == Self::Map);
        let has_ways = maps.count() > 1;
        let is_left_out =
            move |position| has_ways && StageState::of(job, position) == StageState::Empty;
        let stages = job.stages.iter().enumerate();
        stages
            .filter(move |&(position, stage)| Self::of(stage) == self && !is_left_out(position))
            .map(|(_, stage)| stage)
    }
}

/// How a stage stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StageState {
    /// It has not begun, and an earlier stage that it reads is not finished.
    Waiting,
    /// It may run, but none of its tasks does.
    Ready,
    Running,
    Finished,
    /// It has finished without any data, as the way of a join or a sort that is not taken does.
    Empty,
    /// Its job has stopped before it began.
    NotStarted,
    /// Its job has stopped after it began.
    Stopped,
}

impl StageState {
    fn of(job: &JobStatus, position: usize) -> Self {
        let stage = &job.stages[position];
        let has_begun = stage.tasks.completed > 0 || stage.tasks.running > 0;
        let has_inputs = has_finished_inputs(job, stage);
        let is_stopped = job.ended.is_some() || job.is_waiting;
        if stage.is_finished && has_had_no_data(job, position) {
            Self::Empty
        } else if stage.is_finished {
            Self::Finished
        } else if is_stopped && (has_begun || has_inputs) {
            Self::Stopped
        } else if is_stopped {
            Self::NotStarted
        } else if stage.tasks.running > 0 {
            Self::Running
        } else if has_begun || has_inputs {
            Self::Ready
        } else {
            Self::Waiting
        }
    }
}

fn has_finished_inputs(job: &JobStatus, stage: &StageStatus) -> bool {
    let mut inputs = stage.inputs.iter();
    inputs.all(|edge| job.stages[edge.stage as usize].is_finished)
}

/// Whether a finished stage has had nothing to work on.
fn has_had_no_data(job: &JobStatus, position: usize) -> bool {
    let stage = &job.stages[position];
    if stage.tasks.total() == 0 {
        return true;
    }
    let has_counted_nothing = stage.counters.as_ref().is_some_and(Counters::is_empty);
    // A stage that has read its partitions has had data, even if it has kept none of that.
    let has_read = stage.partitions.iter().flatten().any(|read| read.bytes > 0);
    // A stage that only looks at data for others, as a sample does, counts nothing of what it sees.
    has_counted_nothing && !has_read && !is_only_broadcast(job, position)
}

/// Whether a stage has readers, and all of them read it by broadcast.
fn is_only_broadcast(job: &JobStatus, position: usize) -> bool {
    let mut has_readers = false;
    for edge in job.stages.iter().flat_map(|reader| &reader.inputs) {
        if edge.stage as usize == position {
            if edge.kind != EdgeKind::Broadcast {
                return false;
            }
            has_readers = true;
        }
    }
    has_readers
}

/// A stage as the document holds it.
#[derive(Serialize)]
pub(crate) struct StageView {
    pub(crate) name: String,
    pub(crate) steps: Vec<String>,
    pub(crate) inputs: Vec<InputView>,
    pub(crate) finished: bool,
    pub(crate) state: StageState,
    #[serde(flatten)]
    pub(crate) tasks: TaskProgress,
    /// Earlier versions did not keep these.
    pub(crate) counters: Option<Counters>,
    /// The bytes of each partition that it reads, once they are known exactly.
    pub(crate) partitions: Vec<Option<u64>>,
    pub(crate) skew: Option<Skew>,
    #[serde(skip)]
    #[cfg_attr(not(feature = "web"), expect(dead_code))]
    pub(crate) sizes: Vec<PartitionBytes>,
    /// Whether more data is still to come into its partitions.
    #[serde(skip)]
    #[cfg_attr(not(feature = "web"), expect(dead_code))]
    pub(crate) is_growing: bool,
    /// Whether the sizes of its tasks are known. A job that ended before a recovery has lost them.
    #[serde(skip)]
    has_weights: bool,
    #[serde(skip)]
    items: ItemCounts,
    #[serde(skip)]
    pub(crate) row: GraphRow,
}

#[derive(Clone, Serialize)]
pub(crate) struct InputView {
    pub(crate) stage: u32,
    pub(crate) kind: &'static str,
}

impl StageView {
    pub(crate) fn all_of(job: &JobStatus) -> Vec<Self> {
        let rows = graph::lay_out(&job.stages).into_iter().enumerate();
        rows.map(|(position, row)| Self::new(job, position, row))
            .collect()
    }

    fn new(job: &JobStatus, position: usize, row: GraphRow) -> Self {
        let stage = &job.stages[position];
        let state = StageState::of(job, position);
        let inputs = stage.inputs.iter().map(|edge| InputView {
            stage: edge.stage,
            kind: match edge.kind {
                EdgeKind::Shuffle { .. } => "shuffle",
                EdgeKind::Broadcast => "broadcast",
            },
        });
        let sizes = match state {
            StageState::Empty => Vec::new(),
            _ => skew::sizes(stage),
        };
        let is_growing = !has_finished_inputs(job, stage);
        Self {
            name: stage.name.clone(),
            steps: stage.steps.clone(),
            inputs: inputs.collect(),
            finished: stage.is_finished,
            state,
            tasks: TaskProgress::of(stage),
            counters: stage.counters.clone(),
            partitions: skew::exact_bytes(stage),
            skew: Skew::of(stage, &sizes, is_growing),
            is_growing,
            sizes,
            has_weights: stage.weight_total > 0,
            items: stage.items,
            row,
        }
    }

    /// Its steps, or else its name. They are escaped, as are all of these words.
    pub(crate) fn shown_steps(&self) -> Vec<String> {
        if self.steps.is_empty() {
            return vec![text::line(&self.name)];
        }
        self.steps.iter().map(|step| text::line(step)).collect()
    }

    pub(crate) fn steps_on_one_line(&self) -> String {
        self.shown_steps().join(STEP_SEPARATOR)
    }

    /// Whether a bar and a percentage say anything of it.
    pub(crate) fn has_percentage(&self) -> bool {
        match self.state {
            StageState::Ready | StageState::Running => true,
            StageState::Stopped => self.has_weights,
            _ => false,
        }
    }

    /// How far its tasks are. Their number is left out while it may still change.
    pub(crate) fn tasks_in_words(&self) -> String {
        let tasks = &self.tasks;
        let total = text::count(tasks.total, "task");
        let mut words = match self.state {
            StageState::Waiting => return "waiting".into(),
            StageState::NotStarted => return "not started".into(),
            StageState::Empty => return "no data".into(),
            StageState::Finished if tasks.completed == tasks.total => return total,
            _ => format!("{}/{total}", HumanCount(tasks.completed)),
        };
        if self.has_percentage() {
            words = format!("{}%  {words}", tasks.percent());
        }
        if self.items.total > 0 {
            let items = text::count(self.items.total, "slow item");
            words += &format!(", {}/{items}", HumanCount(self.items.done));
        }
        words
    }

    /// All that there is to say of its tasks. `took` is how long it ran, if that is known.
    pub(crate) fn tasks_in_full(&self, took: Option<String>) -> String {
        let mut words = self.tasks_in_words();
        if let Some(took) = took {
            words += &format!(" in {took}");
        }
        if let Some(activity) = self.activity() {
            words += &format!(", {activity}");
        }
        words
    }

    /// What else there is to say of its tasks.
    pub(crate) fn activity(&self) -> Option<String> {
        let tasks = &self.tasks;
        match self.state {
            StageState::Running => Some(format!("{} running", HumanCount(tasks.running))),
            StageState::Stopped => Some("stopped".into()),
            StageState::Finished => {
                text::nonzero_count(tasks.total - tasks.completed, "lost output")
            }
            _ => None,
        }
    }

    /// A clause for each thing that its finished tasks have done with data.
    pub(crate) fn figures(&self) -> Vec<String> {
        let Some(counters) = &self.counters else {
            return Vec::new();
        };
        let mut figures = facts::of_stage(counters);
        if !self.finished
            && let Some(first) = figures.first_mut()
        {
            first.insert_str(0, "so far ");
        }
        figures
    }
}

/// How far the tasks of one stage, or of several, have come.
#[derive(Default, Serialize)]
pub(crate) struct TaskProgress {
    pub(crate) total: u64,
    pub(crate) idle: u64,
    pub(crate) running: u64,
    pub(crate) completed: u64,
    /// From 0 to 1.
    pub(crate) progress: f64,
}

impl TaskProgress {
    pub(crate) fn of(stage: &StageStatus) -> Self {
        Self::sum([stage])
    }

    /// Each stage counts alike towards `progress`, because one that is not planned has no weight.
    pub(crate) fn sum<'a>(stages: impl IntoIterator<Item = &'a StageStatus>) -> Self {
        let mut sum = Self::default();
        let mut stage_count = 0;
        for stage in stages {
            sum.total += u64::from(stage.tasks.total());
            sum.idle += u64::from(stage.tasks.idle);
            sum.running += u64::from(stage.tasks.running);
            sum.completed += u64::from(stage.tasks.completed);
            sum.progress += fraction_done(stage);
            stage_count += 1;
        }
        if stage_count == 0 {
            sum.progress = 1.0;
        } else {
            sum.progress /= f64::from(stage_count);
        }
        sum
    }

    /// Rounded down, so that 100 means done.
    pub(crate) fn percent(&self) -> u64 {
        (self.progress * 100.0) as u64
    }
}

/// Goes by weight where the stage has any, and else by tasks.
fn fraction_done(stage: &StageStatus) -> f64 {
    let tasks = stage.tasks;
    if tasks.completed == tasks.total() {
        1.0
    } else if stage.weight_total == 0 {
        f64::from(tasks.completed) / f64::from(tasks.total())
    } else {
        (stage.weight_done as f64 / stage.weight_total as f64).min(MAX_UNFINISHED_PROGRESS)
    }
}

#[cfg(test)]
mod tests {
    use mr_core::Edge;

    use super::*;
    use crate::counter;
    use crate::fixtures::{job, mapping_job, reading, shuffling};

    #[test]
    fn partial_figures_say_so_and_unplanned_tasks_are_not_counted() {
        let mut job = mapping_job();
        job.stages[0].counters = Some([(counter::RUNS.into(), 1)].into());
        let stages = StageView::all_of(&job);
        assert_eq!(stages[0].tasks_in_words(), "99%  7/8 tasks");
        assert_eq!(stages[0].figures(), ["so far spilled 1 run to disk"]);
        assert_eq!(stages[1].tasks_in_words(), "waiting");
        job.ended = Some(1);
        assert_eq!(StageView::all_of(&job)[1].tasks_in_words(), "not started");
    }

    #[test]
    fn a_stage_without_data_is_not_skewed_by_what_it_never_read() {
        let mut join = shuffling("join", 1, 1, &[None, None]);
        join.expected_bytes = vec![1 << 30, 0];
        join.counters = Some(Counters::new());
        let stages = StageView::all_of(&job(vec![reading("read", 1, 1), join]));
        assert_eq!(stages[1].tasks_in_words(), "no data");
        assert!(stages[1].skew.is_none());
    }

    #[test]
    fn a_sample_has_had_data_unless_it_has_no_tasks() {
        let words_for = |tasks| {
            let mut sample = reading("sample", tasks, tasks);
            sample.counters = Some(Counters::new());
            let mut map = reading("map", 1, 1);
            map.inputs = vec![Edge::broadcast(0)];
            StageView::all_of(&job(vec![sample, map]))[0].tasks_in_words()
        };
        assert_eq!(words_for(1), "1 task");
        assert_eq!(words_for(0), "no data");
    }
}

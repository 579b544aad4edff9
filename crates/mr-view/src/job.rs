//! One job, summed up over its stages.

use indicatif::HumanCount;
use mr_core::{Counters, History, JobStatus, Millis, Phase};
use serde::Serialize;

use crate::skew::Skew;
use crate::stage::{STEP_SEPARATOR, StageRole, StageState, StageView, TaskProgress};
use crate::text;

/// A list of jobs cuts each one's steps to this many columns.
const MAX_OUTLINE_WIDTH: usize = 80;

/// A job as the document holds it.
#[derive(Serialize)]
pub(crate) struct JobView {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) output: Option<String>,
    pub(crate) phase: String,
    pub(crate) waiting: bool,
    pub(crate) started: Millis,
    pub(crate) ended: Option<Millis>,
    pub(crate) elapsed_ms: Millis,
    pub(crate) stages: Vec<StageView>,
    pub(crate) maps: TaskProgress,
    pub(crate) reduces: TaskProgress,
    pub(crate) reducers: Reducers,
    pub(crate) retries: u64,
    pub(crate) backups: u64,
    pub(crate) history: History,
    pub(crate) counters: Counters,
    /// Those of the skewed stage, or else of the first stage that has any.
    partitions: Vec<Option<u64>>,
    /// The largest skewed partition of any stage.
    pub(crate) skew: Option<Skew>,
    pub(crate) error: Option<String>,
    #[serde(skip)]
    pub(crate) lacks_workers: bool,
}

impl JobView {
    pub(crate) fn new(job: &JobStatus, now: Millis) -> Self {
        let stages = StageView::all_of(job);
        let most_skewed = stages
            .iter()
            .filter(|stage| stage.skew.is_some())
            .max_by_key(|stage| stage.skew.as_ref().map(|skew| skew.bytes));
        let first_partitioned = stages.iter().find(|stage| !stage.partitions.is_empty());
        let partitions = match most_skewed.or(first_partitioned) {
            Some(stage) => stage.partitions.clone(),
            None => Vec::new(),
        };
        let skew = most_skewed.and_then(|stage| stage.skew.clone());
        let error = match &job.outcome {
            Some(Err(error)) => Some(error.to_string()),
            _ => None,
        };
        Self {
            id: job.id.to_string(),
            name: job.name.clone(),
            output: job.output.clone(),
            phase: phase_name(job).to_owned(),
            waiting: job.is_waiting,
            started: job.started,
            ended: job.ended,
            elapsed_ms: job.ended.unwrap_or(now).saturating_sub(job.started),
            stages,
            maps: TaskProgress::sum(StageRole::Map.stages(job)),
            reduces: TaskProgress::sum(StageRole::Reduce.stages(job)),
            reducers: Reducers::of(job),
            retries: job.retries,
            backups: job.backups,
            history: job.history,
            counters: job.counters.clone(),
            partitions,
            skew,
            error,
            lacks_workers: job.workers == 0 && matches!(Activity::of(job), Activity::Stage(_)),
        }
    }

    /// Its steps on one short line, which tells it from other jobs of the same name. It is escaped.
    pub(crate) fn outline(&self) -> String {
        let mut stages = Vec::new();
        for stage in &self.stages {
            if !stage.steps.is_empty() && stage.state != StageState::Empty {
                stages.push(stage.steps_on_one_line());
            }
        }
        let outline = stages.join(STEP_SEPARATOR);
        console::truncate_str(&outline, MAX_OUTLINE_WIDTH, "…").into_owned()
    }

    /// One of its numbers of retries and backups, as far as that is known.
    pub(crate) fn extra_attempts(&self, count: u64) -> String {
        if !self.history.may_miss_retries {
            HumanCount(count).to_string()
        } else if count == 0 {
            "unknown".into()
        } else {
            format!("at least {}", HumanCount(count))
        }
    }

    /// Its retries and backups as clauses of a sentence. Those that it has not had are left out.
    pub(crate) fn extra_attempt_clauses(&self) -> Vec<String> {
        let mut clauses = Vec::new();
        for (count, thing) in [(self.retries, "retry"), (self.backups, "backup")] {
            if count > 0 {
                let number = self.extra_attempts(count);
                clauses.push(format!("{number} {}", text::noun(count, thing)));
            }
        }
        clauses
    }

    /// Its skew in words. The stage is named if several read partitions.
    pub(crate) fn skew_clauses(&self) -> Vec<String> {
        let stages = self.stages.iter();
        let partitioned = stages.filter(|stage| !stage.partitions.is_empty());
        let names_stage = partitioned.count() > 1;
        match &self.skew {
            Some(skew) => skew.clauses(names_stage),
            None => Vec::new(),
        }
    }
}

/// Reducers as users count them: one for each partition, however many tasks read the partitions.
#[derive(Default, Serialize)]
pub(crate) struct Reducers {
    pub(crate) total: u64,
    pub(crate) completed: u64,
    /// Whether tasks stand in for partitions that are not kept.
    #[serde(skip)]
    pub(crate) counts_tasks: bool,
}

impl Reducers {
    fn of(job: &JobStatus) -> Self {
        let mut reducers = Self::default();
        for stage in StageRole::Reduce.stages(job) {
            if stage.partitions.is_empty() {
                // Of a job that ended before a recovery, only the tasks are still known.
                reducers.total += u64::from(stage.tasks.total());
                reducers.completed += u64::from(stage.tasks.completed);
                reducers.counts_tasks = true;
                continue;
            }
            let partitions = stage.partitions.iter();
            let completed = partitions.filter(|read| stage.is_finished || read.is_some());
            reducers.total += stage.partitions.len() as u64;
            reducers.completed += completed.count() as u64;
        }
        reducers
    }
}

/// What a job is doing.
#[derive(Clone, Copy)]
pub(crate) enum Activity {
    /// The stage at this position is the first that is not finished.
    Stage(usize),
    /// It has not ended, but does nothing until it is submitted again.
    Waiting,
    Finishing,
    Succeeded,
    Failed,
    Cancelled,
}

impl Activity {
    pub(crate) fn of(job: &JobStatus) -> Self {
        match job.phase {
            Phase::Running if job.is_waiting => Self::Waiting,
            Phase::Running => first_unfinished_stage(job).map_or(Self::Finishing, Self::Stage),
            Phase::Finishing => Self::Finishing,
            Phase::Succeeded => Self::Succeeded,
            Phase::Failed => Self::Failed,
            Phase::Cancelled => Self::Cancelled,
        }
    }
}

pub(crate) fn first_unfinished_stage(job: &JobStatus) -> Option<usize> {
    job.stages.iter().position(|stage| !stage.is_finished)
}

/// For a running job this is the name of a stage, which may be a user's text.
pub(crate) fn phase_name(job: &JobStatus) -> &str {
    match Activity::of(job) {
        Activity::Stage(position) => &job.stages[position].name,
        Activity::Waiting => "waiting",
        Activity::Finishing => "finishing",
        Activity::Succeeded => "succeeded",
        Activity::Failed => "failed",
        Activity::Cancelled => "cancelled",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{MIB, job, mapping_job, reading, shuffling};

    fn json_of(job: &JobStatus) -> Value {
        serde_json::to_value(JobView::new(job, 0)).unwrap()
    }

    #[test]
    fn a_sample_is_neither_a_map_nor_a_reducer() {
        let mut job = mapping_job();
        job.stages.insert(0, reading("sample", 1, 1));
        let view = json_of(&job);
        assert_eq!(view["phase"], "map");
        assert_eq!(
            view["maps"],
            json!({"total": 8, "idle": 0, "running": 1, "completed": 7, "progress": 0.99})
        );
        assert_eq!(
            view["reduces"],
            json!({"total": 10, "idle": 10, "running": 0, "completed": 0, "progress": 0.0})
        );
        assert_eq!(view["stages"][0]["name"], "sample");
    }

    #[test]
    fn a_way_that_was_not_taken_is_not_counted() {
        let mut unused = reading("unused", 3, 3);
        unused.counters = Some(Counters::new());
        let view = json_of(&job(vec![unused.clone(), reading("read", 2, 2)]));
        assert_eq!(view["maps"]["total"], 2);
        assert_eq!(json_of(&job(vec![unused]))["maps"]["total"], 3);
    }

    #[test]
    fn a_graph_is_summed_up_and_shows_its_skewed_stage() {
        let view = json_of(&job(vec![
            reading("left", 2, 2),
            reading("right", 3, 3),
            shuffling("join", 1, 1, &[Some(5), Some(5), Some(5)]),
            shuffling("top", 2, 3, &[Some(1), Some(MIB), None]),
        ]));
        assert_eq!(view["phase"], "top");
        assert_eq!(view["maps"]["total"], 5);
        assert_eq!(view["reduces"]["total"], 4);
        assert_eq!(view["reducers"], json!({"total": 6, "completed": 5}));
        assert_eq!(view["skew"]["stage"], "top");
        assert_eq!(view["partitions"], json!([1, MIB, null]));
    }

    #[test]
    fn a_waiting_job_does_not_pass_for_a_running_one() {
        let mut job = mapping_job();
        job.is_waiting = true;
        assert_eq!(phase_name(&job), "waiting");
        job.phase = Phase::Failed;
        assert_eq!(phase_name(&job), "failed");
    }
}

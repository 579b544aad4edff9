//! What a journal says, worked out from the documentation of its entries.

use std::{collections::BTreeMap, rc::Rc};

use mr_core::{
    AttemptId, Counters, Entry, JobError, JobId, JobPlan, Rest, Stretch, Task, Tasks, Winner,
    journal::CompletedRecord,
};

use super::{Checked, ensure};
use crate::work::{self, CHECKSUM, ModelResult, ModelValue, TASKS};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    pub epoch: u32,
    pub open: BTreeMap<JobId, OpenJob>,
    pub ended: BTreeMap<JobId, Result<(), JobError>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OpenJob {
    pub plan: Rc<JobPlan>,
    /// For each stage that is planned, the winner of each task that has one.
    pub stages: Vec<Option<Vec<Option<Win>>>>,
    /// The stretch of each task that does not have all items of a planned one.
    stretches: BTreeMap<Task, Stretch>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Win {
    pub attempt: AttemptId,
    pub digest: u64,
    pub made: ModelResult,
}

impl Ledger {
    pub fn of(journal: &[Entry]) -> Checked<Self> {
        let mut ledger = Self::default();
        for entry in journal {
            ledger.apply(entry)?;
        }
        Ok(ledger)
    }

    pub fn apply(&mut self, entry: &Entry) -> Checked {
        match entry {
            Entry::Epoch(epoch) => {
                ensure!(*epoch > self.epoch, "epoch {epoch} was used before");
                self.epoch = *epoch;
            }
            Entry::Submitted(record) => {
                let job = record.job;
                ensure!(!self.ended.contains_key(&job), "job {job} began again");
                let plan = record.clone().into_plan();
                let open = self
                    .open
                    .entry(job)
                    .or_insert_with(|| OpenJob::new(plan.clone()));
                ensure!(
                    open.plan.stages == plan.stages,
                    "job {job} changed its stages"
                );
                open.plan = Rc::new(plan);
            }
            Entry::Planned {
                job,
                stage,
                portions,
            } => {
                let tasks = &mut self.job_mut(*job)?.stages[*stage as usize];
                ensure!(tasks.is_none(), "stage {stage} was planned twice");
                *tasks = Some(vec![None; portions.len()]);
            }
            Entry::Completed(record) => self.job_mut(record.job)?.complete(record)?,
            Entry::Cut { job, task, rest } => self.job_mut(*job)?.cut(*task, rest)?,
            Entry::Measured { .. } => {}
            Entry::Ended(record) => {
                self.open.remove(&record.job);
                let earlier = self.ended.insert(record.job, record.outcome.clone());
                ensure!(earlier.is_none(), "job {} ended twice", record.job);
            }
        }
        Ok(())
    }

    pub fn job(&self, job: JobId) -> Checked<&OpenJob> {
        let open = self.open.get(&job);
        open.ok_or_else(|| format!("job {job} is not open in the journal"))
    }

    fn job_mut(&mut self, job: JobId) -> Checked<&mut OpenJob> {
        let open = self.open.get_mut(&job);
        open.ok_or_else(|| format!("an entry names job {job}, which is not open"))
    }
}

impl OpenJob {
    fn new(plan: JobPlan) -> Self {
        let stages = plan.stages.iter().map(|stage| match &stage.tasks {
            Tasks::Listed(weights) => Some(vec![None; weights.len()]),
            Tasks::ByPartition { .. } | Tasks::ByPartitionPlus(_) => None,
        });
        Self {
            stages: stages.collect(),
            stretches: BTreeMap::new(),
            plan: Rc::new(plan),
        }
    }

    fn cut(&mut self, task: Task, rest: &Rest) -> Checked {
        ensure!(
            self.win(task).is_none(),
            "{task} was cut after it had a winner"
        );
        let Stretch { planned, items } = self.stretch(task);
        let grains = (rest.items.end - rest.items.start).div_ceil(rest.grain);
        let count = grains.min(rest.tasks.into());
        let mut bounds = vec![items.start];
        bounds.extend((0..count).map(|new| rest.items.start + grains * new / count * rest.grain));
        bounds.extend(&rest.uncounted);
        bounds.push(items.end);

        let Some(tasks) = &mut self.stages[task.stage as usize] else {
            return Err(format!("{task} was cut before its stage was planned"));
        };
        for (position, pair) in bounds.windows(2).enumerate() {
            let mut owner = task;
            if position > 0 {
                owner.index = tasks.len() as u32;
                tasks.push(None);
            }
            let items = pair[0]..pair[1];
            self.stretches.insert(owner, Stretch { planned, items });
        }
        Ok(())
    }

    pub fn stretch(&self, task: Task) -> Stretch {
        let stretch = self.stretches.get(&task).cloned();
        stretch.unwrap_or(Stretch::whole(task.index))
    }

    /// A stage's tasks, in the order of their items.
    pub fn in_order(&self, stage: u32) -> Vec<Task> {
        let indexes = 0..self.tasks(stage).len() as u32;
        let mut tasks: Vec<Task> = indexes.map(|index| Task::new(stage, index)).collect();
        tasks.sort_by_key(|&task| (self.stretch(task).planned, self.stretch(task).items.start));
        tasks
    }

    fn complete(&mut self, record: &CompletedRecord) -> Checked {
        let task = record.task;
        let Some(tasks) = &mut self.stages[task.stage as usize] else {
            return Err(format!("{task} won before its stage was planned"));
        };
        ensure!(
            (task.index as usize) < tasks.len(),
            "{task} won, though the journal has no such task"
        );
        let win = Win {
            attempt: record.attempt,
            digest: record.digest,
            made: ModelResult::decode(&record.result),
        };
        let Some(replaced) = tasks[task.index as usize].replace(win) else {
            return Ok(());
        };
        ensure!(
            replaced.digest != win.digest,
            "{task} lost its winner for no reason"
        );
        for stage in self.descendants(task.stage) {
            if let Some(tasks) = &mut self.stages[stage as usize] {
                tasks.fill(None);
            }
        }
        Ok(())
    }

    pub fn stage_numbers(&self) -> std::ops::Range<u32> {
        0..self.stages.len() as u32
    }

    pub fn has_partitions(&self, stage: u32) -> bool {
        self.plan.stages[stage as usize].partitions > 0
    }

    /// The stages that read this one directly.
    pub fn readers(&self, stage: u32) -> impl Iterator<Item = u32> {
        self.stage_numbers().filter(move |&reader| {
            let mut inputs = self.plan.stages[reader as usize].inputs.iter();
            inputs.any(|edge| edge.stage == stage)
        })
    }

    pub fn descendants(&self, stage: u32) -> Vec<u32> {
        let mut found = vec![stage];
        for later in stage + 1..self.stages.len() as u32 {
            let mut inputs = self.plan.stages[later as usize].inputs.iter();
            if inputs.any(|edge| found.contains(&edge.stage)) {
                found.push(later);
            }
        }
        found.split_off(1)
    }

    /// The winner of each of a stage's tasks, of which there are none before it is planned.
    pub fn tasks(&self, stage: u32) -> &[Option<Win>] {
        self.stages[stage as usize].as_deref().unwrap_or_default()
    }

    pub fn wins(&self, stage: u32) -> impl Iterator<Item = &Win> {
        self.tasks(stage).iter().flatten()
    }

    pub fn win(&self, task: Task) -> Option<Win> {
        *self.tasks(task.stage).get(task.index as usize)?
    }

    pub fn is_finished(&self, stage: u32) -> bool {
        self.stages[stage as usize].is_some() && self.tasks(stage).iter().all(Option::is_some)
    }

    pub fn is_computed(&self) -> bool {
        self.stage_numbers().all(|stage| self.is_finished(stage))
    }

    pub fn winners(&self, stage: u32) -> impl Iterator<Item = Winner> {
        let tasks = self.in_order(stage).into_iter();
        tasks.filter_map(|task| self.win(task)).map(|win| Winner {
            attempt: win.attempt,
            result: win.made.encode(),
        })
    }

    /// Checks that these counters cover each winner once, and nothing else.
    pub fn check_counters(&self, counters: &Counters) -> Checked {
        let mut tasks = 0;
        let mut checksum = 0;
        for win in self.stage_numbers().flat_map(|stage| self.wins(stage)) {
            tasks += 1;
            checksum += work::checksum(win.digest);
        }
        let counted = |name| counters.get(name).copied().unwrap_or(0);
        ensure!(
            counted(TASKS) == tasks && counted(CHECKSUM) == checksum,
            "the counters {counters:?} do not cover the {tasks} valid winners once each"
        );
        Ok(())
    }

    /// Evaluates the job stage by stage and partition by partition, with no regard to how its tasks
    /// were planned, and checks that the winners add up to the same. Only their whims are taken on
    /// trust, so this holds only if all readers of an output read one version of it.
    pub fn check_against_sequential_run(&self) -> Checked {
        let mut totals: Vec<ModelValue> = Vec::new();
        for (stage, plan) in (0..).zip(&self.plan.stages) {
            let sums: Vec<ModelValue> = plan
                .inputs
                .iter()
                .map(|edge| totals[edge.stage as usize])
                .collect();
            let units = match plan.inputs.iter().find(|edge| work::is_shuffle(edge)) {
                Some(edge) => self.plan.stages[edge.stage as usize].partitions,
                None => {
                    let tasks = self.in_order(stage).into_iter();
                    tasks
                        .filter(|&task| self.stretch(task).items.start == 0)
                        .count() as u32
                }
            };
            let mut expected: ModelValue = self.wins(stage).map(|win| win.made.whim).sum();
            for index in 0..units {
                expected += work::unit(&self.plan, stage, index, &sums);
            }
            let actual: ModelValue = self.wins(stage).map(|win| win.made.total).sum();
            ensure!(
                actual == expected,
                "stage {stage} differs from a sequential run"
            );
            totals.push(expected);
        }
        Ok(())
    }
}

//! One job: which tasks have winners, where their outputs are, and which may run next.

mod crew;
mod pace;
mod stage;
mod tally;
mod task;

use alloc::{boxed::Box, sync::Arc, vec::Vec};

use crew::Crew;
use stage::Stage;
use tally::Tally;
use task::Win;
pub use task::{Location, Runner, TaskState};

use crate::{
    Assignment, AttemptId, JobError, JobPlan, Millis, Output, Source, Task, Winner, WorkerId,
};

#[derive(Debug)]
pub struct Job {
    pub plan: JobPlan,
    pub started: Millis,
    pub state: State,
    /// The job stands still until the journal is durable up to this sequence number.
    pub gate: u64,
    pub sample: Stage,
    pub maps: Stage,
    pub reduces: Stage,
    pub crew: Crew,
    pub tally: Tally,
    /// Its running attempts.
    pub running: usize,
    pub last_assigned: Option<AttemptId>,
    pub retries: u64,
    pub backups: u64,
    pub weight_total: u128,
    /// The weight of its completed maps.
    pub weight_done: u128,
    /// Shared by every map's assignment.
    sample_result: Arc<[u8]>,
    /// Shared by every reducer's assignment, until some map's output moves.
    sources: Option<Arc<[Source]>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum State {
    Running,
    /// The final tasks have winners, which are not durable yet.
    Computed,
    Publishing,
    /// The end is decided, but not durable yet.
    Ending {
        at: Millis,
        outcome: Result<(), JobError>,
    },
}

impl Job {
    pub fn new(plan: JobPlan, started: Millis) -> Self {
        Self {
            started,
            state: State::Running,
            gate: 0,
            sample: Stage::new(plan.sample.into()),
            maps: Stage::new(
                plan.map_weights
                    .len()
                    .try_into()
                    .expect("map indexes are 32 bits"),
            ),
            reduces: Stage::new(plan.reducers),
            crew: Crew::default(),
            tally: Tally::default(),
            running: 0,
            last_assigned: None,
            retries: 0,
            backups: 0,
            weight_total: plan
                .map_weights
                .iter()
                .map(|&weight| u128::from(weight))
                .sum(),
            weight_done: 0,
            sample_result: Arc::default(),
            sources: None,
            plan,
        }
    }

    pub fn task(&self, task: Task) -> Option<&TaskState> {
        match task {
            Task::Sample => self.sample.tasks().first(),
            Task::Map(index) => self.maps.tasks().get(index as usize),
            Task::Reduce(index) => self.reduces.tasks().get(index as usize),
        }
    }

    /// Every task, in the order of the stages.
    pub fn tasks(&self) -> impl Iterator<Item = (Task, &TaskState)> {
        let sample = self
            .sample
            .tasks()
            .iter()
            .map(|state| (Task::Sample, state));
        let maps = (0..).map(Task::Map).zip(self.maps.tasks());
        sample
            .chain(maps)
            .chain((0..).map(Task::Reduce).zip(self.reduces.tasks()))
    }

    pub fn stage(&mut self, task: Task) -> &mut Stage {
        match task {
            Task::Sample => &mut self.sample,
            Task::Map(_) => &mut self.maps,
            Task::Reduce(_) => &mut self.reduces,
        }
    }

    /// Changes anything about a task but its location.
    pub fn update<R>(&mut self, task: Task, change: impl FnOnce(&mut TaskState) -> R) -> R {
        let index = match task {
            Task::Sample => 0,
            Task::Map(index) | Task::Reduce(index) => index,
        };
        self.stage(task).update(index, change)
    }

    pub fn relocate(&mut self, task: Task, location: Location) {
        let (was_completed, completed) = self.update(task, |state| {
            let was_completed = state.is_completed();
            state.location = location;
            (was_completed, state.is_completed())
        });
        if let Task::Map(_) = task {
            let weight = u128::from(self.weight(task));
            self.weight_done += weight * u128::from(completed);
            self.weight_done -= weight * u128::from(was_completed);
            self.sources = None;
        }
    }

    /// Relocates every map output that `worker` holds, and returns those maps.
    pub fn relocate_held(&mut self, worker: WorkerId, to: impl Fn(Source) -> Location) -> Vec<u32> {
        let maps: Vec<u32> = self.maps.held_by(worker).collect();
        for &map in &maps {
            let source = self.maps.tasks()[map as usize]
                .location
                .source()
                .expect("it is held");
            self.relocate(Task::Map(map), to(source));
        }
        maps
    }

    pub fn weight(&self, task: Task) -> u64 {
        if let Task::Map(index) = task {
            self.plan.map_weights[index as usize]
        } else {
            1
        }
    }

    /// Whether the task's output stays on its worker for reducers to fetch.
    pub fn is_shuffled(&self, task: Task) -> bool {
        matches!(task, Task::Map(_)) && self.plan.reducers > 0
    }

    /// Makes `attempt` the winner, live and on replay alike. If the task had one, every reducer's
    /// result was computed from data that no longer counts, and is voided.
    pub fn crown(&mut self, task: Task, attempt: AttemptId, output: &Output) {
        let win = Win {
            attempt,
            digest: output.digest,
            result: output.result.as_slice().into(),
            counters: self.tally.add(&output.counters),
            partition: output.partition.clone().map(Box::new),
        };
        if task == Task::Sample {
            self.sample_result = output.result.as_slice().into();
        }
        let Some(old) = self.update(task, |state| state.winner.replace(Box::new(win))) else {
            return;
        };
        self.tally.subtract(&old.counters);
        for reducer in (0..self.plan.reducers).map(Task::Reduce) {
            self.relocate(reducer, Location::Nowhere);
            if let Some(voided) = self.update(reducer, |state| state.winner.take()) {
                self.tally.subtract(&voided.counters);
            }
        }
    }

    /// The tasks that want a slot and may have one, most urgent first.
    pub fn wanted(&self) -> impl Iterator<Item = Task> {
        // A lost map is remade only for a reducer that has yet to start: a running one may have
        // fetched it already, and comes back to the queue if not.
        let maps_wanted = !self.maps.all_won() || self.reduces.queue().next().is_some();
        let (stage, name): (_, fn(u32) -> Task) = if !self.sample.all_won() {
            (&self.sample, |_| Task::Sample)
        } else if maps_wanted && !self.maps.all_available() {
            (&self.maps, Task::Map)
        } else {
            (&self.reduces, Task::Reduce)
        };
        stage.queue().map(name)
    }

    pub fn assignment(&mut self, task: Task, attempt: AttemptId) -> Assignment {
        let (sample, sources) = match task {
            Task::Sample => Default::default(),
            Task::Map(_) => (self.sample_result.clone(), Arc::default()),
            Task::Reduce(_) => {
                let source =
                    |map: &TaskState| map.location.source().expect("reducers wait for every map");
                let sources = self
                    .sources
                    .get_or_insert_with(|| self.maps.tasks().iter().map(source).collect());
                (Arc::default(), sources.clone())
            }
        };
        Assignment {
            job: self.plan.id,
            task,
            attempt,
            sample,
            sources,
        }
    }

    pub fn is_computed(&self) -> bool {
        self.sample.all_won() && self.maps.all_won() && self.reduces.all_won()
    }

    pub fn winners(&self) -> Vec<Winner> {
        let last = if self.plan.reducers == 0 {
            &self.maps
        } else {
            &self.reduces
        };
        let wins = last
            .tasks()
            .iter()
            .filter_map(|state| state.winner.as_ref());
        wins.map(|win| Winner {
            attempt: win.attempt,
            result: win.result.to_vec(),
        })
        .collect()
    }

    pub fn counter_overrun(&self) -> Option<JobError> {
        let (counter, limit) = self.plan.counter_limit.as_ref()?;
        let total = self.tally.total(counter);
        (total > *limit).then(|| JobError::CounterLimit {
            counter: counter.clone(),
            limit: *limit,
            total,
        })
    }
}

//! What to simulate, and what came of it.

use std::{
    fmt,
    ops::{AddAssign, RangeInclusive},
    panic::{AssertUnwindSafe, catch_unwind},
};

use fastrand::Rng;
use mr_core::{Config, JobId, JobPlan, Millis};
use thiserror::Error;

use crate::{
    Behaviour, Fault, TimedFault, graph,
    world::{TraceSink, World},
};

/// One run of the simulator.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// Decides every delay and every fault.
    pub seed: u64,
    /// The scheduler's settings.
    pub config: Config,
    /// The jobs, submitted a second apart, and how their tasks behave.
    pub jobs: Vec<(JobPlan, Behaviour)>,
    /// How many workers there are.
    pub workers: usize,
    /// How long it takes to replace one that dies.
    pub restart_delay: Millis,
    /// How many slots each has.
    pub slots: usize,
    /// How long a healthy task takes.
    pub task_time: RangeInclusive<Millis>,
    /// The time between heartbeats.
    pub heartbeat: Millis,
    /// The faults to pick from.
    pub faults: Vec<Fault>,
    /// The mean time between faults.
    pub fault_interval: Millis,
    /// More faults, which strike at set times.
    pub timed_faults: Vec<TimedFault>,
    /// When random faults stop, and all faults heal.
    pub heal_at: Millis,
    /// When every job must have ended.
    pub deadline: Millis,
}

/// A run in which every check held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// When the last job ended.
    pub took: Millis,
    /// The events that schedulers handled.
    pub events: u64,
    /// The attempts that they started.
    pub attempts: u64,
    /// The faults injected.
    pub faults: u64,
    /// The jobs that succeeded. The rest were cancelled, or failed for cause.
    pub succeeded: u64,
    /// The times that a job which had stopped was submitted again.
    pub resumed: u64,
    /// The attempts that were started to remake an output.
    pub remade: u64,
    /// The reruns that gave other data, and so voided what had been computed from them.
    pub changed_outputs: u64,
    /// The copies of outputs that were ordered.
    pub copies: u64,
    /// The tasks that were planned with several partitions.
    pub merged: u64,
    /// The tasks that were planned with a piece of a partition.
    pub spread: u64,
    /// The attempts that stopped early, and whose rest became new tasks.
    pub cuts: u64,
}

impl AddAssign for Summary {
    fn add_assign(&mut self, other: Self) {
        self.took += other.took;
        self.events += other.events;
        self.attempts += other.attempts;
        self.faults += other.faults;
        self.succeeded += other.succeeded;
        self.resumed += other.resumed;
        self.remade += other.remade;
        self.changed_outputs += other.changed_outputs;
        self.copies += other.copies;
        self.merged += other.merged;
        self.spread += other.spread;
        self.cuts += other.cuts;
    }
}

/// A check that did not hold.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[error("seed {seed} failed at {at} ms: {message}")]
pub struct Violation {
    /// The seed that replays it.
    pub seed: u64,
    /// The simulated time.
    pub at: Millis,
    /// What was wrong.
    pub message: String,
}

impl Scenario {
    /// Four single-slot workers and the default settings, with no jobs or faults yet.
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            config: Config::default(),
            jobs: Vec::new(),
            workers: 4,
            restart_delay: 1_000,
            slots: 1,
            task_time: 300..=800,
            heartbeat: 250,
            faults: Vec::new(),
            fault_interval: 1_000,
            timed_faults: Vec::new(),
            heal_at: 10_000,
            deadline: 600_000,
        }
    }

    /// A small cluster with one or two random graphs and a random subset of the faults. A subset finds
    /// more than the full set would, since frequent faults hide what needs a run of one rare fault.
    pub fn random(seed: u64) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let share = [0.0, 0.1, 0.1, 0.2, 0.2, 0.4, 0.4, 1.0][rng.usize(..8)];
        let jobs = (0..rng.u64(1..=2))
            .map(|id| graph::random_job(JobId(id), &mut rng))
            .collect();
        Self {
            config: Config {
                silence: 1_200,
                lease: 3_000,
                recovery_grace: 800,
                refusal_grace: 1_500,
                least_tasks: 1,
                ..Config::default()
            },
            jobs,
            workers: rng.usize(1..=4),
            slots: rng.usize(1..=3),
            heartbeat: 500,
            faults: Fault::ALL
                .into_iter()
                .filter(|_| rng.f32() < share)
                .collect(),
            fault_interval: rng.u64(150..=1_000),
            heal_at: rng.u64(2_000..=10_000),
            ..Self::new(seed)
        }
    }

    /// Runs it to the end, or to the first check that fails. A panic counts as one.
    pub fn run(&self) -> Result<Summary, Violation> {
        self.simulate(None)
    }

    /// Like [`run`](Self::run), and gives `line` every fault, event and action.
    pub fn trace(&self, mut line: impl FnMut(fmt::Arguments<'_>)) -> Result<Summary, Violation> {
        self.simulate(Some(&mut line))
    }

    fn simulate<'a>(&'a self, trace: Option<TraceSink<'a>>) -> Result<Summary, Violation> {
        let mut world = World::new(self, trace);
        catch_unwind(AssertUnwindSafe(|| world.run()))
            .unwrap_or_else(|_| Err("the run panicked".into()))
            .map_err(|message| Violation {
                seed: self.seed,
                at: world.now,
                message,
            })
    }

    /// A job's position among the scenario's.
    pub(crate) fn position(&self, id: JobId) -> usize {
        let position = self.jobs.iter().position(|(plan, _)| plan.id == id);
        position.expect("every job comes from the scenario")
    }
}

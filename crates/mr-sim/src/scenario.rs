//! What to simulate, and what came of it.

use std::{
    fmt,
    ops::RangeInclusive,
    panic::{AssertUnwindSafe, catch_unwind},
};

use fastrand::Rng;
use mr_core::{Config, JobId, JobPlan, Millis, Task};
use thiserror::Error;

use crate::{Behaviour, Fault, world::World};

/// One run of the simulator.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// Decides every delay and every fault.
    pub seed: u64,
    /// The scheduler's settings.
    pub config: Config,
    /// The jobs, submitted a second apart, and how their tasks behave.
    pub jobs: Vec<(JobPlan, Behaviour)>,
    /// How many workers there are. One that dies is restarted a second later.
    pub workers: usize,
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
    /// When faults stop and heal.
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
            slots: 1,
            task_time: 300..=800,
            heartbeat: 250,
            faults: Vec::new(),
            fault_interval: 1_000,
            heal_at: 10_000,
            deadline: 600_000,
        }
    }

    /// A small cluster with a few jobs and a random subset of the faults. A subset finds more than
    /// the full set would, since frequent faults hide what needs a run of one rare fault.
    pub fn random(seed: u64) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let share = [0.0, 0.15, 0.15, 0.3, 0.3, 0.5, 0.5, 1.0][rng.usize(..8)];
        let mut jobs: Vec<_> = (0..rng.u64(1..=3))
            .map(|number| random_job(number, &mut rng))
            .collect();
        if let (plan, behaviour) = &mut jobs[0]
            && let Some(last) = plan.map_weights.len().checked_sub(1)
            && rng.u8(..8) == 0
        {
            let task = if plan.reducers > 0 && rng.bool() {
                Task::Reduce(0)
            } else {
                Task::Map(last as u32)
            };
            (plan.max_attempts, *behaviour) = (4, Behaviour::Deadly(task));
        }
        Self {
            config: Config {
                silence: 1_200,
                lease: 3_000,
                recovery_grace: 800,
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

    fn simulate<'a>(
        &'a self,
        trace: Option<&'a mut dyn FnMut(fmt::Arguments<'_>)>,
    ) -> Result<Summary, Violation> {
        let mut world = World::new(self, trace);
        catch_unwind(AssertUnwindSafe(|| world.run()))
            .unwrap_or_else(|_| Err("the run panicked".into()))
            .map_err(|message| Violation {
                seed: self.seed,
                at: world.now,
                message,
            })
    }

    pub(crate) fn job(&self, id: JobId) -> &(JobPlan, Behaviour) {
        self.jobs
            .iter()
            .find(|(plan, _)| plan.id == id)
            .expect("every job comes from the scenario")
    }
}

fn random_job(number: u64, rng: &mut Rng) -> (JobPlan, Behaviour) {
    let plan = JobPlan {
        map_weights: (0..rng.u32(0..=7)).map(|_| rng.u64(0..100)).collect(),
        sample: rng.u8(..3) == 0,
        // Faults cannot use up a thousand attempts, so most jobs have no excuse to fail.
        max_attempts: if rng.u8(..4) == 0 { 4 } else { 1_000 },
        backups: rng.u8(..4) > 0,
        task_timeout: 4_000,
        ..JobPlan::new(JobId(number), "job", 0, rng.u32(0..=4))
    };
    (
        plan,
        if rng.u8(..3) == 0 {
            Behaviour::Varying
        } else {
            Behaviour::Steady
        },
    )
}

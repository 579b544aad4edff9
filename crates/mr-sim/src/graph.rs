//! Random jobs.

use fastrand::Rng;
use mr_core::{Edge, JobId, JobPlan, StagePlan, Task, Tasks};

use crate::{Behaviour, work};

const MAX_STAGES: u32 = 6;
const MAX_LISTED_TASKS: u32 = 4;
const MAX_PARTITIONS: u32 = 4;
/// Faults cannot use up this many attempts, so a job that has them has no excuse to fail.
const AMPLE_ATTEMPTS: u32 = 1_000;
const FEW_ATTEMPTS: u32 = 4;

pub fn random_job(id: JobId, rng: &mut Rng) -> (JobPlan, Behaviour) {
    let mut plan = JobPlan {
        max_attempts: if one_in(3, rng) {
            FEW_ATTEMPTS
        } else {
            AMPLE_ATTEMPTS
        },
        retry_delay: if one_in(3, rng) { 100 } else { 0 },
        backups: !one_in(4, rng),
        task_timeout: 4_000,
        resumable: one_in(3, rng),
        ..JobPlan::of_stages(id, "job", random_stages(rng))
    };
    let stage = rng.usize(..plan.stages.len());
    let has_tasks = plan.stages[stage].tasks != Tasks::Listed(Vec::new());
    let behaviour = if has_tasks && one_in(12, rng) {
        plan.max_attempts = FEW_ATTEMPTS;
        Behaviour::Deadly(Task::new(stage as u32, 0))
    } else if one_in(3, rng) {
        Behaviour::Slow { varies: rng.bool() }
    } else if one_in(2, rng) {
        Behaviour::Varying
    } else {
        Behaviour::Steady
    };
    (plan, behaviour)
}

fn random_stages(rng: &mut Rng) -> Vec<StagePlan> {
    // All shuffles are equally wide, so that any two stages can be joined.
    let partitions = rng.u32(1..=MAX_PARTITIONS);
    let mut stages = Vec::new();
    for _ in 0..rng.u32(1..=MAX_STAGES) {
        let stage = random_stage(&stages, rng);
        stages.push(stage.with_partitions(if one_in(5, rng) { 0 } else { partitions }));
    }
    let edges: Vec<Edge> = stages.iter().flat_map(|it| it.inputs.clone()).collect();
    for (position, stage) in (0..).zip(&mut stages) {
        if edges.iter().all(|edge| edge.stage != position) {
            stage.partitions = 0;
        }
    }
    stages
}

fn random_stage(earlier: &[StagePlan], rng: &mut Rng) -> StagePlan {
    let mut inputs: Vec<Edge> = Vec::new();
    let edges = if earlier.is_empty() || one_in(8, rng) {
        0
    } else {
        rng.u32(1..=3)
    };
    for _ in 0..edges {
        // The later of two picks makes the graphs deep.
        let stage = rng.usize(..earlier.len()).max(rng.usize(..earlier.len())) as u32;
        let edge = if earlier[stage as usize].partitions == 0 || one_in(5, rng) {
            Edge::broadcast(stage)
        } else if one_in(2, rng) {
            Edge::spread(stage, rng.u64(..8_000))
        } else {
            Edge::shuffle(stage)
        };
        inputs.push(edge);
    }
    let tasks = if inputs.iter().any(work::is_shuffle) {
        let merge_below = if one_in(3, rng) { 0 } else { rng.u64(..4_000) };
        Tasks::ByPartition { merge_below }
    } else {
        let count = if one_in(10, rng) {
            0
        } else {
            rng.u32(1..=MAX_LISTED_TASKS)
        };
        Tasks::Listed((0..count).map(|_| rng.u64(..100)).collect())
    };
    StagePlan {
        inputs,
        ..StagePlan::with_tasks("stage", tasks)
    }
}

pub fn one_in(times: u32, rng: &mut Rng) -> bool {
    rng.u32(..times) == 0
}

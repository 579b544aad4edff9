//! What the model's tasks compute: just enough that a wrong mix of attempts shows in the output.

use mr_core::{Assignment, Output, Task};

/// How a job's tasks behave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    /// A map always gives the same output.
    Steady,
    /// A map's output depends on the attempt.
    Varying,
    /// This task kills every worker that runs it, so the job must fail.
    Deadly(Task),
    /// The crash test of MIT's 6.5840 lab. Every map, and each of the first four reducers, kills its
    /// worker one time in three and sleeps up to ten seconds one time in three.
    Crashing,
}

/// The counter that each task adds one to.
pub const TASKS: &str = "tasks";
/// The counter that each task adds its [`checksum`] to.
pub const CHECKSUM: &str = "checksum";

/// What an attempt makes, given the digests of the map outputs that it fetched.
pub fn output(assignment: &Assignment, behaviour: Behaviour, fetched: &[u64]) -> Output {
    let digest = match assignment.task {
        // Samples never agree, so maps that were given different ones never do either.
        Task::Sample => assignment.attempt.0,
        Task::Map(map) => {
            let whim = if behaviour == Behaviour::Varying {
                assignment.attempt.0 % 3
            } else {
                0
            };
            let sample = assignment.sample.iter().map(|&byte| byte.into());
            mix([assignment.job.0, map.into(), whim]
                .into_iter()
                .chain(sample))
        }
        Task::Reduce(reducer) => reduce(reducer, fetched.iter().copied()),
    };
    let counters = [(TASKS.into(), 1), (CHECKSUM.into(), checksum(digest))].into();
    Output {
        digest,
        result: digest.to_le_bytes().into(),
        counters,
        partition: None,
    }
}

pub fn reduce(reducer: u32, maps: impl Iterator<Item = u64>) -> u64 {
    mix(maps.chain([reducer.into()]))
}

pub fn checksum(digest: u64) -> u64 {
    digest % 1_000_003
}

fn mix(values: impl Iterator<Item = u64>) -> u64 {
    values.fold(1, |hash, value| {
        (hash ^ value)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(29)
    })
}

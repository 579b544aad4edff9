//! Outputs for which the user names no folder: `-o -` on a cluster, `collect` and `checkpoint`.

mod in_programs;
mod to_stdout;

use crate::harness::{Process, names};
use crate::stage::{Stage, spare_address};

/// A coordinator and a worker, whose scratch files are apart from each other's and the user's.
struct Cluster {
    address: String,
    coordinator: Process,
    _worker: Process,
}

impl Cluster {
    fn start(stage: &Stage) -> Self {
        let address = spare_address();
        Self {
            coordinator: start_coordinator(stage, &address),
            _worker: start_worker(stage, &address),
            address,
        }
    }
}

fn start_coordinator(stage: &Stage, address: &str) -> Process {
    stage.stock(&format!(
        "coordinator --listen {address} --state state --dir ../held"
    ))
}

fn start_worker(stage: &Stage, addresses: &str) -> Process {
    stage.stock(&format!(
        "worker --coordinator {addresses} --slots 2 --dir ../worker"
    ))
}

/// How many outputs the coordinators hold.
fn held(stage: &Stage) -> usize {
    names(&stage.path("../held")).len()
}

#[track_caller]
fn assert_nothing_left(stage: &Stage) {
    assert_eq!(held(stage), 0);
    stage.assert_tidy();
}

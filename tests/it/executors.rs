//! A user's program as the executor of a stock worker.

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{MR, Process, until};
use crate::stage::{Stage, children, has_exited, over_both, spare_address};

/// A standing cluster of stock programs. `vice` goes to the programs that its workers start.
struct StockCluster {
    address: String,
    _coordinator: Process,
    workers: Vec<Process>,
}

impl StockCluster {
    fn start(stage: &Stage, workers: usize, vice: &str) -> Self {
        let address = spare_address();
        let arguments = format!(
            "worker --coordinator {address} --slots 1 --transport {}",
            stage.transport
        );
        let worker = |_| stage.spawn(stage.command(MR, &arguments).env("PUPPET", vice));
        Self {
            _coordinator: stage.coordinator(&address),
            workers: (0..workers).map(worker).collect(),
            address,
        }
    }

    fn run(&self, stage: &Stage, options: &str) -> Process {
        stage.run(&format!(
            "--coordinator {} --no-backups {options}",
            self.address
        ))
    }
}

fn pid(raw: u32) -> Pid {
    Pid::from_raw(raw as i32).unwrap()
}

#[test]
fn outputs_outlive_a_crash_of_the_program() {
    let stage = Stage::new("tcp");
    let cluster = StockCluster::start(&stage, 1, "");
    stage.hold("reduce");
    let run = cluster.run(&stage, "");
    let program = stage.await_calls("start reduce", 1)[0];
    kill_process(pid(program), Signal::KILL).unwrap();
    stage.release("reduce");
    stage.assert_answer(run);
    assert_eq!(stage.calls("start map").len(), 8);
}

#[test]
fn programs_fetch_through_their_workers() {
    over_both(|stage| {
        let cluster = StockCluster::start(stage, 2, "");
        stage.hold("map");
        let run = cluster.run(stage, "");
        let programs = stage.await_calls("start map", 2);
        assert_ne!(programs[0], programs[1]);
        stage.release("map");
        stage.assert_answer(run);
    });
}

#[test]
fn a_call_that_hangs_is_killed() {
    let stage = Stage::new("tcp");
    let cluster = StockCluster::start(&stage, 1, "hangs");
    stage.hold("reduce-9");
    let run = cluster.run(&stage, "--task-timeout 1s --max-attempts 100");
    let hung = stage.await_calls("start map", 1)[0];
    until("the hung program's end", || {
        has_exited(pid(hung)).then_some(())
    });
    stage.release("reduce-9");
    stage.assert_answer(run);
}

#[test]
fn a_task_that_kills_its_program_fails_the_job_and_not_the_worker() {
    let stage = Stage::new("tcp");
    let mut cluster = StockCluster::start(&stage, 1, "dies");
    cluster.run(&stage, "").fails(
        1,
        &[
            "map 1 (in/1) failed on attempt 4",
            "program ended with exit status: 1",
        ],
    );
    assert_eq!(stage.calls("start map-0").len(), 1);
    assert!(cluster.workers[0].child.try_wait().unwrap().is_none());
}

#[test]
fn a_program_dies_with_its_worker() {
    let stage = Stage::new("tcp");
    let mut cluster = StockCluster::start(&stage, 1, "hangs");
    let _run = cluster.run(&stage, "");
    stage.await_calls("start map", 1);
    let programs = children(&cluster.workers[0]);
    assert_eq!(programs.len(), 1);
    cluster.workers.clear();
    until("the program's end", || {
        has_exited(programs[0]).then_some(())
    });
}

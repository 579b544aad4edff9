//! Cost follows the data, and progress survives workers that keep dying.

use std::time::{Duration, Instant};

use mr::jobs::Sort;
use rustix::process::Signal;

use crate::harness::{MR, Sandbox, names, sorted, until};
use crate::stage::{Stage, over_both, spare_address};

fn random_lines(count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count)
        .map(|_| format!("{:099}\n", random.u128(..).reverse_bits()))
        .collect()
}

#[test]
fn small_partitions_share_tasks_and_keep_their_own_files() {
    let sandbox = Sandbox::new();
    let text = random_lines(5_000);
    let input = sandbox.write("in", &text);
    let run = mr::Run::new(Sort)
        .input(input)
        .output(sandbox.path("out"))
        .dir(sandbox.scratch());
    let summary = run
        .split_size(2_000)
        .reducers(1_000)
        .slots(2)
        .run()
        .unwrap();

    let reducers = summary.status.stages.last().unwrap();
    assert!(reducers.tasks.total() < 130, "{:?}", reducers.tasks);
    assert_eq!(reducers.partitions.iter().flatten().count(), 1_000);
    assert_eq!(
        names(&sandbox.path("out")).len(),
        1_000 + ["_SUCCESS"].len()
    );
    assert_eq!(sandbox.output("out"), sorted(&text));
}

#[test]
fn more_slots_than_the_memory_allows_are_not_used() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "b\na\n");
    let mut run = sandbox.mr("run sort in -o out --memory 64M --slots 64");
    assert!(run.succeeds().stderr().contains("using 8 slots and not 64"));
}

#[test]
fn running_out_of_open_files_is_not_taken_for_damage() {
    let sandbox = Sandbox::new();
    sandbox.write("in", random_lines(40_000));
    let mut failures = 0;
    for limit in 12..=24 {
        let job = "run sort in -o out --overwrite --memory 1M --reducers 16 --split-size 200K \
                   --max-attempts 1";
        let script = format!("ulimit -n {limit}; exec {MR} {job}");
        let mut run = sandbox.spawn(sandbox.command("sh", "-c").arg(script));
        if run.wait() != Some(0) {
            failures += 1;
            assert!(run.stderr().contains("`ulimit -n`"), "with {limit} files");
        }
        assert!(!run.stderr().contains("damaged"), "with {limit} files");
    }
    assert!(failures > 0);
}

#[test]
fn a_script_that_cannot_start_for_lack_of_open_files_names_the_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    let mut failures = 0;
    for limit in 16..=30 {
        let job = "run stream in -o out --overwrite --mapper cat --reducer cat --max-attempts 1";
        let script = format!("ulimit -n {limit}; exec {MR} {job}");
        let mut run = sandbox.spawn(sandbox.command("sh", "-c").arg(script));
        if run.wait() != Some(0) {
            failures += 1;
            assert!(run.stderr().contains("`ulimit -n`"), "with {limit} files");
        }
    }
    assert!(failures > 0);
}

#[test]
fn a_slow_map_beside_idle_slots_suggests_splitting_by_lines() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\nb\n");
    let mut command = sandbox.command(MR, "run stream in -o out --slots 2 --mapper");
    let run = sandbox.spawn(command.arg("sleep 600"));
    run.says("--split-lines");
}

#[test]
fn a_frozen_coordinator_is_waited_for() {
    over_both(|stage| {
        let address = spare_address();
        let coordinator = stage.coordinator(&address);
        let _worker = stage.worker(&address);
        stage.await_workers(&address, 1);
        coordinator.signal(Signal::STOP);
        let run = stage.run(&format!("--coordinator {address}"));
        run.says("waiting in case it is busy");
        coordinator.signal(Signal::CONT);
        stage.assert_answer(run);
    });
}

/// Each task takes a second. Every three seconds one of four workers is killed, and its successor
/// finds none of its outputs. Without copies, no reducer would ever find all maps at hand.
#[test]
#[ignore = "takes half a minute, and needs the machine to itself"]
fn a_job_finishes_though_its_workers_keep_being_replaced() {
    const KILL_EVERY: Duration = Duration::from_secs(3);
    over_both(|stage: &Stage| {
        for file in 8..40 {
            stage.write(&format!("in/{file}"), "");
        }
        let job = stage
            .job("--listen 127.0.0.1:0")
            .replace("--reducers 10", "--reducers 8");
        let mut run = stage.spawn(&mut stage.puppet(&job));
        let address = run.address();
        let worker = |number: usize| {
            stage.worker_that(
                "takes-a-second",
                &format!("{address} --dir ../dir-{number}"),
            )
        };
        let mut workers: Vec<_> = (0..4).map(worker).collect();

        let start = Instant::now();
        let mut kills = 0;
        until("the job's end", || {
            if start.elapsed() > KILL_EVERY * (kills as u32 + 1) {
                workers[kills % 4] = worker(4 + kills);
                kills += 1;
            }
            run.child.try_wait().unwrap()
        });
        println!(
            "over {} it took {:.1?}, with {kills} workers killed",
            stage.transport,
            start.elapsed()
        );
        assert!(kills >= 3);
        stage.assert_answer(run);
    });
}

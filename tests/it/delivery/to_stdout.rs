//! `-o -` on a standing cluster.

use mr_core::Phase;
use rustix::process::Signal;

use super::{Cluster, assert_nothing_left, held, start_coordinator, start_worker};
use crate::harness::{MR, Process, sorted, until};
use crate::stage::{Stage, over_both, spare_address};

/// Starts a job whose last reducer waits, and returns when some of its output has been written.
fn start_unfinished(stage: &Stage, addresses: &str) -> Process {
    let ended_before = stage.calls("end reduce").len();
    stage.hold("reduce-9");
    let run = stage.run(&format!("-o - --coordinator {addresses}"));
    stage.await_calls("end reduce", ended_before + 1);
    assert_eq!(held(stage), 1);
    run
}

#[test]
fn a_cluster_prints_what_a_local_run_prints() {
    over_both(|stage| {
        let cluster = Cluster::start(stage);
        let on = format!("--coordinator {}", cluster.address);
        stage.assert_is_answer(&stage.run(&format!("-o - {on}")).succeeds().stdout());
        assert_nothing_left(stage);

        stage.write("in.csv", "k,v\na,1\nb,x\nc,3\na,4\n");
        let sum = "sum --key k --value v in.csv --reducers 5 --format csv --skip-bad 1";
        let mut table = stage.stock(&format!("run {sum} -o - {on}"));
        let printed = table.succeeds().stdout();
        assert_eq!(
            printed,
            stage.mr(&format!("run {sum} -o -")).succeeds().stdout()
        );
        assert_eq!(sorted(printed.split_once('\n').unwrap().1), "a,5\nc,3\n");
        assert!(table.stderr().contains("skipped in.csv"));

        let mut no_match = stage.stock(&format!("run grep nowhere in -o - {on}"));
        assert_eq!(no_match.succeeds().stdout(), "");
        assert_nothing_left(stage);
    });
}

#[test]
fn a_long_output_comes_whole_and_a_closed_pipe_leaves_nothing() {
    over_both(|stage| {
        let cluster = Cluster::start(stage);
        let long: String = (0..3000).map(|n| format!("{n:01000}\n")).collect();
        stage.write("long", &long);
        let job = format!(
            "run sort long --reducers 2 -o - --coordinator {}",
            cluster.address
        );
        assert!(stage.stock(&job).succeeds().stdout() == long);

        let script = format!("\"$0\" {job} --transport {} | head -n 1", stage.transport);
        let mut head = stage.spawn(stage.command("sh", "-c").args([&script, MR]));
        assert_eq!(head.succeeds().stdout(), long[..1001]);
        assert_eq!(head.stderr(), "");
        assert_nothing_left(stage);
    });
}

#[test]
fn a_failure_or_a_cancel_prints_nothing_and_leaves_nothing() {
    over_both(|stage| {
        let cluster = Cluster::start(stage);
        let on = format!("--coordinator {}", cluster.address);
        stage.write("bad", b"\xff");
        stage
            .stock(&format!("run wc bad -o - {on}"))
            .fails(1, &["bad, line 1"]);
        assert_nothing_left(stage);
        stage
            .stock(&format!("run wc in -o - --detach {on}"))
            .fails(2, &["`--detach`"]);

        let mut interrupted = start_unfinished(stage, &cluster.address);
        interrupted.signal(Signal::INT);
        interrupted.fails(1, &["cancelled"]);
        assert_eq!(interrupted.stdout(), "");
        assert_nothing_left(stage);

        let mut cancelled = start_unfinished(stage, &cluster.address);
        let jobs = stage.status(&cluster.address).jobs;
        let job = jobs.iter().find(|job| job.phase == Phase::Running).unwrap();
        stage.stock(&format!("cancel {} {on}", job.id)).succeeds();
        cancelled.fails(1, &["cancelled"]);
        assert_eq!(cancelled.stdout(), "");
        assert_nothing_left(stage);
    });
}

#[test]
fn a_killed_user_ends_the_job_and_leaves_nothing() {
    over_both(|stage| {
        let cluster = Cluster::start(stage);
        start_unfinished(stage, &cluster.address).signal(Signal::KILL);
        until("the removal", || (held(stage) == 0).then_some(()));
        let outcome = stage.status(&cluster.address).jobs.remove(0).outcome;
        let error = outcome.unwrap().unwrap_err().to_string();
        assert!(error.contains("awaited its output"), "{error}");
        assert_nothing_left(stage);
    });
}

#[test]
fn a_takeover_fails_the_job_and_prints_nothing() {
    for signal in [Signal::KILL, Signal::STOP] {
        over_both(|stage| {
            let addresses = [spare_address(), spare_address()];
            let both = addresses.join(",");
            let leader = start_coordinator(stage, &addresses[0]);
            leader.says("leading");
            let _standby = start_coordinator(stage, &addresses[1]);
            let _worker = start_worker(stage, &both);
            let mut run = start_unfinished(stage, &both);

            leader.signal(signal);
            run.fails(1, &["held the job's output", "run the job again"]);
            assert_eq!(run.stdout(), "");
            if signal == Signal::STOP {
                leader.signal(Signal::CONT);
            }
            until("the removal", || (held(stage) == 0).then_some(()));

            stage.release("reduce-9");
            let mut again = stage.run(&format!("-o - --coordinator {both}"));
            stage.assert_is_answer(&again.succeeds().stdout());
            assert_nothing_left(stage);
        });
    }
}

#[test]
fn a_coordinator_that_dies_after_the_job_fails_the_fetch() {
    over_both(|stage| {
        let cluster = Cluster::start(stage);
        let mut run = start_unfinished(stage, &cluster.address);
        run.signal(Signal::STOP);
        stage.release("reduce-9");
        until("the job's end", || {
            stage.status(&cluster.address).jobs.remove(0).outcome
        })
        .unwrap();

        drop(cluster.coordinator);
        let restarted = start_coordinator(stage, &cluster.address);
        restarted.says("leading");
        run.signal(Signal::CONT);
        run.fails(1, &["did not send it", "run the job again"]);
        assert_eq!(run.stdout(), "");
        assert_nothing_left(stage);
    });
}

#[test]
fn a_coordinator_that_is_stopped_removes_what_it_holds() {
    over_both(|stage| {
        let mut cluster = Cluster::start(stage);
        let _run = start_unfinished(stage, &cluster.address);
        cluster.coordinator.signal(Signal::TERM);
        cluster.coordinator.succeeds();
        assert_nothing_left(stage);
    });
}

#[test]
fn a_coordinator_without_a_place_for_outputs_says_so() {
    let stage = Stage::new("tcp");
    stage.write("../held", "a file");
    let address = spare_address();
    let _coordinator = start_coordinator(&stage, &address);
    let mut run = stage.stock(&format!("run wc in -o - --coordinator {address}"));
    run.fails(1, &["cannot hold the job's output", "`--dir`"]);
    stage.assert_tidy();
}

//! Workers and peers that fail, with real processes over both transports.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use mr_transport::Transport;
use rustix::process::Signal;

use crate::harness::{MR, example, names, sorted, until};
use crate::stage::{Stage, children, has_exited, over_both, spare_address};

/// The outputs in the one scratch folder.
fn bodies(stage: &Stage) -> Vec<PathBuf> {
    let folder = stage.scratch().join(&names(&stage.scratch())[0]);
    names(&folder)
        .iter()
        .filter(|name| name.ends_with(".body"))
        .map(|name| folder.join(name))
        .collect()
}

/// The survivor's one slot is taken by a reducer that cannot go on, and the lost maps need it.
#[test]
fn a_killed_workers_tasks_and_outputs_are_made_again() {
    over_both(|stage| {
        ["map-7", "reduce"].iter().for_each(|task| stage.hold(task));
        let (run, address) = stage.listen("--no-backups");
        let doomed = stage.worker(&address);
        stage.await_calls("start map", 8);
        let survivor = stage.worker(&address);
        survivor.says("joined");
        drop(doomed);
        let killed = Instant::now();
        stage.await_calls("start map", 9);
        println!(
            "tasks started again over {} after {:.2?}",
            stage.transport,
            killed.elapsed()
        );
        ["map-7", "reduce"]
            .iter()
            .for_each(|task| stage.release(task));
        stage.assert_answer(run);
        assert_eq!(stage.calls("end map").len(), 15);
    });
}

#[test]
fn reducers_that_wait_for_a_dead_worker_give_up_their_slots() {
    over_both(|stage| {
        stage.hold("reduce");
        let (run, address) = stage.listen("--max-attempts 2");
        let doomed = stage.worker(&address);
        stage.await_calls("start reduce", 1);
        doomed.signal(Signal::STOP);
        let _survivor = stage.worker(&address);
        stage.release("reduce");
        stage.assert_answer(run);
    });
}

#[test]
fn a_restarted_worker_offers_its_predecessors_outputs() {
    over_both(|stage| {
        stage.hold("reduce");
        stage.write("../scratch/notes", "mine");
        let (run, address) = stage.listen("");
        let first = stage.worker(&address);
        stage.await_calls("start reduce", 1);
        drop(first);
        stage.release("reduce");
        stage.worker(&address).succeeds();
        stage.assert_answer(run);
        assert_eq!(
            (stage.calls("start map").len(), names(&stage.scratch())),
            (8, vec!["notes".into()])
        );
    });
}

#[test]
fn damaged_outputs_are_made_again_and_no_reducer_pays() {
    over_both(|stage| {
        stage.hold("reduce");
        let (run, address) = stage.listen("--max-attempts 2 --no-backups -v");
        let first = stage.worker(&address);
        stage.await_calls("start reduce", 1);
        drop(first);
        let bodies = bodies(stage);
        let mut bytes = fs::read(&bodies[0]).unwrap();
        bytes[700] ^= 4;
        fs::write(&bodies[0], &bytes).unwrap();
        fs::write(&bodies[1], &bytes[..900]).unwrap();
        let _holder = stage.worker(&address);
        until("its offers", || {
            (run.stderr().matches(" joined").count() > 1).then_some(())
        });
        let _other = stage.worker(&address);
        stage.release("reduce");
        run.says("missing or damaged");
        stage.assert_answer(run);
        assert_eq!(stage.calls("end map").len(), 10);
    });
}

#[test]
fn a_worker_that_wakes_too_late_changes_nothing() {
    over_both(|stage| {
        ["reduce-0", "reduce-9"]
            .iter()
            .for_each(|task| stage.hold(task));
        let (run, address) = stage.listen("");
        let frozen = stage.worker(&address);
        stage.await_calls("start reduce-0", 1);
        frozen.signal(Signal::STOP);
        stage.release("reduce-0");
        let _other = stage.worker(&address);
        stage.await_calls("end reduce", 9);
        run.says("lease ran out");
        frozen.signal(Signal::CONT);
        until("it to join again", || {
            (frozen.stderr().matches("joined").count() > 1).then_some(())
        });
        stage.release("reduce-9");
        stage.assert_answer(run);
    });
}

#[test]
fn silence_within_the_lease_and_tasks_longer_than_it_cost_nothing() {
    over_both(|stage| {
        stage.hold("map-5");
        let (run, address) = stage.listen("");
        let worker = stage.worker(&address);
        stage.await_calls("start map-5", 1);
        let start = Instant::now();
        worker.signal(Signal::STOP);
        run.says("is silent");
        worker.signal(Signal::CONT);
        until("the lease's length", || {
            (start.elapsed() > Duration::from_secs(11)).then_some(())
        });
        stage.release("map-5");
        stage.assert_answer(run);
        assert_eq!(stage.calls("start").len(), 18);
    });
}

#[test]
fn a_map_that_differs_when_rerun_loses_and_doubles_no_row() {
    over_both(|stage| {
        stage.hold("reduce-5");
        let (mut run, address) = stage.listen("--fickle");
        let first = stage.worker(&format!("{address} --dir elsewhere"));
        stage.await_calls("start reduce-5", 1);
        drop(first);
        stage.release("reduce-5");
        let _second = stage.worker(&address);
        run.succeeds();
        let input = fs::read_to_string(stage.path("in/0"))
            .unwrap()
            .replace(' ', "\n")
            + "\n";
        assert_eq!(sorted(&stage.output("out")), sorted(&input.repeat(8)));
    });
}

/// A worker advertises an address at which nothing listens, or a peer that takes fetches and is silent.
#[test]
fn outputs_that_peers_cannot_fetch_are_made_elsewhere() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    over_both(|stage| {
        stage.hold("reduce");
        let (run, address) = stage.listen("--no-backups");
        let real = spare_address();
        let told = spare_address();
        if stage.transport == "tcp" {
            let transport = mr_transport_tcp::TcpTransport::new(&"s".repeat(32).parse().unwrap());
            let mut listener = runtime.block_on(transport.listen(&told)).unwrap();
            runtime.spawn(async move {
                let mut stream = listener.accept().await.unwrap();
                mr_protocol::answer(&mut stream, 0).await.unwrap();
                std::future::pending::<()>().await
            });
        }
        let _hidden = stage.worker(&format!("{address} --listen {real} --advertise {told}"));
        stage.await_calls("start reduce", 1);
        let other = stage.worker(&address);
        let from = other.says(" as ").split(',').next().unwrap().to_owned();
        run.says(&format!("worker {from} cannot reach worker {told}"));
        stage.release("reduce");
        stage.assert_answer(run);
    });
}

#[test]
fn a_task_that_kills_each_worker_fails_the_job_with_its_input() {
    over_both(|stage| {
        let mut run = stage.spawn(
            stage
                .puppet(&stage.job("--workers 2 --slots 1"))
                .env("PUPPET", "dies"),
        );
        run.fails(1, &["map 1 (in/1) failed on attempt 4", "worker was lost"]);
        stage.assert_tidy();
    });
}

#[test]
fn workers_that_never_start_fail_the_run() {
    let stage = Stage::new("quic");
    stage
        .spawn(
            stage
                .puppet(&stage.job("--workers 2"))
                .env("PUPPET", "never-starts"),
        )
        .fails(1, &["as a worker"]);
    stage.assert_tidy();
}

#[test]
fn workers_that_abort_as_they_build_the_job_fail_it_with_the_cause() {
    over_both(|stage| {
        let mut run = stage.spawn(
            stage
                .puppet(&stage.job("--workers 2"))
                .env("PUPPET", "aborts"),
        );
        run.fails(1, &["SIGABRT", "died while they built the job"]);
        stage.assert_tidy();
    });
}

#[test]
fn a_child_worker_that_is_drained_is_replaced() {
    let stage = Stage::new("tcp");
    stage.hold("map");
    let job = stage
        .job("--workers 1 --slots 1")
        .replace("--reducers 10", "--reducers 0");
    let mut run = stage.spawn(&mut stage.puppet(&job));
    stage.await_calls("start map", 1);
    rustix::process::kill_process(children(&run)[0], Signal::TERM).unwrap();
    stage.release("map");
    run.succeeds();
}

#[test]
fn a_slow_setup_is_not_taken_for_a_hung_task() {
    let stage = Stage::new("tcp");
    let job = stage.job("--task-timeout 1s --max-attempts 1 --slots 1");
    stage.assert_answer(stage.spawn(stage.puppet(&job).env("PUPPET", "sets-up-slowly")));
}

#[test]
fn a_worker_that_fails_everything_is_set_aside() {
    over_both(|stage| {
        stage.hold("map-0");
        let (run, address) = stage.listen("");
        let _good = stage.worker(&address);
        stage.await_calls("start map", 1);
        let _bad = stage.worker_that("fails", &address);
        run.says("set aside");
        stage.release("map-0");
        stage.assert_answer(run);
    });
}

#[test]
fn a_straggler_gets_a_backup() {
    over_both(|stage| {
        stage.hold("map");
        let (run, address) = stage.listen("-v");
        let slow = stage.worker(&address);
        stage.hold(slow.child.id());
        stage.await_calls("start map", 1);
        stage.release("map");
        let _quick = stage.worker(&address);
        stage.assert_answer(run);
        stage.assert_calls("start map-0", 2);
        assert!(!stage.calls("end").contains(&slow.child.id()));
    });
}

#[test]
fn a_call_that_hangs_times_out_and_does_not_keep_its_slot() {
    over_both(|stage| {
        let (run, address) = stage.listen("--task-timeout 1s -v");
        let mut only = stage.worker_that("hangs", &address);
        run.says("no progress");
        stage.assert_answer(run);
        only.succeeds();
    });
}

#[test]
fn a_worker_waits_for_its_coordinator_but_not_for_one_that_is_gone() {
    over_both(|stage| {
        stage.hold("reduce");
        let address = spare_address();
        let mut worker = stage.worker(&format!("{address} --grace 1s"));
        worker.says("waiting for a coordinator");
        let run = stage.run(&format!("--listen {address} --workers 1"));
        until("a task", || {
            stage
                .calls("start")
                .contains(&worker.child.id())
                .then_some(())
        });
        let orphans = until("a child", || {
            Some(children(&run)).filter(|children| !children.is_empty())
        });
        drop(run);
        worker.fails(1, &["no coordinator answers"]);
        until("the children's end", || {
            orphans.iter().all(|&pid| has_exited(pid)).then_some(())
        });
        stage.release("reduce");
        // The next job for that output removes what the killed one had staged.
        stage.assert_answer(stage.run(""));
        stage.assert_tidy();
    });
}

#[test]
fn ctrl_c_leaves_nothing() {
    over_both(|stage| {
        stage.hold("reduce-9");
        for options in ["", "--workers 2"] {
            let earlier = stage.calls("start reduce-9").len();
            let mut run = stage.run(&format!("--no-backups {options}"));
            stage.await_calls("start reduce-9", earlier + 1);
            let children = children(&run);
            run.signal(Signal::INT);
            run.fails(1, &["cancelled"]);
            assert!(children.into_iter().all(has_exited));
            assert_eq!(names(&stage.path("")), ["in"]);
            stage.assert_tidy();
        }
    });
}

#[test]
fn a_closed_terminal_leaves_nothing_and_nohup_goes_on() {
    let stage = Stage::new("tcp");
    stage.hold("reduce-9");
    let hang_up = |how: &str| {
        let puppet = example("puppet");
        let earlier = stage.calls("start reduce-9").len();
        let run = stage.spawn(&mut stage.command(
            "env",
            &format!("{how} {} {}", puppet.display(), stage.job("")),
        ));
        stage.await_calls("start reduce-9", earlier + 1);
        run.signal(Signal::HUP);
        run
    };
    hang_up("--default-signal=HUP").fails(1, &["cancelled"]);
    stage.assert_tidy();
    let run = hang_up("nohup");
    stage.release("reduce-9");
    stage.assert_answer(run);
}

#[test]
fn the_next_run_removes_the_piped_input_of_one_that_was_killed() {
    let stage = Stage::new("tcp");
    let run = stage.spawn(stage.command(MR, "run wc - -o -").stdin(Stdio::piped()));
    until("the saved input", || names(&stage.scratch()).pop());
    drop(run);
    stage.mr("run wc in -o out").succeeds();
    stage.assert_tidy();
}

#[test]
fn a_worker_that_panics_as_it_builds_the_job_says_so_and_the_job_goes_on() {
    let stage = Stage::new("tcp");
    let (run, address) = stage.listen("");
    stage
        .worker_that("panics", &address)
        .fails(1, &["the code that builds the job panicked"]);
    let _sound = stage.worker(&address);
    stage.assert_answer(run);
}

#[test]
fn of_two_jobs_for_one_folder_one_wins() {
    let stage = Stage::new("quic");
    stage.hold("reduce-0");
    let mut runs = [stage.run(""), stage.run("")];
    stage.await_calls("start reduce-0", 2);
    stage.release("reduce-0");
    assert_eq!(
        runs.each_mut()
            .map(|run| run.wait().unwrap())
            .iter()
            .sum::<i32>(),
        1
    );
    assert!(runs.iter().any(|run| run.stderr().contains("first")));
    stage.assert_answer_in("out");
    stage.assert_tidy();
}

#[test]
fn garbage_and_silent_connections_do_not_stop_a_job() {
    over_both(|stage| {
        let (run, address) = stage.listen("");
        let garbage: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..))
            .take(1200)
            .collect();
        std::net::UdpSocket::bind("127.0.0.1:0")
            .unwrap()
            .send_to(&garbage, &address)
            .unwrap();
        let connect = || std::net::TcpStream::connect(&address);
        let _open = (stage.transport == "tcp")
            .then(|| (connect().unwrap(), connect().unwrap().write_all(&garbage)));
        let _worker = stage.worker(&address);
        stage.assert_answer(run);
    });
}

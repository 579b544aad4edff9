//! The tests of MIT 6.5840's first lab, besides the two in `books`. Where the lab sleeps in order to
//! see an overlap, these hold the tasks until they see it.

use std::time::{Duration, Instant};

use crate::harness::until;
use crate::stage::over_both;

#[test]
fn maps_and_reduces_run_side_by_side() {
    over_both(|stage| {
        ["map", "reduce"].iter().for_each(|phase| stage.hold(phase));
        let (run, address) = stage.listen("");
        let _workers = [stage.worker(&address), stage.worker(&address)];
        for phase in ["map", "reduce"] {
            let calls = stage.await_calls(&format!("start {phase}"), 2);
            assert!(calls[0] != calls[1] && stage.calls(&format!("end {phase}")).is_empty());
            stage.release(phase);
        }
        stage.assert_answer(run);
    });
}

#[test]
fn job_count() {
    over_both(|stage| {
        let (run, address) = stage.listen("-v");
        let _workers = [(); 4].map(|()| stage.worker_that("plods", &address));
        stage.assert_answer(run);
        stage.assert_calls("start map", 8);
    });
}

#[test]
fn early_exit() {
    over_both(|stage| {
        ["reduce-8", "reduce-9"]
            .iter()
            .for_each(|task| stage.hold(task));
        let (run, address) = stage.listen("--no-backups");
        let mut all = [
            run,
            stage.worker(&address),
            stage.worker(&address),
            stage.worker(&address),
        ];
        stage.await_calls("end reduce", 8);
        let mut any_has_exited = || {
            all.iter_mut()
                .any(|process| process.child.try_wait().unwrap().is_some())
        };
        assert!(!any_has_exited());
        ["reduce-8", "reduce-9"]
            .iter()
            .for_each(|task| stage.release(task));
        until("the first exit", || any_has_exited().then_some(()));
        stage.assert_answer_in("out");
    });
}

#[test]
fn crash() {
    over_both(|stage| {
        // The lab's maps all emit the same four keys, so only four of the ten reducers call `reduce`.
        let job = stage
            .job("--listen 127.0.0.1:0 --max-attempts 100")
            .replace("--reducers 10", "--reducers 4");
        let start = Instant::now();
        let mut run = stage.spawn(&mut stage.puppet(&job));
        let address = run.address();
        let mut workers = [(); 4].map(|()| (stage.worker_that("crashes", &address), None));
        until("the job's end", || {
            for (worker, died) in &mut workers {
                let has_died = worker.child.try_wait().unwrap().is_some();
                if has_died
                    && died.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(1)
                {
                    (*worker, *died) = (stage.worker_that("crashes", &address), None);
                }
            }
            run.child.try_wait().unwrap()
        });
        println!(
            "crash test over {}: {:.1?}",
            stage.transport,
            start.elapsed()
        );
        stage.assert_answer(run);
    });
}

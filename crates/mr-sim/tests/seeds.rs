//! The simulator's share of every test run.

use mr_core::{JobId, JobPlan};
use mr_sim::{Behaviour, Fault, Scenario};

#[test]
fn random_scenarios_hold_every_invariant() {
    for seed in 0..5_000 {
        Scenario::random(seed)
            .run()
            .unwrap_or_else(|violation| panic!("{violation}"));
    }
}

#[test]
fn a_seed_replays_exactly() {
    let trace = |seed| {
        let mut lines = Vec::new();
        Scenario::random(seed)
            .trace(|line| lines.push(line.to_string()))
            .unwrap();
        lines
    };
    for seed in 0..20 {
        assert_eq!(trace(seed), trace(seed));
        assert_ne!(trace(seed), trace(seed + 1));
    }
}

#[test]
fn a_job_that_cannot_end_is_a_violation_that_names_its_seed() {
    let jobs = vec![(
        JobPlan::new(JobId(1), "no workers", 1, 1),
        Behaviour::Steady,
    )];
    let violation = Scenario {
        jobs,
        workers: 0,
        ..Scenario::new(42)
    }
    .run()
    .unwrap_err()
    .to_string();
    assert!(
        violation.starts_with("seed 42 failed") && violation.contains("never ended"),
        "{violation}"
    );
}

#[test]
fn three_kills_never_fail_a_job_that_has_four_attempts() {
    let mut tried = 0;
    for seed in 0..500 {
        let scenario = Scenario {
            jobs: vec![(JobPlan::new(JobId(1), "healthy", 12, 6), Behaviour::Steady)],
            slots: 2,
            faults: vec![Fault::WorkerCrash],
            heal_at: 3_500,
            ..Scenario::new(seed)
        };
        let summary = scenario.run().unwrap();
        if summary.faults <= 3 {
            assert_eq!(summary.succeeded, 1, "seed {seed}");
            tried += 1;
        }
    }
    assert!(tried > 100);
}

#[test]
fn the_labs_crash_test_is_prompt() {
    let run = |seed| {
        let plan = JobPlan {
            max_attempts: 100,
            ..JobPlan::new(JobId(1), "crash", 8, 10)
        };
        let scenario = Scenario {
            jobs: vec![(plan, Behaviour::Crashing)],
            task_time: 2..=10,
            ..Scenario::new(seed)
        };
        let summary = scenario.run().unwrap();
        assert_eq!(summary.succeeded, 1, "seed {seed}");
        summary.took
    };
    let mut times: Vec<_> = (0..1_000).map(run).collect();
    times.sort_unstable();
    let (median, ninth_decile, worst) = (times[500], times[900], times[999]);
    println!("median {median} ms, 90% within {ninth_decile} ms, worst {worst} ms");
    assert!(median < 15_000 && worst < 120_000);
}

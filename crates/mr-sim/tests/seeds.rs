//! The simulator's share of every test run.

use mr_core::{JobId, JobPlan, Millis};
use mr_sim::{Behaviour, Fault, Scenario, Summary, TimedFault};

fn run(scenario: &Scenario) -> Summary {
    scenario
        .run()
        .unwrap_or_else(|violation| panic!("{violation}"))
}

/// Sorted times in which a scenario's one job succeeds, for each of `seeds`.
fn times_to_succeed(seeds: u64, scenario: impl Fn(u64) -> Scenario) -> Vec<Millis> {
    let mut times = Vec::new();
    for seed in 0..seeds {
        let summary = run(&scenario(seed));
        assert_eq!(summary.succeeded, 1, "seed {seed}");
        times.push(summary.took);
    }
    times.sort_unstable();
    println!(
        "median {} ms, worst {} ms",
        times[times.len() / 2],
        times[times.len() - 1]
    );
    times
}

#[test]
fn random_scenarios_hold_every_invariant_and_reach_every_mechanism() {
    let mut total = Summary::default();
    for seed in 0..5_000 {
        total += run(&Scenario::random(seed));
    }
    let reached = [
        total.succeeded,
        total.resumed,
        total.remade,
        total.changed_outputs,
        total.copies,
        total.merged,
        total.spread,
        total.cuts,
    ];
    assert!(reached.iter().all(|&times| times > 300), "{total:?}");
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
    let scenario = Scenario {
        jobs: vec![(
            JobPlan::new(JobId(1), "no workers", 1, 1),
            Behaviour::Steady,
        )],
        workers: 0,
        ..Scenario::new(42)
    };
    let violation = scenario.run().unwrap_err().to_string();
    assert!(
        violation.starts_with("seed 42 failed") && violation.contains("never ended"),
        "{violation}"
    );
}

/// Fifteen seconds of work on four workers, of which one is killed and replaced every three seconds.
/// With an even seed they take turns, and with an odd one each is picked at random.
fn churn(seed: u64, fault: Fault) -> Scenario {
    let mut rng = fastrand::Rng::with_seed(seed);
    let first = rng.u64(1..=3_000);
    let kills = (0..100).map(|turn| TimedFault {
        at: first + 3_000 * turn as u64,
        fault,
        worker: if seed.is_multiple_of(2) {
            turn
        } else {
            rng.usize(..4)
        },
    });
    Scenario {
        jobs: vec![(JobPlan::new(JobId(1), "churn", 40, 8), Behaviour::Steady)],
        task_time: 1_000..=1_050,
        restart_delay: 100,
        timed_faults: kills.collect(),
        ..Scenario::new(seed)
    }
}

#[test]
fn a_job_outlasts_a_death_every_three_seconds() {
    let times = times_to_succeed(2_000, |seed| churn(seed, Fault::DiskLoss));
    assert!(times.last() <= Some(&45_000));
}

#[test]
fn a_job_outlasts_a_death_every_three_seconds_that_only_silence_reveals() {
    let times = times_to_succeed(2_000, |seed| churn(seed, Fault::PowerLoss));
    assert!(times.last() <= Some(&45_000));
}

#[test]
fn the_labs_crash_test_is_prompt() {
    let plan = JobPlan {
        max_attempts: 100,
        ..JobPlan::new(JobId(1), "crash", 8, 10)
    };
    let times = times_to_succeed(1_000, |seed| Scenario {
        jobs: vec![(plan.clone(), Behaviour::Crashing)],
        task_time: 2..=10,
        ..Scenario::new(seed)
    });
    assert!(times[500] < 15_000 && times[999] < 120_000);
}

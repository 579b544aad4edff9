//! Many jobs whose workers and coordinators are killed at random moments.

use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process};

use crate::harness::{Sandbox, names, until};
use crate::stage::{children, has_exited};

const JOBS: [&str; 5] = ["wc", "index", "sort", "sum --key 1 --value 2", "grep a.*7"];

fn chaos(seeds: std::ops::Range<u64>) {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(0));
    for file in 0..4 {
        let mut row = |_| {
            format!(
                "{}\t{}\n",
                (0..3).map(|_| random.lowercase()).collect::<String>(),
                random.u16(..)
            )
        };
        sandbox.write(
            &format!("in/{file}"),
            (0..25_000).map(&mut row).collect::<String>(),
        );
    }
    let job = |seed: u64| {
        format!(
            "{} in --split-size 40K --reducers {} --memory 2M",
            JOBS[seed as usize % 5],
            [6, 6, 6, 6, 0][seed as usize % 5]
        )
    };
    let start = Instant::now();
    let expected: Vec<_> = (0..5).map(|seed| sandbox.job(&job(seed))).collect();
    let (usual, mut kills) = (start.elapsed() / 5 + Duration::from_millis(20), [0, 0]);
    for seed in seeds.clone() {
        let mut random = fastrand::Rng::with_seed(seed);
        let mode = [
            "--workers 2 --transport tcp",
            "--workers 2 --transport quic",
            "--workers 3 --transport tcp",
            "",
        ][seed as usize % 4];
        // The last job's output is replaced, so at each kill the folder must hold the one or the other.
        let before = sandbox.output("out");
        let command = format!(
            "run {} -o out --overwrite --state state --max-attempts 20 {mode}",
            job(seed)
        );
        let mut run = sandbox.mr(&command);
        for _ in 0..random.u32(1..5) {
            std::thread::sleep(usual.mul_f64(random.f64()));
            let workers = children(&run);
            if run.child.try_wait().unwrap().is_some() {
                break;
            } else if let Some(&worker) = random.choice(&workers).filter(|_| random.u8(..3) > 0) {
                kills[0] += u32::from(kill_process(worker, Signal::KILL).is_ok());
            } else {
                run.signal(Signal::STOP);
                let workers = children(&run);
                drop(run);
                kills[1] += 1;
                until("the orphans' end", || {
                    workers.iter().all(|&pid| has_exited(pid)).then_some(())
                });
                assert!(
                    [&before, &expected[seed as usize % 5]].contains(&&sandbox.output("out")),
                    "seed {seed}"
                );
                run = sandbox.mr(&command);
            }
        }
        run.succeeds();
        assert!(
            sandbox.output("out") == expected[seed as usize % 5],
            "seed {seed}"
        );
        assert_eq!(names(&sandbox.path("state")), [""; 0], "seed {seed}");
        sandbox.assert_tidy();
    }
    println!(
        "{} jobs, with {} workers and {} coordinators killed",
        seeds.count(),
        kills[0],
        kills[1]
    );
}

#[test]
fn a_few_jobs_under_random_kills() {
    chaos(0..8);
}

#[test]
#[ignore = "takes minutes"]
fn two_hundred_jobs_under_random_kills() {
    chaos(0..200);
}

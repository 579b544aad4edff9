//! Many jobs whose workers and coordinators are killed at random moments.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::{Signal, kill_process};

use crate::harness::{MR, Sandbox, example, names, sorted, until};
use crate::stage::{children, has_exited};

const BUILT_IN_JOBS: [&str; 5] = [
    "wc --reducers 6",
    "index --reducers 6",
    "sort --reducers 6",
    "sum --key 1 --value 2 --reducers 6",
    "grep a.*7 --reducers 0",
];
const FIVE_STAGES: &str = "five-stages --reducers 6";
const STAGE_NAMES: [&str; 5] = ["read", "total", "count", "join", "write"];
const MODES: [&str; 4] = [
    "--workers 2 --transport tcp",
    "--workers 2 --transport quic",
    "--workers 3 --transport tcp",
    "",
];

/// Four files of `key<TAB>number`, in which a third of the lines have one key.
fn sandbox_with_input() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut random = Rng::with_seed(0);
    for file in 0..4 {
        let mut text = String::new();
        for _ in 0..25_000 {
            let key: String = (0..3).map(|_| random.lowercase()).collect();
            let key = if random.u8(..3) == 0 { "hot" } else { &key };
            text += &format!("{key}\t{}\n", random.u16(..));
        }
        sandbox.write(&format!("in/{file}"), text);
    }
    sandbox
}

/// A job, with what it gives and how long it takes when nothing goes wrong.
struct Victim<'a> {
    program: &'a Path,
    arguments: String,
    output: String,
    usual_time: Duration,
}

impl<'a> Victim<'a> {
    fn new(sandbox: &Sandbox, program: &'a Path, job: &str) -> Self {
        let arguments = format!("run {job} in --split-size 40K --memory 2M -o out --overwrite");
        let start = Instant::now();
        sandbox
            .spawn(&mut sandbox.command(program, &arguments))
            .succeeds();
        let usual_time = start.elapsed();
        Self {
            program,
            arguments,
            output: sandbox.output("out"),
            usual_time,
        }
    }

    /// Runs the job under up to four kills, and checks its output after each and at the end.
    fn run_under_kills(&self, sandbox: &Sandbox, seed: u64, kills: &mut Kills) {
        let mut random = Rng::with_seed(seed);
        let mode = MODES[seed as usize % MODES.len()];
        let arguments = format!(
            "{} --state state --max-attempts 20 --verbose {mode}",
            self.arguments
        );
        let start = || sandbox.spawn(&mut sandbox.command(self.program, &arguments));
        let output_before = sandbox.output("out");

        let mut run = start();
        let mut time_left = self.usual_time;
        for _ in 0..random.u32(1..5) {
            let delay = time_left.mul_f64(random.f64());
            std::thread::sleep(delay);
            time_left -= delay / 2;
            if run.child.try_wait().unwrap().is_some() {
                break;
            }
            if let Some(&worker) = random.choice(&children(&run))
                && random.u8(..3) > 0
            {
                let _ = kill_process(worker, Signal::KILL);
                continue;
            }
            run.signal(Signal::STOP);
            let workers = children(&run);
            kills.log += &run.stderr();
            drop(run);
            until("the orphans' end", || {
                workers.iter().all(|&pid| has_exited(pid)).then_some(())
            });
            // The last job's output is being replaced, so the folder holds the one or the other.
            assert!(
                [&output_before, &self.output].contains(&&sandbox.output("out")),
                "seed {seed}"
            );
            run = start();
        }
        kills.log += &run.succeeds().stderr();
        assert!(sandbox.output("out") == self.output, "seed {seed}");
        assert_eq!(names(&sandbox.path("state")), [""; 0], "seed {seed}");
        sandbox.assert_tidy();
    }
}

/// What the runs said, which shows whether a kill hit anything.
#[derive(Default)]
struct Kills {
    log: String,
}

impl Kills {
    /// How many attempts died with their worker, in stages whose names start so.
    fn attempts_killed(&self, stage: &str) -> usize {
        let is_killed =
            |line: &&str| line.starts_with(stage) && line.ends_with("lost while running it");
        self.log.lines().filter(is_killed).count()
    }

    fn jobs_resumed(&self) -> usize {
        self.log.matches("resuming job").count()
    }
}

/// Goes through `seeds`, and then on until `have_hit` is content, since a kill may come too late.
fn chaos(
    sandbox: &Sandbox,
    victims: &[Victim],
    seeds: Range<u64>,
    have_hit: impl Fn(&Kills) -> bool,
) {
    let mut kills = Kills::default();
    let mut seed = seeds.start;
    while seed < seeds.end || !have_hit(&kills) {
        assert!(seed < seeds.end + 200, "the kills do not hit");
        victims[seed as usize % victims.len()].run_under_kills(sandbox, seed, &mut kills);
        seed += 1;
    }
    let attempts = kills.attempts_killed("");
    println!(
        "{seed} runs, in which {attempts} attempts were killed and {} jobs resumed",
        kills.jobs_resumed()
    );
}

fn built_in_jobs_under_kills(runs: u64) {
    let sandbox = sandbox_with_input();
    let victims = BUILT_IN_JOBS.map(|job| Victim::new(&sandbox, Path::new(MR), job));
    let least = (runs as usize).div_ceil(8);
    chaos(&sandbox, &victims, 0..runs, |kills| {
        kills.attempts_killed("") >= least && kills.jobs_resumed() >= least
    });
}

fn five_stages_under_kills(runs: u64, have_hit: impl Fn(&Kills) -> bool) {
    let sandbox = sandbox_with_input();
    let program = example("five_stages");
    let victim = Victim::new(&sandbox, &program, FIVE_STAGES);
    assert_eq!(sorted(&victim.output), five_stages_by_hand(&sandbox));
    chaos(&sandbox, &[victim], 0..runs, have_hit);
}

fn five_stages_by_hand(sandbox: &Sandbox) -> String {
    let read = |file| std::fs::read_to_string(sandbox.path(&format!("in/{file}"))).unwrap();
    let input: String = (0..4).map(read).collect();
    let lines = input.lines().map(|line| line.split_once('\t').unwrap());
    let lines: Vec<(&str, u64)> = lines
        .map(|(key, number)| (key, number.parse().unwrap()))
        .collect();
    let mut totals = BTreeMap::<&str, u64>::new();
    for &(key, number) in &lines {
        *totals.entry(key).or_default() += number;
    }
    let mut by_digit = BTreeMap::<u64, u64>::new();
    for &(key, number) in &lines {
        *by_digit.entry(number % 10).or_default() += totals[key] + lines.len() as u64;
    }
    by_digit
        .iter()
        .map(|(digit, sum)| format!("{digit}\t{sum}\n"))
        .collect()
}

#[test]
fn a_few_jobs_under_random_kills() {
    built_in_jobs_under_kills(8);
}

#[test]
#[ignore = "takes minutes"]
fn two_hundred_jobs_under_random_kills() {
    built_in_jobs_under_kills(200);
}

#[test]
fn five_stages_under_a_few_random_kills() {
    five_stages_under_kills(4, |kills| {
        kills.attempts_killed("") > 0 && kills.jobs_resumed() > 0
    });
}

#[test]
#[ignore = "takes minutes"]
fn five_stages_in_two_hundred_runs_under_random_kills() {
    five_stages_under_kills(200, |kills| {
        STAGE_NAMES
            .iter()
            .all(|stage| kills.attempts_killed(stage) > 0)
            && kills.jobs_resumed() >= 25
    });
}

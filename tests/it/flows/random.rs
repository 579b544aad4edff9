//! Random flows give what plain iterators do, however they are run.

#[path = "../../programs/flows/random.rs"]
mod plan;

use fastrand::Rng;
use mr_data::formats::Splitting;
use mr_data::{InMemoryFile, InMemoryRun};
use mr_flow::Pipeline;

use crate::harness::{Sandbox, example, sorted};
use plan::{Pair, Plan};

/// Joins multiply their pairs, so a case that grows past this is left out.
const MOST_PAIRS: usize = 10_000;

struct Case {
    plan: Plan,
    a: String,
    b: String,
    expected: String,
}

impl Case {
    fn new(seed: u64, random: &mut Rng) -> Option<Self> {
        let plan = Plan::of_seed(seed);
        let a = pairs(random);
        let b = pairs(random);
        Some(Self {
            expected: text(&plan.of_iterators(&a, &b, MOST_PAIRS)?),
            plan,
            a: text(&a),
            b: text(&b),
        })
    }

    #[track_caller]
    fn check(&self, output: &str, how: &str) {
        let is_right = if self.plan.is_ordered() {
            output == self.expected
        } else {
            sorted(output) == sorted(&self.expected)
        };
        assert!(is_right, "{how}: {:#?}", self.plan);
    }
}

/// Keys that repeat, share their starts, and hold the bytes that an encoding must escape.
fn pairs(random: &mut Rng) -> Vec<Pair> {
    let parts = ["a", "b", "é", "\u{1}", "語", "a long part of a key"];
    let count = *random.choice(&[0, 3, 40, 300, 300]).unwrap();
    let pair = |_| {
        let key = (0..random.u8(..6)).map(|_| *random.choice(&parts).unwrap());
        (key.collect(), random.i64(-50..50))
    };
    (0..count).map(pair).collect()
}

fn text(pairs: &[Pair]) -> String {
    pairs
        .iter()
        .map(|(key, number)| format!("{key}\t{number}\n"))
        .collect()
}

#[test]
fn in_memory_with_any_memory_splits_and_partitions() {
    let scratch = tempfile::tempdir().unwrap();
    let mut checked = 0;
    for seed in 0..300 {
        let mut random = Rng::with_seed(!seed);
        let Some(case) = Case::new(seed, &mut random) else {
            continue;
        };
        let mut run = InMemoryRun {
            inputs: vec![
                InMemoryFile::new("a", case.a.as_bytes()),
                InMemoryFile::new("b", case.b.as_bytes()),
            ],
            splitting: Splitting::Size(random.u64(500..8000)),
            partitions: random.u32(1..5),
            memory: 1 << 24,
            scratch: scratch.path().into(),
        };
        let build = || Pipeline::new(|flow| Ok(case.plan.write(&flow))).unwrap();
        let output = run.run(&build()).unwrap();
        case.check(&output, &format!("seed {seed}"));

        run.memory = random.usize(500..20_000);
        assert!(
            run.run(&build()).unwrap() == output,
            "seed {seed} depends on the memory"
        );

        let cut = Pipeline::new(|flow| {
            flow.set_pace(plan::hasty_pace(seed));
            Ok(case.plan.write(&flow))
        });
        assert!(
            run.run(&cut.unwrap()).unwrap() == output,
            "seed {seed} depends on where its tasks are cut"
        );
        checked += 1;
    }
    assert!(checked > 200, "{checked}");
}

#[test]
fn here_in_workers_and_on_a_cluster() {
    let sandbox = Sandbox::new();
    let coordinator = sandbox.mr("coordinator --listen 127.0.0.1:0 --state state");
    let address = coordinator.address();
    let _worker = sandbox.mr(&format!("worker --coordinator {address}"));
    let modes = [
        "--memory 1M".into(),
        "--workers 2 --transport tcp".into(),
        "--workers 2 --transport quic --state journal".into(),
        "--slots 5".into(),
        format!("--coordinator {address}"),
    ];
    for seed in 1000..1020 {
        let mut random = Rng::with_seed(!seed);
        let Some(case) = Case::new(seed, &mut random) else {
            continue;
        };
        sandbox.write("a", &case.a);
        sandbox.write("b", &case.b);
        let arguments = format!(
            "run random --seed {seed} a b -o out --overwrite --split-size {} --reducers {} {} {}",
            random.u32(500..8000),
            random.u32(1..12),
            modes[seed as usize % modes.len()],
            if seed % 2 == 0 { "--cut" } else { "" },
        );
        sandbox
            .spawn(&mut sandbox.command(example("flows"), &arguments))
            .succeeds();
        case.check(&sandbox.output("out"), &arguments);
    }
}

//! Runs a range of seeds, or traces one.

use std::{
    io::{self, Write},
    ops::Range,
    process::ExitCode,
};

use mr_sim::{Scenario, Summary, Violation};

const USAGE: &str = "\
usage: mr-sim FIRST..END   run the seeds from FIRST up to END, stopping at the first that fails
       mr-sim SEED         run one seed and print every fault, event and action";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = match arguments.as_slice() {
        [seed] if let Ok(seed) = seed.parse() => trace(seed),
        [range] if let Some(seeds) = parse_range(range) => sweep(seeds),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    let Err(violation) = result else {
        return ExitCode::SUCCESS;
    };
    eprintln!(
        "{violation}\nreplay it with: cargo run -p mr-sim -- {}",
        violation.seed
    );
    ExitCode::FAILURE
}

fn parse_range(text: &str) -> Option<Range<u64>> {
    let (first, end) = text.split_once("..")?;
    Some(first.parse().ok()?..end.parse().ok()?).filter(|seeds| !seeds.is_empty())
}

fn trace(seed: u64) -> Result<(), Violation> {
    let scenario = Scenario::random(seed);
    // Write errors are ignored, since a trace is often piped into `head`.
    let mut out = io::stdout().lock();
    _ = writeln!(out, "{scenario:?}");
    let summary = scenario.trace(|line| _ = writeln!(out, "{line}"))?;
    _ = writeln!(out, "{summary:?}");
    Ok(())
}

fn sweep(seeds: Range<u64>) -> Result<(), Violation> {
    let mut jobs = 0;
    let mut total = Summary::default();
    for seed in seeds.clone() {
        let scenario = Scenario::random(seed);
        total += scenario.run()?;
        jobs += scenario.jobs.len();
    }
    println!("seeds {seeds:?} passed, with {jobs} jobs: {total:#?}");
    Ok(())
}

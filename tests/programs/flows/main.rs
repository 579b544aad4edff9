//! The flows that tests run in several processes.

#[allow(dead_code, reason = "the tests use the rest")]
mod random;

use mr::{Ending, Flow, Result};
use serde::{Deserialize, Serialize};

#[derive(clap::Args, Serialize, Deserialize)]
struct Seed {
    #[arg(long)]
    seed: u64,
}

fn random(flow: Flow<'_>, Seed { seed }: Seed) -> Result<Ending<'_>> {
    Ok(random::Plan::of_seed(seed).write(&flow))
}

fn main() -> std::process::ExitCode {
    mr::App::new().flow_with("random", random).run()
}

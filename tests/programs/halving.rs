//! Halves the numbers in the file `numbers` until at most one is above 1, with a checkpoint for
//! each round. It then collects them halved once more.
//!
//! The first argument is `once` to stop after the first job, `loop`, or `hang` to print the first
//! checkpoint's path and wait. The others are settings, such as `workers=2`.

use mr::clap::ValueEnum;
use mr::{App, Emit, Feed, Input, Job, Network, Output, Result, Run, Values};

/// Reads the numbers from text, or halves those of the round before.
enum Step {
    Parse,
    Halve,
}

impl Job for Step {
    type Key = u64;
    type Value = ();

    fn feed(&self) -> Feed {
        match self {
            Self::Parse => Feed::Lines,
            Self::Halve => Feed::Records,
        }
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        if let Self::Parse = self {
            out.emit(input.text()?.parse::<u64>()?, ());
            return Ok(());
        }
        input.records(|number: u64| {
            out.emit(number / 2, ());
            Ok(())
        })
    }

    fn reduce(&self, number: &u64, copies: Values<'_, Self>, out: &mut Output) -> Result<()> {
        for () in copies {
            out.count("large", u64::from(*number >= 2));
            out.record(number)?;
        }
        Ok(())
    }
}

fn set_up(mut run: Run, settings: &[String]) -> Run {
    for setting in settings {
        run = match setting.split_once('=') {
            Some(("workers", count)) => run.workers(count.parse().unwrap()),
            Some(("listen", address)) => run.listen(address),
            Some(("coordinator", address)) => run.coordinator(address),
            Some(("transport", name)) => run.transport(Network::from_str(name, false).unwrap()),
            _ => run,
        };
    }
    run.reducers(3)
}

fn halve(app: &App, action: &str, settings: &[String]) -> Result<()> {
    let start = |job: &str| set_up(app.start(job), settings);
    let folder = settings.iter().find_map(|it| it.strip_prefix("output="));
    let keep = |run: Run| match folder {
        Some(folder) => run.output(folder).checkpoint(),
        None => run.checkpoint(),
    };

    let mut last = start("parse").input("numbers");
    let mut checkpoint;
    if action != "once" {
        checkpoint = keep(last)?;
        if action == "hang" {
            eprintln!("kept in {}", checkpoint.path().display());
            loop {
                std::thread::park();
            }
        }
        while checkpoint.summary().counter("large") > 1 {
            checkpoint = keep(start("halve").tagged_input("earlier", &checkpoint))?;
            println!("{} large", checkpoint.summary().counter("large"));
        }
        last = start("halve").input(&checkpoint);
    }
    let mut collected = last.collect_with_summary::<u64>()?;
    collected.items.sort_unstable();
    let large = collected.summary.counter("large");
    println!("{:?}, {large} large", collected.items);
    Ok(())
}

fn main() -> Result<std::process::ExitCode> {
    let app = App::new()
        .job("parse", Step::Parse)
        .job("halve", Step::Halve);
    app.work_if_asked();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments[0] == "worker" {
        return Ok(app.run());
    }
    halve(&app, &arguments[0], &arguments[1..])?;
    Ok(std::process::ExitCode::SUCCESS)
}

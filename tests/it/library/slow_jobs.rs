//! Jobs that take long over each record: they are alive, they advance, and they can be stopped.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mr::{Context, Emit, Feed, Input, Job, Output, Result, Values};
use mr_job::engine::AttemptControl;

use super::{Parity, run};
use crate::harness::Sandbox;

const FEEDS: [Feed; 5] = [
    Feed::Lines,
    Feed::JsonLines,
    Feed::Blocks,
    Feed::Table { header: false },
    Feed::Records,
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Map(Feed),
    Keys,
    Values,
}

/// Calls a function for each record, key or value of one phase, and shows no other sign of life there.
struct Plodding<F> {
    phase: Phase,
    work: F,
}

impl<F: Fn(&Context) + Send + Sync + 'static> Job for Plodding<F> {
    type Key = str;
    type Value = ();

    fn feed(&self) -> Feed {
        match self.phase {
            Phase::Map(feed) => feed,
            Phase::Keys | Phase::Values => Feed::Lines,
        }
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let work = || {
            (self.work)(out.context());
            Ok(())
        };
        match self.phase {
            Phase::Map(Feed::Table { .. }) => return input.rows(|_| work()),
            Phase::Map(Feed::Records) => return input.records(|_: (i64, &str)| work()),
            Phase::Map(_) => return input.text()?.lines().try_for_each(|_| work()),
            Phase::Keys => out.emit(input.text()?, ()),
            Phase::Values => out.emit("", ()),
        }
        Ok(())
    }

    fn reduce(&self, _: &str, values: Values<'_, Self>, out: &mut Output) -> Result<()> {
        for () in values {
            (self.work)(out.context());
        }
        Ok(())
    }
}

fn phases() -> impl Iterator<Item = Phase> {
    FEEDS
        .into_iter()
        .map(Phase::Map)
        .chain([Phase::Keys, Phase::Values])
}

/// A sandbox with a hundred numbers, as text and as typed records.
fn numbers() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "text",
        (0..100)
            .map(|number| format!("{number}\n"))
            .collect::<String>(),
    );
    run(&sandbox, Parity, "text", "typed")
        .reducers(2)
        .run()
        .unwrap();
    sandbox
}

fn plod(
    sandbox: &Sandbox,
    phase: Phase,
    work: impl Fn(&Context) + Send + Sync + 'static,
) -> mr::Run {
    let input = if phase == Phase::Map(Feed::Records) {
        "typed"
    } else {
        "text"
    };
    run(
        sandbox,
        Plodding { phase, work },
        input,
        &format!("{phase:?}"),
    )
    .max_attempts(1)
}

#[test]
fn a_slow_job_is_not_taken_for_a_hung_one() {
    let sandbox = numbers();
    std::thread::scope(|scope| {
        for phase in phases() {
            let run = plod(&sandbox, phase, |_| {
                std::thread::sleep(Duration::from_millis(60))
            });
            scope.spawn(move || run.task_timeout(Duration::from_secs(2)).run().unwrap());
        }
    });
}

#[test]
fn progress_follows_records_and_a_stop_is_heeded_at_the_next() {
    let sandbox = numbers();
    for phase in phases() {
        let progress = Arc::new(Mutex::new(Vec::new()));
        let noted = progress.clone();
        let stop_at_third = move |context: &Context| {
            let mut noted = noted.lock().unwrap();
            noted.push(context.progress());
            std::thread::sleep(Duration::from_millis(60));
            if noted.len() == 3 {
                context.fail(mr::Fatal("enough".into()));
            }
        };
        assert!(plod(&sandbox, phase, stop_at_third).run().is_err());
        let progress = progress.lock().unwrap();
        assert_eq!(progress.len(), 3, "{phase:?}");
        if let Phase::Map(_) = phase {
            assert!(
                progress[0] == 0 && (1..30).contains(&progress[2]),
                "{phase:?} {progress:?}"
            );
        }
    }
}

//! Jobs that a program writes and runs.

mod mistakes;
mod service;
mod slow_jobs;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use mr::jobs::WordCount;
use mr::{Emit, Feed, Input, Job, Output, Partition, Result, Run, RunError, Values};

use crate::harness::{Sandbox, names, until};

fn run(sandbox: &Sandbox, job: impl Job, input: &str, output: &str) -> Run {
    Run::new(job)
        .input(sandbox.path(input))
        .output(sandbox.path(output))
        .dir(sandbox.scratch())
}

/// Calls a function on each line, and counts the lines.
struct Each<F>(F);

impl<F: Fn(&str, &mr::Context) -> Result<()> + Send + Sync + 'static> Job for Each<F> {
    type Key = str;
    type Value = ();

    fn map(&self, line: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        out.count("lines", 1);
        out.emit(line.text()?, ());
        self.0(line.text()?, out.context())
    }

    fn reduce(&self, line: &str, _: Values<'_, Self>, out: &mut Output) -> Result<()> {
        assert_ne!(line, "poison");
        out.row(line)
    }
}

#[test]
fn a_failed_attempt_is_retried_and_its_counters_are_dropped() {
    let sandbox = Sandbox::new();
    let calls = AtomicU32::new(0);
    sandbox.write("in", "a\nb\n");
    let flaky = Each(
        move |_: &str, _: &mr::Context| match calls.fetch_add(1, Relaxed) {
            1 => mr::bail!("once"),
            3 => panic!("twice"),
            _ => Ok(()),
        },
    );
    let summary = run(&sandbox, flaky, "in", "out").run().unwrap();
    assert_eq!(
        (
            summary.counter("lines"),
            summary.status.retries,
            sandbox.output("out").as_str()
        ),
        (2, 2, "a\nb\n")
    );
}

#[test]
fn errors_and_panics_name_the_input() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "fine\npoison\n");
    let failure =
        |check: fn(&str, &mr::Context) -> Result<()>| match run(&sandbox, Each(check), "in", "out")
            .run()
        {
            Err(RunError::Job { message, .. }) => {
                message.replace(sandbox.path("").to_str().unwrap(), "")
            }
            other => panic!("{other:?}"),
        };
    let error = failure(|line, _| {
        if line == "fine" {
            Ok(())
        } else {
            Err(mr::anyhow!("no good"))
        }
    });
    assert_eq!(
        error,
        "map 0 failed on attempt 4: in, line 2: no good\n  poison"
    );
    assert_eq!(
        failure(|_, _| panic!("boom")),
        "map 0 failed on attempt 4: in: the job's code panicked: boom"
    );
    assert_eq!(
        failure(|line, _| Ok(line.parse::<u8>().map(drop)?)),
        "in, line 1: invalid digit found in string\n  fine"
    );
    assert!(
        failure(|_, _| Ok(()))
            .starts_with("reduce 0 failed on attempt 4: key \"poison\": the job's code panicked")
    );
    assert!(matches!(
        run(&sandbox, WordCount, "nowhere", "out").run(),
        Err(RunError::Store(_))
    ));
    assert!(matches!(
        run(&sandbox, WordCount, "in", "out").workers(2).run(),
        Err(RunError::Usage(_))
    ));
    assert_eq!(names(&sandbox.path("")), ["in"]);
}

#[tokio::test]
async fn a_run_can_be_awaited_and_dropping_it_cancels_it() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a a");
    assert_eq!(
        run(&sandbox, WordCount, "in", "out")
            .run_async()
            .await
            .unwrap()
            .counter("mr.pairs"),
        2
    );

    let (started, mut has_started) = tokio::sync::mpsc::unbounded_channel();
    let endless = Each(move |_: &str, context: &mr::Context| {
        started.send(())?;
        Err(until("the cancellation", || context.check().err()).into())
    });
    tokio::select! {
        ended = run(&sandbox, endless, "in", "never").run_async() => panic!("{ended:?}"),
        _ = has_started.recv() => {}
    }
    until("a tidy end", || {
        (names(&sandbox.path("")) == ["in", "out"] && names(&sandbox.scratch()).is_empty())
            .then_some(())
    });
}

/// Writes numbers as typed records, the even ones in one file and the odd ones in another.
struct Parity;

impl Job for Parity {
    type Key = i64;
    type Value = ();
    const PARTITION: Partition<Self> =
        Partition::By(|_, number: &i64, _| number.rem_euclid(2) as u32);

    fn map(&self, line: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        out.emit(line.text()?.parse::<i64>()?, ());
        Ok(())
    }

    fn reduce(&self, number: &i64, _: Values<'_, Self>, out: &mut Output) -> Result<()> {
        out.record(&(number, format!("#{number}")))
    }
}

/// Sorts those records by their halves.
struct Halves;

impl Job for Halves {
    type Key = f64;
    type Value = String;
    const PARTITION: Partition<Self> = Partition::Range;

    fn feed(&self) -> Feed {
        Feed::Records
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        input.records(|(number, name): (i64, &str)| {
            out.emit_ref(number as f64 / 2.0, name);
            Ok(())
        })
    }

    fn reduce(&self, half: &f64, mut names: Values<'_, Self>, out: &mut Output) -> Result<()> {
        names.try_for_each(|name| out.row((half, name)))
    }
}

#[test]
fn typed_output_is_the_next_input() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "3\n-1\n10\n-4\n");
    run(&sandbox, Parity, "in", "typed")
        .reducers(3)
        .compress(mr::Compression::Zstd)
        .run()
        .unwrap();
    let mut numbers = Vec::new();
    mr::read_records(sandbox.path("typed"), |(number, _): (i64, String)| {
        numbers.push(number)
    })
    .unwrap();
    assert_eq!(numbers, [-4, 10, -1, 3]);
    run(&sandbox, Halves, "typed", "out")
        .reducers(2)
        .run()
        .unwrap();
    assert_eq!(
        sandbox.output("out"),
        "-2\t#-4\n-0.5\t#-1\n1.5\t#3\n5\t#10\n"
    );

    assert!(
        run(&sandbox, WordCount, "typed", "no")
            .run()
            .unwrap_err()
            .to_string()
            .contains("typed records")
    );
    assert!(
        run(&sandbox, Halves, "in", "no")
            .run()
            .unwrap_err()
            .to_string()
            .contains("another kind of file")
    );
    assert!(
        mr::read_records(sandbox.path("typed"), |_: u8| {})
            .unwrap_err()
            .to_string()
            .contains("not of type `u8`")
    );
}

/// Version 0.1.0 wrote these bytes. They are format 1, which every later version must read.
#[test]
fn the_first_typed_format_opens_and_damage_to_it_shows() {
    let stored =
        b"\0mr-records\x01\x04\0\0\0\x01\0\0\0\xc4\xae\xc7L\x0e\x02#7\0\0\0\0\0\0\0\0\x1c\xdfD!";
    assert_eq!(mr::test(Halves, stored).unwrap(), "3.5\t#7\n");
    for at in 1..stored.len() {
        let mut flipped = stored.to_vec();
        flipped[at] ^= 1;
        assert!(
            mr::test(Halves, flipped).is_err() && mr::test(Halves, &stored[..at]).is_err(),
            "byte {at}"
        );
    }
}

/// Lists each letter's numbers from the keys themselves.
struct Numbers;

impl Job for Numbers {
    type Key = (String, i8);
    type Value = ();
    const GROUP_BY: Option<usize> = Some(1);

    fn map(&self, line: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let (letter, number) = line.text()?.split_at(1);
        out.emit((letter, number.parse::<i8>()?), ());
        Ok(())
    }

    fn reduce(
        &self,
        (letter, _): &Self::Key,
        mut pairs: Values<'_, Self>,
        out: &mut Output,
    ) -> Result<()> {
        let mut buffer = Default::default();
        let mut numbers = Vec::new();
        while let Some(((_, number), ())) = pairs.next_with_key(&mut buffer) {
            numbers.push(*number);
        }
        writeln!(out, "{letter} {numbers:?}")
    }
}

#[test]
fn each_value_of_a_group_has_its_own_key() {
    assert_eq!(
        mr::test(Numbers, "b1\na10\na-3\na2\n").unwrap(),
        "a [-3, 2, 10]\nb [1]\n"
    );
}

#[test]
fn a_built_in_job_under_another_ones_name_is_not_taken_for_it() {
    assert_ne!(WordCount.version(), mr::jobs::Index.version());
}

//! Flows whose functions are slow. These tests count calls, and not seconds.

use std::time::Duration;

use mr::Pace;
use mr_data::{InMemoryFile, InMemoryRun};
use mr_flow::Pipeline;
use rustix::process::Signal;

use crate::harness::{Process, Sandbox, example, names, sorted, until};

fn start(sandbox: &Sandbox, arguments: &str) -> Process {
    let calls = sandbox.path("calls");
    let arguments = format!("run slow --calls {} {arguments}", calls.display());
    sandbox.spawn(&mut sandbox.command(example("flows"), &arguments))
}

fn numbers(count: u64) -> String {
    (0..count).map(|number| format!("{number}\n")).collect()
}

struct Calls {
    /// The number of each call, in ascending order.
    numbers: Vec<u64>,
    most_running: u64,
}

/// Reads the list of calls, and starts a new one.
fn take_calls(sandbox: &Sandbox) -> Calls {
    let text = std::fs::read_to_string(sandbox.path("calls")).unwrap();
    sandbox.write("calls", "");
    let mut calls = Calls {
        numbers: Vec::new(),
        most_running: 0,
    };
    for line in text.lines() {
        let (number, running) = line.split_once(' ').unwrap();
        calls.numbers.push(number.parse().unwrap());
        calls.most_running = calls.most_running.max(running.parse().unwrap());
    }
    calls.numbers.sort_unstable();
    calls
}

#[track_caller]
fn assert_called_once_each(sandbox: &Sandbox, count: u64) {
    assert_eq!(take_calls(sandbox).numbers, Vec::from_iter(0..count));
}

#[test]
fn a_tiny_input_uses_every_slot_and_each_item_once() {
    const COUNT: u64 = 40;
    let sandbox = Sandbox::new();
    sandbox.write("lines", numbers(COUNT));
    sandbox.write("rows.csv", numbers(COUNT).replace('\n', ",1\n"));
    for number in 0..COUNT {
        sandbox.write(&format!("files/{number:02}"), number.to_string());
    }
    start(
        &sandbox,
        "--from lines --then records --millis 0 lines -o records",
    )
    .succeeds();
    assert_called_once_each(&sandbox, COUNT);

    for source in [
        "lines lines",
        "text lines",
        "table rows.csv",
        "records records",
        "files files --split-size 1G",
        "items --items 40 --reducers 1",
        "distinct lines --reducers 1",
        "distinct lines",
        "lines lines --then sort",
        "lines lines --then cache",
    ] {
        let slow = "--millis 700 --until-running 12 --slots 12";
        start(
            &sandbox,
            &format!("--from {source} {slow} -o out --overwrite"),
        )
        .succeeds();
        let calls = take_calls(&sandbox);
        assert_eq!(calls.numbers, Vec::from_iter(0..COUNT), "{source}");
        assert_eq!(calls.most_running, 12, "{source}");
        if source.starts_with("distinct") {
            assert_eq!(sorted(&sandbox.output("out")), sorted(&numbers(COUNT)));
        } else {
            assert_eq!(sandbox.output("out"), numbers(COUNT), "{source}");
        }
    }
}

#[test]
fn a_quick_function_keeps_one_file_for_its_split() {
    let sandbox = Sandbox::new();
    sandbox.write("lines", numbers(5_000));
    start(&sandbox, "--from lines --millis 0 lines -o out --slots 8").succeeds();
    assert_eq!(names(&sandbox.path("out")), ["_SUCCESS", "mr-out-0"]);
}

#[test]
fn a_straggler_gets_no_backup() {
    let sandbox = Sandbox::new();
    sandbox.write("lines", numbers(1));
    start(
        &sandbox,
        "--from distinct --millis 2500 lines -o out --reducers 8 --workers 2",
    )
    .succeeds();
    assert_called_once_each(&sandbox, 1);
}

#[test]
fn take_calls_no_more_than_it_needs() {
    let sandbox = Sandbox::new();
    sandbox.write("lines", numbers(100));
    start(
        &sandbox,
        "--from lines --then take --millis 400 lines -o out",
    )
    .succeeds();
    assert_eq!(sandbox.output("out"), numbers(3));
    assert_called_once_each(&sandbox, 3);
}

#[test]
fn a_rerun_repeats_only_the_task_that_was_running() {
    for then in ["write", "sort"] {
        for signal in [Signal::INT, Signal::KILL] {
            let sandbox = Sandbox::new();
            sandbox.write("lines", numbers(10));
            let arguments = format!(
                "--from lines --then {then} --millis 600 --hang-at 9 lines -o out --slots 1 --state state"
            );
            let mut first = start(&sandbox, &arguments);
            until("the last call", || {
                sandbox.path("calls.hung").exists().then_some(())
            });
            first.signal(signal);
            first.wait();
            take_calls(&sandbox);

            start(&sandbox, &arguments).succeeds();
            assert_eq!(sandbox.output("out"), numbers(10));
            let repeated = take_calls(&sandbox).numbers;
            assert!(repeated.len() <= 3, "{then}, {signal:?}: {repeated:?}");
        }
    }
}

#[test]
fn lost_outputs_are_remade_with_the_items_that_they_had() {
    let sandbox = Sandbox::new();
    sandbox.write("lines", numbers(10));
    let arguments = "--from text --then cache --millis 600 --hang-at 9 lines -o out --slots 1 --state state --dir kept";
    let mut first = start(&sandbox, arguments);
    until("the last call", || {
        sandbox.path("calls.hung").exists().then_some(())
    });
    first.signal(Signal::INT);
    first.wait();
    take_calls(&sandbox);
    std::fs::remove_dir_all(sandbox.path("kept")).unwrap();

    start(&sandbox, &arguments.replace("--slots 1", "--slots 4")).succeeds();
    assert_eq!(sandbox.output("out"), numbers(10));
    assert_called_once_each(&sandbox, 10);
}

#[test]
fn progress_counts_items() {
    let sandbox = Sandbox::new();
    sandbox.write("lines", numbers(30));
    let run = start(
        &sandbox,
        "--from lines --millis 600 --hang-at 1 lines -o out --slots 1",
    );
    run.says("1/30 slow items");
}

#[test]
fn rows_are_counted_and_skipped_once() {
    let sandbox = Sandbox::new();
    let mut rows = String::new();
    for number in 0..24 {
        rows += &format!("{number},1\n");
        if number % 4 == 0 {
            rows += "no number,1\n\"a\"b,1\n";
        }
    }
    sandbox.write("rows.csv", rows);
    let run = |millis: u64| {
        let options = "rows.csv -o out --overwrite --skip-bad 12 --slots 8 --log-format json";
        let slow = format!("--from table --millis {millis} --until-running 8 {options}");
        let log = start(&sandbox, &slow).succeeds().stderr();
        assert_called_once_each(&sandbox, 24);
        let summary = log.lines().last().unwrap();
        let summary: serde_json::Value = serde_json::from_str(summary).unwrap();
        let skipped = sandbox.path("out/_skipped");
        let lists = names(&skipped).into_iter();
        let lists = lists.map(|name| std::fs::read_to_string(skipped.join(name)).unwrap());
        (summary["counters"].clone(), lists.collect::<String>())
    };
    let quick = run(0);
    assert_eq!(quick.0["mr.skipped"], 12);
    assert_eq!(run(600), quick);
    assert!(names(&sandbox.path("out")).len() > 8);
}

#[test]
fn batches_stay_full_when_their_task_is_cut() {
    let pipeline = Pipeline::new(|flow| {
        flow.set_pace(Pace {
            stop_after: Duration::from_millis(20),
            task: Duration::from_millis(20),
            slow_item: Duration::ZERO,
            most_overhead: f64::INFINITY,
        });
        let sizes = flow.lines().map(|_| ()).map_batches(7, |batch| {
            std::thread::sleep(Duration::from_millis(20));
            Ok([batch.len()])
        });
        let with_starts = sizes.process(|size, next| {
            let is_cut = !next.context().gate().has_whole_unit();
            next.emit((size, u8::from(is_cut)))
        });
        Ok(with_starts.write_lines())
    });
    let input = InMemoryFile::new("", numbers(30).as_bytes());
    let output = InMemoryRun::new(vec![input]).run(&pipeline.unwrap());
    assert_eq!(output.unwrap(), "7\t0\n7\t1\n7\t1\n7\t1\n2\t1\n");
}

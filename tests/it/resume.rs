//! A one-job coordinator that is killed and started again with `--state`.

use std::fs;
use std::os::unix::fs::MetadataExt;

use rustix::process::Signal;

use crate::harness::{names, until};
use crate::stage::{Stage, children, has_exited, over_both, spare_address};

/// Runs the job up to its last reducer with one slot, so that all before it is in the journal.
fn interrupt(stage: &Stage, options: &str, signal: Signal) {
    stage.hold("reduce-9");
    let mut run = stage.run(options);
    await_start(stage, 9);
    let children = children(&run);
    run.signal(signal);
    assert_ne!(run.wait(), Some(0));
    until("the children's end", || {
        children.iter().all(|&pid| has_exited(pid)).then_some(())
    });
    stage.release("reduce-9");
}

/// Waits until a reducer has started and the journal names the file of the one before it.
fn await_start(stage: &Stage, reducer: u32) {
    stage.await_calls(&format!("start reduce-{reducer}"), 1);
    let name = format!("mr-out-{}", reducer - 1);
    let holds_it = |record: &String| {
        fs::read(stage.path("state").join(record))
            .is_ok_and(|bytes| bytes.windows(8).any(|part| part == name.as_bytes()))
    };
    until("the journal", || {
        records(stage).iter().any(holds_it).then_some(())
    });
}

fn records(stage: &Stage) -> Vec<String> {
    names(&stage.path("state"))
        .into_iter()
        .filter(|name| name.starts_with("journal-") && !name.ends_with(".draft"))
        .collect()
}

#[test]
fn the_same_command_goes_on_without_redoing_finished_tasks() {
    for (transport, workers, signal) in [
        ("tcp", "", Signal::KILL),
        ("tcp", "--workers 1", Signal::KILL),
        ("quic", "--workers 1", Signal::TERM),
        ("quic", "", Signal::TERM),
    ] {
        let stage = Stage::new(transport);
        let options = format!("--state state --slots 1 {workers}");
        interrupt(&stage, &options, signal);
        stage.assert_answer(stage.run(&options));
        assert_eq!(
            (
                stage.calls("start map").len(),
                stage.calls("start reduce").len()
            ),
            (8, 11),
            "{options}"
        );
        assert_eq!(names(&stage.path("state")), [""; 0]);
        stage.assert_tidy();
    }
}

/// One reducer finishes its file while the coordinator is frozen, so its report is never heard.
#[test]
fn workers_come_back_with_their_outputs_and_an_unreported_file_counts_for_nothing() {
    over_both(|stage| {
        let address = spare_address();
        let options = format!("--state state --listen {address}");
        stage.hold("reduce-4");
        let run = stage.run(&options);
        let mut worker = stage.worker(&address);
        await_start(stage, 4);
        run.signal(Signal::STOP);
        stage.release("reduce-4");
        stage.await_calls("end reduce-4", 1);
        drop(run);
        stage.assert_answer(stage.run(&options));
        worker.succeeds();
        assert_eq!(
            (
                stage.calls("start map").len(),
                stage.calls("start reduce").len()
            ),
            (8, 11)
        );
        stage.assert_tidy();
    });
}

#[test]
fn a_changed_job_or_input_is_not_resumed() {
    let stage = Stage::new("quic");
    let options = "--state state --slots 1";
    interrupt(&stage, options, Signal::KILL);
    for (change, word) in [
        ("--fickle", "other options of"),
        ("-o other", "the output"),
        ("--compress gzip", "another `--compress`"),
        ("in/0", "other input"),
    ] {
        stage
            .run(&format!("{options} {change}"))
            .fails(1, &["unfinished job", word]);
    }
    stage.write("in/3", "changed");
    stage.run(options).fails(1, &["in/3 is new or has changed"]);
}

#[test]
fn a_torn_last_record_is_harmless_and_earlier_damage_is_an_error() {
    let stage = Stage::new("quic");
    let options = "--state state --slots 1";
    interrupt(&stage, options, Signal::KILL);
    let records: Vec<_> = records(&stage)
        .iter()
        .map(|name| stage.path("state").join(name))
        .collect();
    let first = &records[0];
    let last = records.last().unwrap();
    let whole = fs::read(first).unwrap();
    fs::write(first, &whole[..whole.len() - 1]).unwrap();
    stage.run(options).fails(
        1,
        &[first.file_name().unwrap().to_str().unwrap(), "damaged"],
    );
    fs::write(first, whole).unwrap();
    fs::write(last, &fs::read(last).unwrap()[..10]).unwrap();
    stage.assert_answer(stage.run(options));
}

#[test]
fn a_state_is_private_and_serves_one_run_at_a_time() {
    let stage = Stage::new("quic");
    stage.hold("map");
    let run = stage.run("--state state");
    stage.await_calls("start map", 1);
    stage.run("--state state").fails(1, &["in use"]);
    assert_eq!(
        fs::metadata(stage.path("state")).unwrap().mode() & 0o777,
        0o700
    );
    stage.release("map");
    stage.assert_answer(run);
}

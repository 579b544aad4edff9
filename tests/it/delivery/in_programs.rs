//! `Run::collect` and `Run::checkpoint`.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mr::jobs::WordCount;
use mr::{Emit, Input, Job, Output, OutputFormat, Result, Run, RunError, Values};
use rustix::process::Signal;

use super::{Cluster, assert_nothing_left};
use crate::harness::{Process, Sandbox, example, names};
use crate::stage::{Stage, over_both, spare_address};

const ONCE: &str = "[1, 5, 9, 9, 40], 4 large\n";
const LOOP: &str = "4 large\n3 large\n1 large\n[0, 0, 0, 0, 2], 1 large\n";

fn halving(stage: &Stage, arguments: &str) -> Process {
    if !stage.path("numbers").exists() {
        stage.write("numbers", "9\n40\n1\n5\n9\n");
    }
    let arguments = format!("{arguments} transport={}", stage.transport);
    stage.spawn(&mut stage.command(example("halving"), &arguments))
}

#[test]
fn a_loop_keeps_checkpoints_and_collects_in_every_mode() {
    over_both(|stage| {
        for settings in ["", "workers=2"] {
            assert_eq!(
                halving(stage, &format!("loop {settings}"))
                    .succeeds()
                    .stdout(),
                LOOP
            );
            stage.assert_tidy();
        }

        let address = spare_address();
        let mut run = halving(stage, &format!("once listen={address}"));
        let worker = format!(
            "worker --coordinator {address} --transport {}",
            stage.transport
        );
        let mut worker = stage.spawn(&mut stage.command(example("halving"), &worker));
        assert_eq!(run.succeeds().stdout(), ONCE);
        worker.succeeds();
        stage.assert_tidy();
        assert_eq!(names(&stage.path("")), ["in", "numbers"]);

        let cluster = Cluster::start(stage);
        let on = format!("coordinator={}", cluster.address);
        assert_eq!(
            halving(stage, &format!("once {on}")).succeeds().stdout(),
            ONCE
        );
        halving(stage, &format!("loop {on}")).fails(1, &["on a cluster", "`output`"]);
        stage.write("shared/notes", "the user's own");
        let mut run = halving(stage, &format!("loop {on} output=shared"));
        assert_eq!(run.succeeds().stdout(), LOOP);
        assert_eq!(names(&stage.path("shared")), ["notes"]);
        assert_nothing_left(stage);
    });
}

#[test]
fn a_later_run_removes_the_checkpoint_of_a_killed_program_only() {
    for (settings, later) in [("", "once"), ("output=shared", "loop")] {
        let stage = Stage::new("tcp");
        let mut program = halving(&stage, &format!("hang {settings}"));
        let kept = program.says("kept in ");
        halving(&stage, &format!("{later} {settings}")).succeeds();
        program.signal(Signal::KILL);
        program.wait();
        assert!(Path::new(&kept).join("_SUCCESS").exists());

        halving(&stage, &format!("{later} {settings}")).succeeds();
        assert!(!Path::new(&kept).parent().unwrap().exists());
        stage.assert_tidy();
    }
}

/// Writes, for each number, a text of that many bytes.
#[derive(Default)]
struct Texts {
    written: Arc<AtomicUsize>,
}

impl Job for Texts {
    type Key = usize;
    type Value = ();

    fn reducers(&self) -> Option<u32> {
        Some(0)
    }

    fn map(&self, line: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        out.emit(line.text()?.parse::<usize>()?, ());
        Ok(())
    }

    fn reduce(&self, len: &usize, _: Values<'_, Self>, out: &mut Output) -> Result<()> {
        self.written.fetch_add(1, Relaxed);
        out.record(&"x".repeat(*len))
    }
}

fn run(sandbox: &Sandbox, job: impl Job, input: &str) -> Run {
    let input = sandbox.write("in", input);
    Run::new(job).input(input).dir(sandbox.scratch())
}

#[test]
fn records_are_collected_in_order_or_refused_with_the_reason() {
    let sandbox = Sandbox::new();
    let texts = |input| run(&sandbox, Texts::default(), input);
    let collected: Vec<String> = texts("3\n1\n2\n").split_lines(1).collect().unwrap();
    assert_eq!(collected, ["xxx", "x", "xx"]);
    assert_eq!(texts("").collect::<String>().unwrap(), [""; 0]);
    let compressed = texts("2\n").compress(mr::Compression::Gzip);
    assert_eq!(compressed.collect::<String>().unwrap(), ["xx"]);
    assert_eq!(
        texts("1\nbad\n").skip_bad(1).collect::<String>().unwrap(),
        ["x"]
    );

    let refusal = |run: Run| run.collect::<u64>().unwrap_err().to_string();
    let other_type = refusal(texts("1\n"));
    assert!(other_type.contains("not of type `u64`"), "{other_type}");
    assert!(!other_type.contains("mr-worker-"), "{other_type}");
    assert!(refusal(run(&sandbox, WordCount, "word")).contains("`Output::record`"));
    assert!(refusal(texts("a\nb\n").split_lines(1).skip_bad(1)).contains("`--skip-bad`"));
    assert!(refusal(texts("1\n").state(sandbox.path("state"))).contains("`state`"));
    assert!(refusal(texts("1\n").output(sandbox.path("out"))).contains("`output`"));
    assert!(refusal(texts("1\n").format(OutputFormat::Csv)).contains("`format`"));
    assert_eq!(names(&sandbox.path("")), ["in"]);
    sandbox.assert_tidy();
}

#[test]
fn too_much_to_collect_fails_the_job_before_its_other_tasks_run() {
    let sandbox = Sandbox::new();
    let job = Texts::default();
    let written = job.written.clone();
    // The third of these tasks passes the limit, and the limit on bad rows must not displace that.
    let input = format!("{}\n", 90 << 20).repeat(50);
    let run = run(&sandbox, job, &input).split_lines(1).skip_bad(1);
    let Err(RunError::Job { message, .. }) = run.slots(1).collect::<String>() else {
        panic!("the job does not fail");
    };
    assert!(
        message.contains("256 MiB") && message.contains("`top` or `take`"),
        "{message}"
    );
    assert!((3..=4).contains(&written.load(Relaxed)));
    sandbox.assert_tidy();
}

#[test]
fn a_checkpoint_lasts_as_long_as_its_clones_and_a_failed_one_leaves_nothing() {
    let sandbox = Sandbox::new();
    let texts = |input| run(&sandbox, Texts::default(), input);
    let clone = texts("2\n").checkpoint().unwrap().clone();
    let mut records: Vec<String> = Vec::new();
    mr::read_records(&clone, |record| records.push(record)).unwrap();
    assert_eq!(records, ["xx"]);
    drop(clone);
    sandbox.assert_tidy();

    let refusal = |run: Run| run.checkpoint().unwrap_err().to_string();
    assert!(refusal(texts("bad\n")).contains("line 1"));
    assert!(refusal(texts("1\n").state(sandbox.path("state"))).contains("`state`"));
    assert!(refusal(texts("1\n").output("-")).contains("a folder's path"));
    assert!(refusal(texts("1\n").output("file:///nowhere")).contains("a URL"));
    sandbox.assert_tidy();
}

//! With `--state`, only success or the user's word discards finished tasks.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::harness::{Process, Sandbox, names, until};
use crate::stage::{Stage, over_both, spare_address};

#[test]
fn ctrl_c_keeps_the_finished_tasks_and_says_so() {
    for options in ["", "--workers 1", "--dir ../scratch"] {
        let stage = Stage::new("tcp");
        let options = format!("--state state --slots 1 {options}");
        stage.hold("reduce-9");
        let mut run = stage.run(&options);
        stage.await_calls("start reduce-9", 1);
        run.signal(Signal::INT);
        run.fails(1, &["run the same command to resume it"]);

        // Another job's worker must not take the kept outputs for litter.
        stage.mr("run wc in -o other").succeeds();
        stage.release("reduce-9");
        stage.assert_answer(stage.run(&options));
        assert_eq!(stage.calls("start map").len(), 8, "{options}");
        assert_eq!(stage.calls("start reduce").len(), 11, "{options}");
        assert_eq!(names(&stage.path("state")), [""; 0]);
        stage.assert_tidy();
    }
}

#[test]
fn a_worker_that_outlives_a_stopped_job_leaves_its_outputs_for_the_next() {
    over_both(|stage| {
        let address = spare_address();
        let options = format!("--state state --listen {address}");
        stage.hold("reduce");
        let mut run = stage.run(&options);
        let mut first = stage.worker(&format!("{address} --grace 1s"));
        stage.await_calls("start reduce", 1);
        run.signal(Signal::INT);
        run.fails(1, &["resume"]);
        first.fails(1, &["no coordinator answers"]);

        stage.release("reduce");
        let run = stage.run(&options);
        stage.worker(&address).succeeds();
        stage.assert_answer(run);
        assert_eq!(stage.calls("start map").len(), 8);
        stage.assert_tidy();
    });
}

/// A job of three maps that note their calls. The last fails while the file `outage` exists.
struct Outage(Sandbox);

impl Outage {
    const MAPPER: &str = r#"read name; echo $name >> "$NOTES/calls"
        if [ $name = c ] && [ -e "$NOTES/outage" ]; then echo unavailable >&2; exit 1; fi
        echo $name"#;

    fn new() -> Self {
        let sandbox = Sandbox::new();
        for name in ["a", "b", "c"] {
            sandbox.write(&format!("in/{name}"), format!("{name}\n"));
        }
        sandbox.write("../notes/outage", "");
        Self(sandbox)
    }

    /// It has run into its outage, which is over now.
    fn survived() -> Self {
        let outage = Self::new();
        outage
            .run(Self::MAPPER, "--max-attempts 1")
            .fails(1, &["unavailable", "finished tasks are kept"]);
        outage.end();
        outage
    }

    fn end(&self) {
        fs::remove_file(self.0.path("../notes/outage")).unwrap();
    }

    fn run(&self, mapper: &str, options: &str) -> Process {
        let arguments =
            format!("run stream in -o out --whole-files --slots 1 --state state {options}");
        let mut command = self.0.command(crate::harness::MR, &arguments);
        self.0.spawn(
            command
                .args(["--mapper", mapper])
                .env("NOTES", self.0.path("../notes")),
        )
    }

    fn calls(&self) -> String {
        fs::read_to_string(self.0.path("../notes/calls"))
            .unwrap_or_default()
            .replace('\n', "")
    }
}

#[test]
fn after_a_failure_the_same_command_runs_only_what_is_unfinished() {
    let outage = Outage::survived();
    outage.run(Outage::MAPPER, "--max-attempts 1").succeeds();
    assert_eq!(outage.calls(), "abcc");
    assert_eq!(outage.0.output("out"), "a\nb\nc\n");
    outage.0.assert_tidy();
}

#[test]
fn options_that_cannot_change_the_result_apply_to_the_resumed_job() {
    let outage = Outage::new();
    outage
        .run(Outage::MAPPER, "--max-attempts 1")
        .fails(1, &["unavailable"]);
    outage
        .run(Outage::MAPPER, "--max-attempts 3 --memory 64M")
        .fails(1, &["on attempt 3"]);
    assert_eq!(outage.calls(), "abcccc");
}

#[test]
fn retries_wait_out_a_passing_outage() {
    let outage = Outage::new();
    let start = Instant::now();
    let mut run = outage.run(Outage::MAPPER, "--max-attempts 9");
    until("a fourth attempt", || {
        outage.calls().starts_with("abcccc").then_some(())
    });
    // These are the three pauses. A busy machine can only add to them.
    assert!(start.elapsed() >= Duration::from_millis(250 + 500 + 1000));
    outage.end();
    run.succeeds();
}

#[test]
fn changed_code_is_refused_until_the_user_says_what_to_keep() {
    let changed = format!("{} | tr a-z A-Z", Outage::MAPPER);
    for (flag, calls, output) in [
        ("--keep-finished", "abcc", "a\nb\nC\n"),
        ("--start-over", "abcabc", "A\nB\nC\n"),
    ] {
        let outage = Outage::survived();
        outage.run(&changed, "").fails(
            1,
            &[
                "other options of `stream`",
                "--keep-finished",
                "--start-over",
            ],
        );
        outage.run(&changed, flag).succeeds();
        assert_eq!(outage.calls(), calls);
        assert_eq!(outage.0.output("out"), output);
        outage.0.assert_tidy();
    }
}

#[test]
fn finished_tasks_are_never_kept_for_other_input() {
    let outage = Outage::survived();
    outage.0.write("in/a", "x\n");
    let mut refused = outage.run(Outage::MAPPER, "--keep-finished");
    refused.fails(1, &["in/a is new or has changed", "--start-over"]);
    assert!(!refused.stderr().contains("--keep-finished"));
}

#[test]
fn starting_over_discards_nothing_if_the_new_job_cannot_start() {
    let outage = Outage::survived();
    let obstacle = outage.0.write("out/notes.txt", "mine");
    outage
        .run(Outage::MAPPER, "--start-over")
        .fails(1, &["out"]);
    fs::remove_file(obstacle).unwrap();
    outage.run(Outage::MAPPER, "").succeeds();
    assert_eq!(outage.calls(), "abcc");
}

#[test]
fn a_failed_publish_keeps_the_work_and_litter_does_not_fail_it() {
    let stage = Stage::new("tcp");
    stage.mr("run wc in -o out").succeeds();
    stage.hold("reduce-9");
    let options = "--state state --overwrite --slots 1";
    let mut run = stage.run(options);
    stage.await_calls("start reduce-9", 1);
    let obstacle = stage.write("out/thesis.txt", "mine");
    stage.write("out/.DS_Store", "");
    stage.release("reduce-9");
    run.fails(1, &["thesis.txt", "finished tasks are kept"]);

    fs::rename(obstacle, stage.path("thesis.txt")).unwrap();
    stage.assert_answer(stage.run(options));
    assert_eq!(stage.calls("start").len(), 18);
    stage.assert_tidy();
}

#[test]
fn it_is_the_resumed_run_that_says_whether_to_overwrite() {
    let outage = Outage::new();
    outage.0.mr("run sort in -o out").succeeds();
    outage
        .run(Outage::MAPPER, "--max-attempts 1 --overwrite")
        .fails(1, &["unavailable"]);
    outage.end();
    outage.run(Outage::MAPPER, "").fails(1, &["--overwrite"]);
    outage.run(Outage::MAPPER, "--overwrite").succeeds();
    assert_eq!(outage.calls(), "abcc");
}

#[test]
fn staged_output_that_was_removed_is_named_before_anything_runs() {
    let outage = Outage::survived();
    let hidden = names(&outage.0.path(""))
        .into_iter()
        .find(|name| name.starts_with('.'))
        .unwrap();
    fs::remove_dir_all(outage.0.path(&hidden)).unwrap();
    outage
        .run(Outage::MAPPER, "")
        .fails(1, &["has been removed", "--start-over"]);
    outage.run(Outage::MAPPER, "--start-over").succeeds();
    assert_eq!(outage.calls(), "abcabc");
}

#[test]
fn a_run_leaves_the_journal_of_a_cluster_alone() {
    let stage = Stage::new("tcp");
    let address = spare_address();
    let _coordinator = stage.coordinator(&address);
    let _worker = stage.stock(&format!("worker --coordinator {address}"));
    stage
        .stock(&format!("run wc in -o out --coordinator {address}"))
        .succeeds();
    stage
        .mr("run wc in -o other --state state --start-over")
        .fails(2, &["journal of a cluster"]);
    assert!(
        stage
            .stock(&format!("status --coordinator {address}"))
            .succeeds()
            .stdout()
            .contains("succeeded")
    );
}

#[test]
fn a_job_that_has_finished_nothing_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("bad", b"\xff");
    sandbox.job_fails("wc bad --state state", &["bad, line 1"]);
    assert_eq!(names(&sandbox.path("state")), [""; 0]);
}

#[test]
fn the_outputs_of_maps_follow_a_job_to_another_scratch_folder() {
    for (before, after) in [("", "--dir ../scratch"), ("--dir ../scratch", "")] {
        let stage = Stage::new("tcp");
        stage.hold("reduce");
        let mut run = stage.run(&format!("--state state {before}"));
        stage.await_calls("start reduce", 1);
        run.signal(Signal::INT);
        run.fails(1, &["resume"]);

        stage.release("reduce");
        stage.assert_answer(stage.run(&format!("--state state {after}")));
        assert_eq!(stage.calls("start map").len(), 8);
        assert_eq!(names(&stage.path("state")), [""; 0]);
        stage.assert_tidy();
    }
}

#[test]
fn staged_output_is_kept_as_long_as_its_journal_and_no_longer() {
    let stagings = |outage: &Outage| {
        let all = names(&outage.0.path(""));
        all.iter()
            .filter(|name| name.starts_with(".mr-staging-"))
            .count()
    };
    let outage = Outage::survived();
    outage.0.job("wc in");
    assert_eq!(stagings(&outage), 1);

    fs::remove_dir_all(outage.0.path("state")).unwrap();
    outage.run(Outage::MAPPER, "--overwrite").succeeds();
    assert_eq!(stagings(&outage), 0);
}

#[test]
fn staged_output_follows_a_journal_that_was_moved() {
    let outage = Outage::new();
    let fails = || {
        outage
            .run(Outage::MAPPER, "--max-attempts 1")
            .fails(1, &["unavailable"])
    };
    fails();
    fs::rename(outage.0.path("state"), outage.0.path("moved")).unwrap();
    std::os::unix::fs::symlink("moved", outage.0.path("state")).unwrap();
    fails();
    fs::remove_file(outage.0.path("state")).unwrap();
    outage.0.job("wc in");

    outage.end();
    fs::rename(outage.0.path("moved"), outage.0.path("state")).unwrap();
    outage.run(Outage::MAPPER, "--overwrite").succeeds();
    assert_eq!(outage.calls(), "abccc");
}

#[test]
fn a_run_that_is_refused_leaves_no_journal() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    sandbox.mr("run wc in -o out --state state").succeeds();
    let mut again = sandbox.mr("run wc in -o out --state state");
    again.fails(1, &["--overwrite"]);
    assert_eq!(names(&sandbox.path("state")), [""; 0]);

    let mut piped = sandbox.mr("run wc - -o other --state state");
    piped.fails(2, &["pipe", "`--state`"]);
}

//! `mr run stream`: scripts that behave, and scripts that do not.

mod folder;
mod resume;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use mr::jobs::{Stream, StreamOptions};
use rustix::process::Signal;

use crate::harness::{MR, Process, Sandbox, TRANSPORTS, names, sorted, until};

const SUM: &str = r#"awk -F'\t' '{ n[$1] += $2 } END { for (k in n) print k "\t" n[k] }'"#;

/// Starts a job with the words of `rest`. `scripts` are the mapper, the reducer and the combiner.
fn start(sandbox: &Sandbox, scripts: &[&str], rest: &str) -> Process {
    sandbox.spawn(&mut command(sandbox, scripts, rest))
}

fn command(sandbox: &Sandbox, scripts: &[&str], rest: &str) -> Command {
    let mut command = sandbox.command(MR, &format!("run stream -o out --overwrite {rest}"));
    // Scripts leave marks for the test there, since their own folders are discarded.
    command.env("WORK", sandbox.path(""));
    for (option, script) in ["--mapper", "--reducer", "--combiner"]
        .into_iter()
        .zip(scripts)
    {
        command.args([option, script]);
    }
    command
}

#[track_caller]
fn run(sandbox: &Sandbox, scripts: &[&str], rest: &str) -> String {
    start(sandbox, scripts, rest).succeeds();
    sandbox.assert_tidy();
    sandbox.output("out")
}

fn with_input(contents: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", contents);
    sandbox
}

fn write_script(sandbox: &Sandbox, name: &str, text: &str) {
    fs::set_permissions(sandbox.write(name, text), fs::Permissions::from_mode(0o755)).unwrap();
}

/// More than the pipes hold.
fn numbers() -> String {
    (0..500_000).map(|n| format!("{}\t{n}\n", n % 7)).collect()
}

#[test]
fn words_are_counted_with_and_without_a_combiner() {
    let sandbox = with_input("to be or\r\nnot to be\n".repeat(1000));
    let mapper = r#"awk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'"#;
    for scripts in [&[mapper, SUM][..], &[mapper, SUM, SUM]] {
        let output = run(&sandbox, scripts, "in --split-size 5K --reducers 3");
        assert_eq!(sorted(&output), "be\t2000\nnot\t1000\nor\t1000\nto\t2000\n");
    }
}

#[test]
fn a_combiner_gets_sorted_batches_that_fit_in_memory() {
    let sandbox = with_input(numbers());
    let scripts = ["cat", "cat", "LC_ALL=C sort -c && echo batch"];
    let output = run(
        &sandbox,
        &scripts,
        "in --whole-files --memory 32M --slots 2",
    );
    assert!(
        output.lines().count() > 1 && output.lines().all(|line| line == "batch"),
        "{output}"
    );
}

#[test]
fn keys_stay_together_with_values_in_byte_order_and_no_tab_is_added() {
    let sandbox = with_input(b"a\t9\na\x01\t1\ncaf\xe9\na\n\na\t10\na\t\na b\t0\na\t\x01");
    start(&sandbox, &["cat", "cat"], "in --split-size 9").succeeds();
    assert_eq!(
        sandbox.output_bytes("out"),
        b"\na\na\t\na\t\x01\na\t10\na\t9\na\x01\t1\na b\t0\ncaf\xe9\n"
    );
}

#[test]
fn without_a_reducer_nothing_is_sorted_unless_reducers_are_asked_for() {
    let sandbox = with_input("b\na\n");
    assert_eq!(run(&sandbox, &["cat; printf end"], "in"), "b\na\nend\n");
    assert_eq!(run(&sandbox, &["cat"], "in --reducers 1"), "a\nb\n");
    assert_eq!(run(&sandbox, &[], "in --reducer cat"), "a\nb\n");
    start(&sandbox, &["cat", "cat"], "in --reducers 0").fails(1, &["only its mapper"]);
}

#[test]
fn a_prefix_of_the_key_chooses_the_reducer() {
    let sandbox = with_input(
        (0..200)
            .map(|n| format!("{}\t{n}\tx\n", n % 5))
            .collect::<String>(),
    );
    let scripts = ["cat", "cut -f1 | uniq"];
    let options = "in --reducers 4 --key-fields 2";
    assert_eq!(
        sorted(&run(
            &sandbox,
            &scripts,
            &format!("{options} --partition-fields 1")
        )),
        "0\n1\n2\n3\n4\n"
    );
    assert!(run(&sandbox, &scripts, options).lines().count() > 5);
    start(&sandbox, &scripts, "in --partition-fields 2").fails(2, &["--key-fields"]);
}

#[test]
fn no_script_runs_without_input() {
    assert_eq!(run(&with_input(""), &["false", "false", "false"], "in"), "");
}

#[test]
fn a_long_line_passes_whole() {
    let line = "x".repeat(5 << 20) + "\n";
    assert!(run(&with_input(&line), &["cat", "cat", "cat"], "in") == line);
}

#[test]
fn a_failure_shows_command_status_input_and_standard_error() {
    let sandbox = Sandbox::new();
    sandbox.write("data.txt", "a\n");
    let mapper = "cat; seq 50000 >&2; exit 3";
    start(&sandbox, &[mapper], "data.txt").fails(1, &[mapper, "status 3", "data.txt", "| 50000"]);
    start(&sandbox, &["cat", "cat; kill -9 $$"], "data.txt").fails(1, &["reducer", "signal 9"]);
    start(&sandbox, &["cat", "cat", "exit 4"], "data.txt").fails(1, &["combiner", "status 4"]);
    start(&sandbox, &["LC_ALL=C grep b"], "data.txt").fails(1, &["status 1", "finds nothing"]);
    assert!(!sandbox.path("out").exists());
    sandbox.assert_tidy();
    assert_eq!(run(&sandbox, &["grep b || [ $? = 1 ]"], "data.txt"), "");
}

#[test]
fn the_output_of_a_failed_attempt_is_dropped() {
    let sandbox = with_input("a\n");
    sandbox.write("marks/.keep", "");
    let once = |mark: &str| format!("cat; ! mkdir $WORK/marks/{mark}");
    assert_eq!(run(&sandbox, &[&once("map"), &once("reduce")], "in"), "a\n");
    assert_eq!(names(&sandbox.path("marks")), [".keep", "map", "reduce"]);
}

#[test]
fn a_command_that_cannot_run_is_named_and_not_retried() {
    let sandbox = with_input("a\n");
    sandbox.write("plain.sh", "#!/bin/sh\ncat\n");
    write_script(&sandbox, "dos.sh", "#!/bin/sh\r\ncat\r\n");
    write_script(&sandbox, "env.sh", "#!/usr/bin/env sh\r\ncat\r\n");
    for (command, cause) in [
        ("no-such-command", "was not found"),
        ("no-such-command | cat", "was not found"),
        ("no-such-command | grep a || [ $? = 1 ]", "was not found"),
        ("./plain.sh | cat || exit 1", "chmod +x"),
        ("./plain.sh", "chmod +x"),
        ("./plain.sh | cat", "chmod +x"),
        ("./dos.sh", "carriage return"),
        ("./env.sh", "carriage return"),
    ] {
        let tries = sandbox.write("tries", "");
        start(
            &sandbox,
            &[&format!("echo >> $WORK/tries; {command}")],
            "in",
        )
        .fails(1, &[command, cause]);
        assert_eq!(fs::read(tries).unwrap(), b"\n");
    }
    assert_eq!(
        run(
            &sandbox,
            &["no-such-command -x >&2 || ./plain.sh || cat"],
            "in"
        ),
        "a\n"
    );
}

#[test]
fn a_script_need_not_read_its_input() {
    let sandbox = with_input(numbers());
    assert_eq!(
        run(&sandbox, &["head -n 2"], "in --whole-files"),
        "0\t0\n1\t1\n"
    );
    assert_eq!(
        run(&sandbox, &["cat", "head -n 1"], "in --reducers 1"),
        "0\t0\n"
    );
}

#[test]
fn a_script_may_flood_standard_error_and_write_before_it_reads() {
    let sandbox = with_input(numbers());
    let flood = "head -c 30000000 /dev/zero >&2; seq 500000; cat";
    let output = run(&sandbox, &[flood, flood], "in --whole-files --reducers 1");
    assert_eq!(output.lines().count(), 1_500_000);
}

#[test]
fn names_reach_scripts_as_text_in_the_environment() {
    let sandbox = Sandbox::new();
    let files = ["in/$(echo x) `echo y`", "in/it's \"q\""];
    files
        .iter()
        .for_each(|name| drop(sandbox.write(name, "a\n")));
    let mapper = r#"echo "$mapreduce_map_input_file $mapreduce_task_ismap $WORD$MR_CHILD_WORKER""#;
    let reducer =
        "cat; echo $mapreduce_task_partition/$mapreduce_job_reduces $mapreduce_task_ismap";
    let output = run(
        &sandbox,
        &[mapper, reducer],
        "in --env WORD=a=b --workers 1",
    );
    assert_eq!(
        output,
        format!("{} true a=b\n{} true a=b\n0/1 false\n", files[0], files[1])
    );
}

#[test]
fn counters_are_summed() {
    let sandbox = with_input("a\nb\nc\n");
    let mapper =
        "sed 's/.*/reporter:counter:Lines,seen,2/' >&2; printf reporter:counter:Lines,last,1 >&2";
    let job = Stream::new(StreamOptions {
        mapper: Some(mapper.into()),
        ..StreamOptions::default()
    });
    let run = mr::Run::new(job.unwrap())
        .input(sandbox.path("in"))
        .split_size(2);
    let summary = run.output(sandbox.path("out")).run().unwrap();
    assert_eq!(
        (summary.counter("Lines,seen"), summary.counter("Lines,last")),
        (6, 3)
    );
}

#[test]
fn relative_paths_work_and_each_attempt_has_its_own_folder() {
    let sandbox = with_input("a\nb\nc\nd\n");
    write_script(
        &sandbox,
        "map.sh",
        "#!/bin/sh\nset -C; cat > mine && cat data/word mine\n",
    );
    sandbox.write("data/word", "w");
    for mapper in ["./map.sh", "map.sh", "sh ../work/map.sh"] {
        assert_eq!(
            run(&sandbox, &[mapper], "in --split-size 2"),
            "wa\nwb\nwc\nwd\n"
        );
    }
    assert_eq!(names(&sandbox.path("")), ["data", "in", "map.sh", "out"]);
}

#[test]
fn side_files_reach_a_worker_elsewhere() {
    for transport in TRANSPORTS {
        let sandbox = with_input("a\n");
        write_script(&sandbox, "bin/map.sh", "#!/bin/sh\nls; cat data/word -\n");
        sandbox.write("side/data/word", "w");
        let options = format!(
            "in --file bin/map.sh --file side/data --listen 127.0.0.1:0 --transport {transport}"
        );
        let mut job = start(&sandbox, &["./map.sh"], &options);
        let _worker = sandbox.mr(&format!(
            "worker --coordinator {} --transport {transport}",
            job.address()
        ));
        job.succeeds();
        assert_eq!(sandbox.output("out"), "data\nmap.sh\nwa\n");
    }
}

/// What takes a process out of its group, where such a process can be found again.
const DETACH: &str = if cfg!(target_os = "linux") {
    "setsid"
} else {
    ""
};

/// Starts a job whose mapper and its children hang in silence, and gives their ids.
fn hang(sandbox: &Sandbox, options: &str) -> (Process, String) {
    let pids = sandbox.write("pids", "");
    write_script(
        sandbox,
        "hang.sh",
        "#!/bin/sh\nsleep 600 &\nplain=$!\n$DETACH sleep 600 &\necho $$,$plain,$! >> $WORK/pids\nwait\n",
    );
    let job = start(
        sandbox,
        &["./hang.sh"],
        &format!("in --whole-files --no-backups --env DETACH={DETACH} {options}"),
    );
    (
        job,
        until("the script", || {
            Some(
                fs::read_to_string(&pids)
                    .ok()?
                    .split_once('\n')?
                    .0
                    .to_owned(),
            )
        }),
    )
}

#[track_caller]
fn assert_ended(pids: &str) {
    until("the script's processes to end", || {
        let states = Command::new("ps")
            .args(["-o", "stat=", "-p", pids])
            .output()
            .unwrap();
        String::from_utf8_lossy(&states.stdout)
            .lines()
            .all(|state| state.contains('Z'))
            .then_some(())
    });
}

#[test]
fn no_process_outlives_a_job_that_is_cancelled_or_killed() {
    for (signal, options) in [
        (Signal::INT, ""),
        (Signal::KILL, ""),
        (Signal::KILL, "--workers 1"),
    ] {
        let sandbox = with_input(numbers());
        let (job, pids) = hang(&sandbox, options);
        job.signal(signal);
        assert_ended(&pids);
    }
}

#[test]
fn no_process_outlives_an_attempt_that_times_out() {
    let sandbox = with_input("a\n");
    let (mut job, pids) = hang(&sandbox, "--task-timeout 1s --max-attempts 1000");
    assert_ended(&pids);
    assert_eq!(job.child.try_wait().unwrap(), None);
}

#[test]
fn no_process_outlives_a_script_that_succeeds() {
    let sandbox = with_input(numbers());
    for detach in ["", DETACH] {
        // The id comes through a pipe, so the process has left the group before the script ends.
        let mapper = format!("echo $({detach} sh -c 'echo $$; exec sleep 600 > /dev/null' &)");
        assert_ended(run(&sandbox, &[&mapper], "in --whole-files").trim());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_slow_script_that_neither_reads_nor_prints_is_not_hung() {
    let sandbox = with_input("a\n".repeat(50));
    let slow = "cat > all; while read -r line; do sleep 0.05; done < all; wc -l < all";
    let options = "in --whole-files --task-timeout 2s --max-attempts 1";
    assert_eq!(run(&sandbox, &[slow], options), "50\n");
    start(&sandbox, &["cat > all; sleep 600"], options).fails(1, &["no progress"]);
}

#[test]
fn a_crash_anywhere_in_a_pipeline_fails_the_attempt() {
    let sandbox = with_input(numbers());
    write_script(
        &sandbox,
        "crash",
        "#!/bin/sh\nhead -n 9; echo oops >&2; exit 1\n",
    );
    for pipeline in ["./crash | cut -f1", "cat | ./crash | grep 0 || [ $? = 1 ]"] {
        for scripts in [
            &[pipeline][..],
            &["cat", pipeline],
            &["cat", "cat", pipeline],
        ] {
            start(&sandbox, scripts, "in --whole-files --max-attempts 1")
                .fails(1, &["`./crash` exited with status 1", "oops"]);
        }
    }
    let options = "in --whole-files";
    assert_eq!(
        run(&sandbox, &["cat | cut -f2 | head -n 2"], options),
        "0\n1\n"
    );
    assert_eq!(run(&sandbox, &["grep nothing | cut -f1"], options), "");
}

#[test]
fn no_task_starts_or_ends_within_the_quotes_of_csv() {
    let sandbox = Sandbox::new();
    // With this many rows, equal shares of the bytes end within rows.
    sandbox.write("in.csv", "1,\"a\nb\nc\"\n".repeat(3001));
    let first_and_last = "awk 'NR == 1 { first = $0 } END { print first, $0 }'";
    let output = run(&sandbox, &[first_and_last], "in.csv --split-size 5003");
    assert!(output.lines().count() >= 3, "{output}");
    assert!(output.lines().all(|ends| ends == "1,\"a c\""), "{output}");
}

#[test]
fn a_table_is_cut_between_rows_and_each_task_gets_the_header() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.csv",
        format!("id,text\n{}", "1,\"two\nlines\"\n".repeat(3000)),
    );
    let count_rows = r#"awk 'NR == 1 { header = $0 } END { print header, (NR - 1) / 2, $0 }'"#;
    for options in ["--split-size 5K", "--split-lines 1000"] {
        let output = run(
            &sandbox,
            &[count_rows],
            &format!("in.csv --header {options}"),
        );
        let rows = output.lines().map(|line| {
            let rows = line
                .strip_prefix("id,text ")
                .and_then(|rest| rest.strip_suffix(" lines\""));
            rows.expect(line).parse::<u32>().unwrap()
        });
        assert_eq!(rows.sum::<u32>(), 3000);
        assert!(output.lines().count() >= 3, "{output}");
    }
    start(&sandbox, &["cat"], "in.csv --skip-bad 1").fails(2, &["--skip-bad"]);
    start(&sandbox, &["cat"], "in.csv --delimiter ;").fails(2, &["--delimiter"]);
}

#[test]
fn fields_sort_as_numbers_and_in_reverse() {
    let sandbox = with_input("b\t9\na\t10\na\t-1e-05\na\tnone\na\t100\nb\t10\na\t9\n");
    for scripts in [&["cat"][..], &["cat", "cat"], &["cat", "cat", "cat"]] {
        assert_eq!(
            run(&sandbox, scripts, "in --sort-by 2n --split-size 9"),
            "a\t-1e-05\na\t9\na\t10\na\t100\na\tnone\nb\t9\nb\t10\n"
        );
    }
    let options = "in --key-fields 2 --partition-fields 1 --sort-by 2nr --reducers 5";
    let largest = r#"awk '$1 != key { key = $1; print }'"#;
    assert_eq!(
        sorted(&run(&sandbox, &["cat", largest], options)),
        "a\t100\nb\t10\n"
    );
    start(&sandbox, &["cat"], "in --sort-by 0n").fails(2, &["2nr"]);
}

#[test]
fn leading_fields_name_folders_and_stay_text() {
    let sandbox = with_input("x\t1\ta\n../up\t_2\tb\tc\nx\t1\td\n\t%\n");
    for scripts in [&["cat"][..], &["cat", "cat"]] {
        start(&sandbox, scripts, "in --folder-fields 2").succeeds();
        assert_eq!(
            names(&sandbox.path("out")),
            ["%", "%2E.%2Fup", "_SUCCESS", "x"]
        );
        let read =
            |folder| fs::read_to_string(sandbox.path(&format!("out/{folder}/mr-out-0"))).unwrap();
        assert_eq!(read("x/1"), "a\nd\n");
        assert_eq!(read("%2E.%2Fup/%5F2"), "b\tc\n");
        assert_eq!(read("%/%25"), "\n");
    }
    start(&sandbox, &["cat"], "in --folder-fields 3").fails(1, &["fewer fields"]);
}

#[test]
fn keys_are_counted_as_the_reducer_sees_them() {
    let lines: String = (0..1003).map(|n| format!("hot\t{n}\n")).collect();
    let sandbox = with_input(lines + "a\t1\na\t2\nhotter\t1\n");
    let job = Stream::new(StreamOptions {
        reducer: Some("cat".into()),
        ..StreamOptions::default()
    });
    let run = mr::Run::new(job.unwrap()).input(sandbox.path("in"));
    let summary = run.output(sandbox.path("out")).run().unwrap();
    assert_eq!(summary.counter("mr.keys"), 3);
    assert!(
        format!("{summary:?}").contains("with 1003 values"),
        "{summary:?}"
    );
}

#[test]
fn a_return_within_the_quotes_of_csv_reaches_the_script() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "1,\"a\r\nb\"\r\n2,5\" disk\r\n".repeat(5000));
    for options in ["", "--split-size 10K"] {
        let seen = run(&sandbox, &["tr '\\r' R"], &format!("in.csv {options}"));
        assert_eq!(
            sorted(&seen),
            sorted(&"1,\"aR\nb\"\n2,5\" disk\n".repeat(5000))
        );
    }
}

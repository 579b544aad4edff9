//! What the commands say on a terminal and in logs.

use serde_json::{Value, json};

use crate::harness::{MR, Sandbox, example, until};
use crate::stage::Stage;

#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    phrases
        .iter()
        .for_each(|phrase| assert!(text.contains(phrase), "no {phrase:?} in:\n{text}"));
}

#[test]
fn a_short_job_ends_with_a_summary_unless_it_is_quiet() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a b\nb\n");
    let said = sandbox.mr("run wc in -o out").succeeds().stderr();
    assert_says(
        &said,
        &[
            "finished  wc in ",
            "read  2 records, 6 B",
            "wrote  2 records, 8 B",
            "/out\n",
        ],
    );
    assert!(
        !said.contains(['\x1b', '\r']) && !said.contains("skew"),
        "{said}"
    );
    assert_eq!(
        sandbox
            .mr("run wc in -o quiet -q --workers 1")
            .succeeds()
            .stderr(),
        ""
    );
}

#[test]
fn a_skewed_partition_is_named_with_its_heaviest_key() {
    let stage = Stage::new("tcp");
    stage.write("in/hot", "hot ".repeat(100_000));
    assert_says(
        &stage.run("").succeeds().stderr(),
        &["skew  partition", "hot", "100000 values"],
    );
}

#[test]
fn a_long_job_gives_plain_lines_and_says_why_it_retried() {
    let stage = Stage::new("tcp");
    stage.hold("map-7");
    let (mut run, address) = stage.listen("--no-backups");
    let doomed = stage.worker(&address);
    run.says("map 87%  7/8 tasks, no input read for");
    drop(doomed);
    stage.release("map-7");
    let _heir = stage.worker(&address);
    assert_says(
        &run.succeeds().stderr(),
        &["warning: lost worker", "retried  map 7 on 127.0.0.1:"],
    );
}

#[test]
fn status_gives_the_same_facts_as_a_table_and_as_json() {
    let stage = Stage::new("tcp");
    let coordinator =
        stage.stock("coordinator --listen 127.0.0.1:0 --state state --log-format json");
    let address = coordinator.address().split('"').next().unwrap().to_owned();
    let on = format!("--coordinator {address}");
    let status = |options: &str| {
        stage
            .stock(&format!("status {options} {on}"))
            .succeeds()
            .stdout()
    };
    assert_eq!(status(""), "no jobs\n\nno workers\n");

    stage.hold("map-7");
    let worker = stage.worker(&address);
    let id = stage
        .run(&format!("{on} --detach"))
        .succeeds()
        .stdout()
        .trim()
        .to_owned();
    let maps = json!({"total": 8, "idle": 0, "running": 1, "completed": 7, "progress": 0.875});
    let job = until("seven maps", || {
        let document: Value = serde_json::from_str(&status("--json")).unwrap();
        Some(document["jobs"][0].clone()).filter(|job| job["maps"] == maps)
    });
    assert_eq!(
        [&job["id"], &job["name"], &job["phase"]],
        [&id, "puppet", "map"]
    );
    assert_says(
        &status(""),
        &[&format!("{id}  puppet  map    7/8 87%  0/10"), "active"],
    );
    stage
        .stock(&format!("status 123 {on}"))
        .fails(1, &["no job"]);

    drop(worker);
    let _stock = stage.stock(&format!("worker {on}"));
    stage.write("odd/\x1b[2Jbad", b"\xff");
    stage
        .stock(&format!("run wc odd -o failed {on}"))
        .fails(1, &[r"\u{1b}[2Jbad"]);
    assert_says(&status(""), &["failed", r"\u{1b}[2Jbad", "lost"]);
    assert_says(&status(&id), &["its worker was lost", "read  7 records"]);
    assert!(
        ![status(""), status("--json"), coordinator.stderr()]
            .concat()
            .contains('\x1b')
    );

    let log: Vec<Value> = coordinator
        .stderr()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let submitted = log.iter().find(|line| line["job"] == id).unwrap();
    assert_eq!(
        (&submitted["level"], &submitted["maps"]),
        (&json!("info"), &json!(8))
    );
}

#[test]
fn closed_streams_are_no_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    for arguments in ["completions zsh", "--help", "run wc in -o out -vv"] {
        let (_, closed) = std::io::pipe().unwrap();
        let ended = sandbox
            .command(MR, arguments)
            .stdout(closed.try_clone().unwrap())
            .stderr(closed)
            .status();
        assert_eq!(ended.unwrap().code(), Some(0), "{arguments}");
    }
}

#[test]
fn help_and_completions_use_the_programs_own_name() {
    let sandbox = Sandbox::new();
    let own = |arguments| {
        sandbox
            .spawn(&mut sandbox.command(example("puppet"), arguments))
            .succeeds()
            .stdout()
    };
    assert_says(
        &own("--help"),
        &["Usage: puppet", "puppet run puppet input/"],
    );
    assert_says(&own("completions bash"), &["_puppet()", "--strings"]);
    for job in [
        "wc", "index", "sort", "grep", "group", "join", "sum", "stream",
    ] {
        let help = sandbox.mr(&format!("run {job} --help")).succeeds().stdout();
        assert_says(
            help.split_once("Examples:").unwrap().1,
            &[&format!("mr run {job} ")],
        );
    }
}

#[test]
fn a_log_in_json_ends_with_the_whole_summary() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\nb\n");
    let mut command = sandbox.command(MR, "run stream in -o out --log-format json --mapper");
    let mut run = sandbox.spawn(command.arg("cat; echo reporter:counter:rows,odd,7 >&2"));
    let log = run.succeeds().stderr();
    let summary: Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    assert_eq!(summary["counters"]["rows,odd"], 7, "{summary}");
}

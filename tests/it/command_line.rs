//! What a user types, right and wrong.

use std::fs;

use crate::harness::{MR, Sandbox, TRANSPORTS, names, sorted};

const COUNTS: &str = "be 2\nnot 1\nor 1\nto 2\n";

fn with_input() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", "to be or\nnot to be\n");
    sandbox
}

#[test]
fn every_way_to_run_gives_the_same_files() {
    let sandbox = with_input();
    let alone = sandbox.job("wc in.txt --reducers 11 --split-size 4");
    assert_eq!(sorted(&alone), COUNTS);
    let expected: Vec<_> = ["_SUCCESS".into()]
        .into_iter()
        .chain((0..11).map(|n| format!("mr-out-{n:02}")))
        .collect();
    assert_eq!(names(&sandbox.path("out")), expected);
    for transport in TRANSPORTS {
        assert_eq!(
            sandbox.job(&format!(
                "wc in.txt --reducers 11 --split-size 4 --workers 3 --transport {transport}"
            )),
            alone
        );
    }
    sandbox.assert_tidy();
}

#[test]
fn workers_join_by_name_or_over_ipv6_and_leave_when_the_output_is_final() {
    for (transport, listen, host) in [
        ("quic", "[::1]:0", "[::1]"),
        ("tcp", "[::]:0", "localhost"),
        ("quic", "localhost:0", "localhost"),
    ] {
        let sandbox = with_input();
        let mut run = sandbox.mr(&format!(
            "run wc in.txt -o out --split-size 4 --listen {listen} --transport {transport}"
        ));
        let port = run.address().rsplit_once(':').unwrap().1.to_owned();
        run.says("waiting for workers");
        sandbox
            .mr(&format!(
                "worker --coordinator {host}:{port} --transport {transport} --advertise {host}"
            ))
            .succeeds();
        assert_eq!(sandbox.output("out"), COUNTS);
        run.succeeds();
        sandbox.assert_tidy();
    }
}

#[test]
fn a_missing_input_is_named() {
    with_input().job_fails("wc in.txt nowhere.txt", &["nowhere.txt", "does not exist"]);
}

#[test]
fn existing_output_is_kept_unless_overwriting_is_asked_for_and_safe() {
    let sandbox = with_input();
    sandbox.job("wc in.txt");
    sandbox
        .mr("run sort in.txt -o out")
        .fails(1, &["already exists", "--overwrite"]);
    sandbox
        .mr("run sort out -o out --overwrite")
        .fails(1, &["input"]);
    sandbox.write("bad.txt", b"\xff\n");
    sandbox
        .mr("run wc bad.txt -o out --overwrite")
        .fails(1, &["bad.txt"]);
    assert_eq!(sandbox.output("out"), COUNTS);
    sandbox.write("out/notes.txt", "mine");
    sandbox
        .mr("run sort in.txt -o out --overwrite")
        .fails(1, &["notes.txt"]);
    sandbox.assert_tidy();
}

#[test]
fn wrong_usage_exits_with_2_and_touches_nothing() {
    let sandbox = with_input();
    for (arguments, word) in [
        ("grep a(b in.txt", "unclosed group"),
        ("frobnicate in.txt", "frobnicate"),
        ("wc in.txt --memory lots", "256M"),
        ("wc in.txt --memory 256", "at least 1M"),
        ("wc in.txt --workers 0", "--workers"),
        ("sort in.txt --reducers 0", "at least 1"),
        ("wc in.txt --slots 0", "--slots"),
        ("wc in.txt --split-size 0", "--split-size"),
        ("wc in.txt --reducers 99999999", "at most"),
        ("wc in.txt --encoding klingon", "latin1"),
        ("wc in.txt --listen 7000", "HOST:PORT"),
        ("sum --key 0 --value 1 in.txt", "from 1"),
    ] {
        sandbox
            .mr(&format!("run {arguments} -o out"))
            .fails(2, &[word]);
    }
    assert_eq!(names(&sandbox.path("")), ["in.txt"]);
}

#[test]
fn a_taken_port_and_a_wrong_secret_are_named_and_the_job_goes_on() {
    for transport in TRANSPORTS {
        let sandbox = with_input();
        let mut run = sandbox.mr(&format!(
            "run wc in.txt -o out --listen 127.0.0.1:0 --transport {transport}"
        ));
        let address = run.address();
        sandbox
            .mr(&format!(
                "run wc in.txt -o other --listen {address} --transport {transport}"
            ))
            .fails(1, &[&address, "in use"]);

        let worker = format!("worker --coordinator {address} --transport {transport}");
        let wrong = sandbox.write("wrong", "f".repeat(64));
        sandbox
            .spawn(sandbox.command(MR, &worker).env("MR_SECRET_FILE", wrong))
            .fails(1, &["different secret"]);

        let mut waiting = sandbox.spawn(
            sandbox
                .command(MR, &worker)
                .env("MR_SECRET_FILE", sandbox.path("copy")),
        );
        waiting.says("copy that file");
        fs::rename(
            sandbox.write("copying", fs::read(sandbox.path("../secret")).unwrap()),
            sandbox.path("copy"),
        )
        .unwrap();
        waiting.succeeds();
        run.succeeds();
        assert_eq!(sandbox.output("out"), COUNTS);
        sandbox.assert_tidy();
    }
}

#[test]
fn a_worker_with_other_code_is_refused_by_name() {
    let sandbox = with_input();
    let program = crate::harness::example("anagrams");
    let mut run = sandbox
        .spawn(&mut sandbox.command(&program, "run anagrams in.txt -o out --listen 127.0.0.1:0"));
    let worker = format!("worker --coordinator {}", run.address());
    sandbox.mr(&worker).fails(1, &["no job \"anagrams\""]);
    run.says("cannot run the job");
    sandbox
        .spawn(&mut sandbox.command(&program, &worker))
        .succeeds();
    run.succeeds();
}

#[test]
fn the_result_can_go_to_standard_output() {
    let sandbox = with_input();
    assert_eq!(sandbox.mr("run wc in.txt -o -").succeeds().stdout(), COUNTS);
    sandbox.write("long.txt", "line\n".repeat(100_000));
    let mut pipeline = sandbox.command("bash", "-o pipefail -c");
    let mut pipeline =
        sandbox.spawn(pipeline.args([r#""$0" run sort long.txt -o - --quiet | head -n 1"#, MR]));
    assert_eq!(
        (pipeline.succeeds().stdout(), pipeline.stderr()),
        ("line\n".into(), String::new())
    );
    sandbox.assert_tidy();
}

#[test]
fn the_sample_of_a_sort_is_not_counted_as_input() {
    let sandbox = Sandbox::new();
    let lines: String = (0..900).map(|n| format!("{n}\n")).collect();
    sandbox.write("in", lines);
    let mut run = sandbox.mr("run sort in -o out --reducers 4");
    let summary = run.succeeds().stderr();
    assert!(summary.contains("read  900 records"), "{summary}");
}

//! JSON Lines as a table.

use serde::Deserialize;

use super::read_rows;
use crate::harness::{Sandbox, sorted};

const EVENTS: &str = r#"{"agent": {"os": "mac", "v": [1]}, "cents": 0.1}

{"cents": "0.2", "agent": {"os": "m\u0061c"}}
{"agent": {"os": " mac"}, "cents": 123456789012345678901234567890}
{"agent": null, "cents": 4}
{"agent.os": "linux", "cents": 5e2}
{"agent": {"os": "linux"}}
"#;

#[test]
fn nested_fields_are_columns_and_numbers_stay_exact() {
    let sandbox = Sandbox::new();
    // The name need not say what the file is.
    for name in ["events.jsonl", "events"] {
        sandbox.write(name, EVENTS);
        for options in ["", "--split-size 20"] {
            let sums = sandbox.job(&format!(
                "sum --key Agent.OS --value cents {name} {options}"
            ));
            let expected = "\t4\n\" mac\"\t123456789012345678901234567890\nlinux\t500\nmac\t0.3\n";
            assert_eq!(sorted(&sums), expected);
        }
    }
}

#[test]
fn a_row_is_read_into_a_type_with_its_nulls_and_nested_values() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Event {
        name: Option<String>,
        #[serde(default)]
        tags: Vec<u8>,
        at: Option<(f64, f64)>,
        day: String,
    }
    let sandbox = Sandbox::new();
    let lines = "{\"name\":\"\",\"tags\":[1,2]}\n{\"name\":null,\"at\":[0.1,2]}\n";
    sandbox.write("in/day=a%2Fb/x.json", lines);
    let event = |name: Option<&str>, tags: &[u8], at| Event {
        name: name.map(String::from),
        tags: tags.into(),
        at,
        day: "a/b".into(),
    };
    assert_eq!(
        read_rows::<Event>(&sandbox, "in").unwrap(),
        [
            event(Some(""), &[1, 2], None),
            event(None, &[], Some((0.1, 2.0)))
        ]
    );

    #[derive(Debug, Deserialize)]
    struct Named {
        #[serde(rename = "name")]
        _name: String,
    }
    let error = read_rows::<Named>(&sandbox, "in").unwrap_err();
    assert!(
        error.contains("x.json, line 2: column \"name\": it is null"),
        "{error}"
    );
}

#[test]
fn a_damaged_line_is_named_or_skipped() {
    let sandbox = Sandbox::new();
    for bad in [
        &b"{\"k\":\"a\",\"v\":1"[..],
        b"[1]",
        b"{\"k\":\"\xff\"}",
        b"{\"k\":\"\\ud800\"}",
        b"{}{}",
    ] {
        sandbox.write("in.jsonl", [b"{\"k\":\"a\",\"v\":1}\n\n", bad].concat());
        sandbox.job_fails("sum --key k --value v in.jsonl", &["in.jsonl, line 3"]);
        assert_eq!(
            sandbox.job("sum --key k --value v in.jsonl --skip-bad 1"),
            "a\t1\n"
        );
    }
    sandbox.write(
        "in.json",
        "[\n{\"k\":\"a\",\"v\":1},\n{\"k\":\"a\",\"v\":1}\n]\n",
    );
    sandbox.job_fails(
        "sum --key k --value v in.json --skip-bad 9",
        &["in.json", "not JSON Lines"],
    );
}

#[test]
fn a_column_that_no_line_has_is_refused_and_a_rare_one_is_found() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.jsonl",
        "{\"k\":\"a\"}\n".repeat(10_000) + "{\"k\":\"a\",\"v\":7}\n",
    );
    assert_eq!(
        sandbox.job("sum --key k --value v in.jsonl --split-size 30K"),
        "a\t7\n"
    );
    sandbox.job_fails(
        "sum --key k --value w in.jsonl",
        &["in.jsonl", "\"w\"", "[\"k\", \"v\"]"],
    );
    assert_eq!(sandbox.job("sum --key k --value w in.jsonl --ragged"), "");
}

#[test]
fn keys_whose_meaning_is_unclear_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", "{\"k\":1,\"Cents\":1}\n{\"k\":1,\"cents\":2}\n");
    sandbox.job_fails(
        "sum --key k --value cents in.jsonl",
        &["line 1", "another case"],
    );
    sandbox.job_fails("sum --key 1 --value 2 in.jsonl", &["no fixed order"]);
}

#[test]
fn a_folder_gives_its_value_only_to_lines_that_lack_the_key() {
    let sandbox = Sandbox::new();
    let lines = "{\"v\":1}\n".repeat(5000) + "{\"day\":\"2\",\"v\":7}\n";
    sandbox.write("in/day=1/a.jsonl", lines);
    assert_eq!(
        sorted(&sandbox.job("sum --key day --value v in")),
        "1\t5000\n2\t7\n"
    );
}

#[test]
fn a_key_that_comes_too_late_is_refused_with_the_limit() {
    let sandbox = Sandbox::new();
    let line = format!("{{\"k\":\"{}\"}}\n", "a".repeat(1000));
    sandbox.write("in.jsonl", line.repeat(5000) + "{\"k\":\"b\",\"v\":7}\n");
    let job = "sum --key k --value v in.jsonl";
    sandbox.job_fails(job, &["first 4 MiB", "--ragged"]);
    assert_eq!(sandbox.job(&format!("{job} --ragged")), "b\t7\n");
}

#[test]
fn ragged_warns_of_a_column_that_no_file_has() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.jsonl", "{\"k\":\"a\",\"cents\":1}\n");
    sandbox.write("in/b.jsonl", "{\"k\":\"a\"}\n");
    let warns = |column: &str| {
        let mut run = sandbox.mr(&format!(
            "run sum --key k --value {column} in --ragged -o -"
        ));
        run.succeeds()
            .stderr()
            .contains(&format!("no column named {column:?}"))
    };
    assert!(warns("cnets"));
    assert!(!warns("cents"));
}

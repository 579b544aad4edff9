//! `--format`, `--output-columns` and `--partition-by`.

use std::fs;
use std::io::Write;

use mr_formats::OutputFormat::{self, Csv, Jsonl, Tsv};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use super::{only_file, read_rows, run_writing};
use crate::harness::{MR, Sandbox, names, sorted, until};

fn formats() -> Vec<OutputFormat> {
    let mut formats = vec![Tsv, Csv, Jsonl];
    formats.extend(cfg!(feature = "parquet").then_some(OutputFormat::Parquet));
    formats
}

#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Pair {
    key: Option<String>,
    count: i32,
}

#[test]
fn each_format_quotes_as_its_readers_expect() {
    let sandbox = Sandbox::new();
    let run = run_writing(&sandbox, |out| {
        for key in [Some("a,\"b\"\n"), Some(""), None, Some("c\td")] {
            let key = key.map(String::from);
            out.serialize(&Pair { key, count: -1 })?;
        }
        out.row((" e", 2))
    });
    let written = |format| {
        run.clone().format(format).run().unwrap();
        only_file(&sandbox, "out")
    };
    assert_eq!(
        written(Csv),
        "key,count\n\"a,\"\"b\"\"\n\",-1\n\"\",-1\n,-1\nc\td,-1\n\" e\",2\n"
    );
    assert_eq!(
        written(Tsv),
        "key\tcount\n\"a,\"\"b\"\"\n\"\t-1\n\"\"\t-1\n\t-1\n\"c\td\"\t-1\n\" e\"\t2\n"
    );
    let json = written(Jsonl);
    assert!(json.starts_with(
        "{\"key\":\"a,\\\"b\\\"\\n\",\"count\":-1}\n{\"key\":\"\",\"count\":-1}\n{\"key\":null,"
    ));
    run.run().unwrap();
    assert_eq!(
        only_file(&sandbox, "out"),
        "\"a,\"\"b\"\"\n\"\t-1\n\t-1\n\t-1\n\"c\td\"\t-1\n e\t2\n"
    );
}

#[test]
fn any_key_stays_in_one_folder_and_reads_back_as_itself() {
    let keys = [
        "../x",
        "a/b",
        "",
        ".",
        "..",
        "NULL",
        "__HIVE_DEFAULT_PARTITION__",
        "a=b%2F",
        " é+\n\0",
        "*",
    ];
    let keys = keys
        .map(|key| Some(key.to_owned()))
        .into_iter()
        .chain([None]);
    let mut pairs: Vec<_> = keys
        .zip(0..)
        .map(|(key, count)| Pair { key, count })
        .collect();
    pairs.sort();
    for format in formats() {
        let sandbox = Sandbox::new();
        let rows = pairs.clone();
        let run = run_writing(&sandbox, move |out| {
            rows.iter().try_for_each(|row| out.serialize(row))
        });
        run.format(format).partition_by("key").run().unwrap();
        assert_eq!(names(&sandbox.path("")), ["one-line", "out"]);
        let folders = names(&sandbox.path("out"));
        assert_eq!(folders.len(), pairs.len() + ["_SUCCESS"].len());
        for name in ["key=", "key=..%2Fx", "key=__HIVE_DEFAULT_PARTITION__"] {
            assert!(folders.iter().any(|folder| folder == name), "{folders:?}");
        }
        let mut read = read_rows::<Pair>(&sandbox, "out").unwrap();
        read.sort();
        assert_eq!(read, pairs, "{format:?}");
    }
}

#[test]
fn thousands_of_folders_take_few_open_files_and_keep_their_order() {
    const FOLDERS: usize = 2_000;
    let sandbox = Sandbox::new();
    let line = |number: usize| format!("{}\t{number:0200}\n", number % FOLDERS);
    sandbox.write("in", (0..10 * FOLDERS).map(line).collect::<String>());
    for (options, folder, header) in [
        ("--output-columns k,v --partition-by k", "out/k=1999", "v\n"),
        ("--folder-fields 1", "out/1999", ""),
    ] {
        let job = format!("run stream --mapper cat in -o out --overwrite --whole-files {options}");
        let script = format!("ulimit -n 64; exec {MR} {job}");
        sandbox
            .spawn(sandbox.command("sh", "-c").arg(script))
            .succeeds();
        assert_eq!(
            names(&sandbox.path("out")).len(),
            FOLDERS + ["_SUCCESS"].len()
        );
        let rows: String = (1..=10)
            .map(|turn| format!("{:0200}\n", turn * FOLDERS - 1))
            .collect();
        assert_eq!(only_file(&sandbox, folder), format!("{header}{rows}"));
        sandbox.assert_tidy();
    }
}

#[test]
fn large_and_small_folders_get_their_own_bytes_and_records() {
    let sandbox = Sandbox::new();
    let line = |number: u32| format!("{number:099}\n");
    let run = run_writing(&sandbox, move |out| {
        for number in 0..20_000 {
            out.folder("first")?.write_all(line(number).as_bytes())?;
            out.folder("second")?
                .write_all(line(number + 1).as_bytes())?;
            out.folder("typed")?.record(&line(number))?;
        }
        Ok(())
    });
    run.run().unwrap();
    assert!(only_file(&sandbox, "out/first") == (0..20_000).map(line).collect::<String>());
    assert!(only_file(&sandbox, "out/second") == (1..=20_000).map(line).collect::<String>());
    let mut records = Vec::new();
    mr::read_records(sandbox.path("out/typed"), |record: String| {
        records.push(record)
    })
    .unwrap();
    assert!(records.into_iter().eq((0..20_000).map(line)));
}

#[test]
fn a_scripts_lines_become_typed_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "1\t\"two\nlines\"\n\t\"stray\n3\t\n");
    let job = "stream --mapper cat in --format jsonl --output-columns";
    assert_eq!(
        sandbox.job(&format!("{job} n:int,text")),
        "{\"n\":1,\"text\":\"two\\nlines\"}\n{\"n\":null,\"text\":\"\\\"stray\"}\n{\"n\":3,\"text\":\"\"}\n"
    );
    sandbox.job_fails(&format!("{job} n,text:int"), &["\"text\"", "int", "two"]);
    sandbox.job_fails(&format!("{job} a,b,c"), &["has 2 fields", "3 columns"]);
}

#[test]
fn standard_output_gets_one_header() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "k,v\na,1\nb,2\nc,3\n");
    let printed = sandbox
        .mr("run sum --key k --value v in.csv --reducers 5 --format csv -o -")
        .succeeds()
        .stdout();
    assert_eq!(
        sorted(printed.strip_prefix("k,v\n").unwrap()),
        "a,1\nb,2\nc,3\n"
    );
}

#[test]
fn options_that_cannot_work_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", format!("k,v\n{},1\n", "x".repeat(300)));
    let sum = "sum --key k --value v in.csv";
    for (options, word) in [
        ("-o - --partition-by k", "name an output folder"),
        ("-o out --output-columns k:integer,v", "is no type"),
        ("-o out --output-columns k,k", "a name of its own"),
        (
            "-o out --output-columns k,v --partition-by k,v",
            "no column left",
        ),
    ] {
        sandbox
            .mr(&format!("run {sum} {options}"))
            .fails(2, &[word]);
    }
    sandbox.job_fails(
        &format!("{sum} --partition-by day"),
        &["\"day\"", "[\"k\", \"v\"]"],
    );
    sandbox.job_fails(&format!("{sum} --partition-by k"), &["255 bytes"]);
    let error = run_writing(&sandbox, |out| out.record(&1))
        .format(Csv)
        .run()
        .unwrap_err();
    assert!(error.to_string().contains("typed records"), "{error}");
}

#[test]
fn a_run_is_resumed_only_with_the_same_table() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "a\t1\n");
    sandbox.write("in/b", "b\t2\n");
    // The first task finishes, so that there is work to keep, and the second waits.
    let script = r#"mkdir "$1/first" || { touch "$1/started"; until [ -e "$1/go" ]; do sleep 0.05; done; }; cat"#;
    let mapper = sandbox.write("mapper.sh", script);
    let signals = tempfile::tempdir().unwrap();
    let start = |options: &str| {
        let mut command = sandbox.command(
            MR,
            &format!(
                "run stream in -o out --state state --whole-files --slots 1 {options} --mapper"
            ),
        );
        sandbox.spawn(command.arg(format!(
            "sh {} {}",
            mapper.display(),
            signals.path().display()
        )))
    };
    let same = "--format csv --output-columns k,v --partition-by k";
    let mut first = start(same);
    until("the mapper", || {
        signals.path().join("started").exists().then_some(())
    });
    first.signal(Signal::INT);
    assert_ne!(first.wait(), Some(0));
    for (old, new) in [
        ("csv", "jsonl"),
        ("by k", "by v"),
        ("k,v", "k,w"),
        (same, ""),
    ] {
        start(&same.replace(old, new)).fails(1, &["unfinished job", "`--format`"]);
    }
    fs::write(signals.path().join("go"), "").unwrap();
    assert!(start(same).succeeds().stderr().contains("resuming"));
    assert_eq!(only_file(&sandbox, "out/k=a"), "v\n1\n");
}

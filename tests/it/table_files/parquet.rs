//! Parquet that `mr` writes and reads itself.

use std::collections::BTreeMap;
use std::fs;

use mr::{Emit, Feed, Input, Job, Output, Result, Values};
use mr_formats::OutputFormat::{Jsonl, Parquet};
use serde::{Deserialize, Serialize};

use super::{read_rows, run_writing};
use crate::harness::{Sandbox, sorted};

#[derive(Clone, Debug, Deserialize, Serialize, PartialEq)]
struct Everything {
    text: String,
    small: i8,
    large: u64,
    wide: i128,
    single: f32,
    double: Option<f64>,
    truth: bool,
    kind: Kind,
    lists: Vec<Vec<Option<f64>>>,
    inner: Option<Inner>,
    map: BTreeMap<i32, String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, PartialEq)]
enum Kind {
    Click,
    View,
}

#[derive(Clone, Debug, Deserialize, Serialize, PartialEq)]
struct Inner {
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    counts: Option<Vec<i64>>,
}

fn random_row(random: &mut fastrand::Rng) -> Everything {
    let text = |random: &mut fastrand::Rng| -> String {
        let characters = [' ', '"', '\n', '\t', '\\', ',', 'é', '1', '\0', '😀'];
        (0..random.u8(..5))
            .map(|_| random.choice(characters).unwrap())
            .collect()
    };
    let double = |random: &mut fastrand::Rng| {
        Some(f64::from_bits(random.u64(..))).filter(|number| number.is_finite() && random.bool())
    };
    Everything {
        text: text(random),
        small: random.i8(..),
        large: random.u64(..),
        wide: random.i128(..) / 2,
        single: random.f32(),
        double: double(random).or(random.bool().then_some(f64::NEG_INFINITY)),
        truth: random.bool(),
        kind: random.choice([Kind::Click, Kind::View]).unwrap(),
        lists: (0..random.u8(..3))
            .map(|len| (0..len).map(|_| double(random)).collect())
            .collect(),
        inner: random.bool().then(|| Inner {
            name: random.bool().then(|| text(random)),
            counts: random
                .bool()
                .then(|| vec![random.i64(..); random.usize(..3)]),
        }),
        map: (0..random.u8(..3))
            .map(|_| (random.i32(..), text(random)))
            .collect(),
    }
}

#[test]
fn random_rows_read_back_as_they_were_written() {
    let mut random = fastrand::Rng::with_seed(1);
    let rows: Vec<_> = (0..3_000).map(|_| random_row(&mut random)).collect();
    for format in [Parquet, Jsonl] {
        let sandbox = Sandbox::new();
        let written = rows.clone();
        let run = run_writing(&sandbox, move |out| {
            written.iter().try_for_each(|row| out.serialize(row))
        });
        run.format(format).run().unwrap();
        let read = read_rows::<Everything>(&sandbox, "out").unwrap();
        assert_eq!(read.len(), rows.len());
        for (read, written) in read.iter().zip(&rows) {
            assert_eq!(read, written);
        }
    }
}

#[test]
fn a_column_gets_its_type_however_late_its_first_value_is() {
    let sandbox = Sandbox::new();
    let run = run_writing(&sandbox, |out| {
        for _ in 0..1_000 {
            out.row(("x".repeat(1_000), None::<i32>))?;
        }
        out.row(("last", Some(7)))
    });
    run.format(Parquet).run().unwrap();
    let rows = read_rows::<(String, serde_json::Value)>(&sandbox, "out").unwrap();
    assert_eq!(rows.len(), 1_001);
    assert_eq!(rows[1_000], ("last".into(), 7.into()));
}

/// Writes lines as a Parquet file with these columns.
fn write_parquet(sandbox: &Sandbox, name: &str, columns: &str, lines: &str) -> Vec<u8> {
    sandbox.write("lines", lines);
    let job = "run stream --mapper cat lines -o made --overwrite --whole-files --format parquet";
    sandbox
        .mr(&format!("{job} --output-columns {columns}"))
        .succeeds();
    let bytes = sandbox.output_bytes("made");
    sandbox.write(name, &bytes);
    bytes
}

#[test]
fn every_type_keeps_its_text_and_refuses_what_it_cannot_hold() {
    let sandbox = Sandbox::new();
    let cases = [
        ("int", "-9223372036854775808", "1.5"),
        ("uint", "18446744073709551615", "-1"),
        ("decimal(5,2)", "-0.07", "0.001"),
        ("decimal(5,2)", "999.99", "1000"),
        ("double", "1e300", "x"),
        ("bool", "true", "1"),
        ("date", "0001-02-28", "2023-02-29"),
        ("time", "23:59:58.5", "25:00:00"),
        (
            "timestamp",
            "1969-12-31T23:59:59.999999",
            "2020-01-01T00:00:00.0000001",
        ),
        (
            "timestamptz_ns",
            "2024-02-29T01:02:03.000000004Z",
            "2024-02-29T01:02:03",
        ),
        ("date[]", "[\"2024-02-29\",null]", "[1]"),
    ];
    let columns: Vec<_> = cases
        .iter()
        .zip(0..)
        .map(|(case, index)| format!("c{index}:{}", case.0))
        .collect();
    let lines = format!(
        "{}\n{}\n",
        cases.map(|case| case.1).join("\t"),
        cases.map(|_| "").join("\t")
    );
    write_parquet(&sandbox, "in.parquet", &columns.join(","), &lines);
    assert_eq!(sandbox.job("stream --mapper cat in.parquet"), lines);
    for (column_type, _, unfit) in cases {
        sandbox.write("lines", unfit);
        let job =
            format!("stream --mapper cat lines --format parquet --output-columns c:{column_type}");
        sandbox.job_fails(&job, &["\"c\"", column_type, "cannot hold"]);
    }
}

#[test]
fn files_with_other_columns_are_read_by_name() {
    let sandbox = Sandbox::new();
    write_parquet(
        &sandbox,
        "in/a.parquet",
        "k,v:decimal(30,2)",
        "a\t0.25\nb\t\nb\t1e25\n",
    );
    write_parquet(&sandbox, "in/b", "v:int,other,K", "2\tx\ta\n");
    write_parquet(&sandbox, "in/k=c/c.parquet", "v:double", "0.1\n0.2\n");
    sandbox.write("in/k=a/d.csv", "v\n10\n");
    let expected = "a\t12.25\nb\t10000000000000000000000000\nc\t0.3\n";
    assert_eq!(sorted(&sandbox.job("sum --key k --value v in")), expected);

    write_parquet(&sandbox, "in/e.parquet", "k,w", "a\t1\n");
    sandbox.job_fails(
        "sum --key k --value v in",
        &["e.parquet", "[\"k\", \"w\"]", "--ragged"],
    );
    assert_eq!(
        sorted(&sandbox.job("sum --key k --value v in --ragged")),
        expected
    );
    sandbox.job_fails(
        "sum --key v --value k in/a.parquet",
        &["a.parquet, line 1", "not a number"],
    );
}

#[test]
fn a_job_that_reads_json_gets_each_row_as_an_object() {
    struct Echo;

    impl Job for Echo {
        type Key = str;
        type Value = ();

        fn feed(&self) -> Feed {
            Feed::JsonLines
        }

        fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
            out.emit(input.text()?, ());
            Ok(())
        }

        fn reduce(&self, line: &str, _: Values<'_, Self>, out: &mut Output) -> Result<()> {
            out.row(line)
        }
    }
    let sandbox = Sandbox::new();
    write_parquet(&sandbox, "day=1/a.parquet", "k,v:int[]", "a\t[1]\nb\t\n");
    let run = mr::Run::new(Echo)
        .input(sandbox.path("day=1"))
        .output(sandbox.path("out"));
    run.dir(sandbox.scratch()).run().unwrap();
    assert_eq!(
        sandbox.output("out"),
        "{\"k\":\"a\",\"v\":[1],\"day\":\"1\"}\n{\"k\":\"b\",\"v\":null,\"day\":\"1\"}\n"
    );
}

#[test]
fn a_truncated_or_damaged_file_fails_by_name() {
    let sandbox = Sandbox::new();
    let whole = write_parquet(
        &sandbox,
        "in.parquet",
        "k,v:int",
        &"a\t1\nb\t2\n".repeat(100),
    );
    let zeroed = |range: std::ops::Range<usize>| {
        let mut bytes = whole.clone();
        bytes[range].fill(0);
        bytes
    };
    let len = whole.len();
    let footer_len = u32::from_le_bytes(*whole[len - 8..].first_chunk().unwrap()) as usize;
    let footer = len - 8 - footer_len;
    let cut = [0, 4, len / 2, len - 1].map(|len| whole[..len].to_vec());
    let damaged = [
        zeroed(4..30),
        zeroed(footer..footer + 20),
        whole[50..].to_vec(),
    ];
    for bytes in cut.into_iter().chain(damaged) {
        fs::write(sandbox.path("in.parquet"), bytes).unwrap();
        for job in ["sum --key k --value v", "stream --mapper cat"] {
            sandbox.job_fails(
                &format!("{job} in.parquet"),
                &["cannot read in.parquet", "Parquet"],
            );
        }
    }
}

#[test]
fn any_changed_byte_gives_an_error_of_the_file_or_all_of_its_rows() {
    use mr_formats::{
        BlockSource, FileInfo, InMemory, InputSet, Piece, ReadError, Split, SplitReader,
    };

    fn count_rows(bytes: Vec<u8>) -> Result<u64, ReadError> {
        let file = FileInfo {
            name: "in.parquet".into(),
            len: bytes.len() as u64,
            ..FileInfo::default()
        };
        let split = Split(vec![Piece::whole(0, file.len)]);
        let inputs = InputSet {
            store: std::sync::Arc::new(InMemory(vec![bytes.into()])),
            files: vec![file].into(),
            reading: Default::default(),
            needs: Feed::JsonLines.into(),
        };
        let mut reader = SplitReader::new(&inputs, &split);
        reader.next_file()?;
        let mut rows = 0;
        while let Some(block) = reader.next_block()? {
            rows += block.records;
        }
        Ok(rows)
    }
    let lines = "a\t1\t[\"x\",null]\nb\t\t[]\n".repeat(20);
    let whole = write_parquet(
        &Sandbox::new(),
        "in.parquet",
        "k,v:decimal(20,2),list:text[]",
        &lines,
    );
    let mut random = fastrand::Rng::with_seed(1);
    let mut errors = 0;
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= random.u8(1..);
        match count_rows(bytes) {
            Ok(rows) => assert_eq!(rows, 40, "byte {at}"),
            Err(error) => {
                assert_eq!(
                    error.source.kind(),
                    std::io::ErrorKind::InvalidData,
                    "byte {at}: {error}"
                );
                errors += 1;
            }
        }
    }
    assert!(errors > 100, "{errors} errors");
}

#[test]
fn a_place_means_one_column_in_all_files() {
    let sandbox = Sandbox::new();
    write_parquet(&sandbox, "in/a.parquet", "k,v:int", "a\t1\n");
    write_parquet(&sandbox, "in/b.parquet", "v:int,k", "2\ta\n");
    for options in ["", "--whole-files"] {
        let lines = sandbox.job(&format!("stream --mapper cat in {options}"));
        assert_eq!(sorted(&lines), "a\t1\na\t2\n");
        assert_eq!(
            sandbox.job(&format!("sum --key 1 --value 2 in {options}")),
            "a\t3\n"
        );
    }
    write_parquet(&sandbox, "in/c.parquet", "k,w,v:int", "a\tx\t4\n");
    sandbox.job_fails("stream --mapper cat in", &["c.parquet", "--header"]);
}

#[test]
fn numbers_are_read_as_their_texts_would_be() {
    let sandbox = Sandbox::new();
    let decimals = [
        "0.100",
        "-123456.789",
        "9007199254740.993",
        "123456789012345678.123",
    ];
    let lines = decimals.map(|decimal| format!("{decimal}\t0.1\t300\n"));
    write_parquet(
        &sandbox,
        "in.parquet",
        "d:decimal(30,3),f:float,i:int",
        &lines.concat(),
    );
    assert_eq!(
        read_rows::<(f64, f64, u16)>(&sandbox, "in.parquet").unwrap(),
        decimals.map(|decimal| (decimal.parse().unwrap(), 0.1, 300))
    );
    let error = read_rows::<(f64, f32, u8)>(&sandbox, "in.parquet").unwrap_err();
    assert!(error.contains("column \"i\": number too large"), "{error}");
}

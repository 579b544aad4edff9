//! Tables, for `sum` and for users' jobs.

use std::fs;

use mr::{Emit, Feed, Input, Job, Output, Result, Values};
use serde::Deserialize;

use crate::harness::Sandbox;

const SUM: &str = "sum --key 1 --value 2";
const BY_NAME: &str = "sum --key city --value amount";

#[test]
fn quoted_fields_survive_any_split_size_and_read_back() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.csv",
        "\"Lyon, FR\",3\n\"two\nlines\",4\n\"a\tb\",\"5\"\n",
    );
    let expected = "Lyon, FR\t3\n\"a\tb\"\t5\n\"two\nlines\"\t4\n";
    for size in [1, 7, 99] {
        assert_eq!(
            sandbox.job(&format!("{SUM} in.csv --split-size {size}")),
            expected
        );
    }
    assert_eq!(
        sandbox
            .mr(&format!("run {SUM} out -o -"))
            .succeeds()
            .stdout(),
        expected
    );
}

#[test]
fn a_large_csv_file_is_cut_between_its_rows() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    let notes = [
        "",
        "5\" disk",
        "\"\"",
        "\"a,\r\nOslo,7\n\"",
        "\"\n\"",
        "\"\"\"a\"\",\n\"\"\"",
    ];
    let row = |_| format!("{},\"Oslo\",1\r\n", random.choice(notes).unwrap());
    let rows: String = (0..60_000).map(row).collect();
    sandbox.write(
        "in.csv",
        format!("\u{feff}\"Sales\n\"note\nor none\",city,amount\n{rows}"),
    );
    for size in ["", "--split-size 3K", "--split-size 77777"] {
        let mut run = sandbox.mr(&format!(
            "run {BY_NAME} in.csv --skip-lines 1 -o out --overwrite --slots 4 {size}"
        ));
        assert!(!run.succeeds().stderr().contains(" 1 map,"));
        assert_eq!(sandbox.output("out"), "Oslo\t60000\n");
    }
    sandbox.write(
        "bad.csv",
        format!("{rows}\"open,Oslo,1\n{}", "a,Oslo,1\n".repeat(9999)),
    );
    sandbox.job_fails(
        "sum --key 2 --value 3 bad.csv --split-size 9K",
        &["bad.csv", "never closes"],
    );
}

#[test]
fn a_stray_quote_is_blamed_on_its_own_line_and_no_cut_follows_it() {
    let sandbox = Sandbox::new();
    let rows = "k,1,\"note\n\"\n".repeat(500);
    sandbox.write("in.csv", format!("{rows}\"oops,1,x\n{}", rows.repeat(40)));
    sandbox.job_fails(
        &format!("{SUM} in.csv --split-size 1K --slots 8"),
        &["in.csv, line 1001", "not closed"],
    );
}

#[test]
fn joined_exports_and_quoted_empty_rows_give_the_clean_result() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in/a.csv",
        "\u{feff}\"a\",1\r\n\u{feff}\"a\",2\n\u{feff}\u{feff}a,4\n\"\"\"\",1\n\u{feff}\"a\n\",32\n",
    );
    sandbox.write("in/b.tsv", "a\t8\n\u{feff}a\t16\n\u{feff}");
    for size in [1, 12, 99] {
        assert_eq!(
            sandbox.job(&format!("{SUM} in --split-size {size}")),
            "\"\"\"\"\t1\na\t31\n\"a\n\"\t32\n"
        );
    }
    sandbox.write("late.csv", "\"\",\"\"\n\"city\",\"amount\"\nOslo,1\n");
    assert_eq!(sandbox.job(&format!("{BY_NAME} late.csv")), "Oslo\t1\n");
}

#[test]
fn each_file_has_its_own_header_in_any_case_and_order() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in/a.CSV",
        "\u{feff} City ,AMOUNT\r\nOslo,0.1\r\n\r\n,\r\nOslo ,\r\nRome, 4 \r\n",
    );
    sandbox.write(
        "in/b.tsv",
        "\n\namount\tcity\n0.2\tOslo\n-3\tRome\n1e3\tRome\n",
    );
    for size in [1, 5, 99] {
        assert_eq!(
            sandbox.job(&format!("{BY_NAME} in --split-size {size}")),
            "Oslo\t0.3\nRome\t1001\n"
        );
    }
    let options = mr::jobs::SumOptions {
        key: "city".into(),
        value: "amount".into(),
        header: false,
    };
    let run = mr::Run::new(mr::jobs::Sum::new(options).unwrap()).input(sandbox.path("in"));
    assert_eq!(
        run.output(sandbox.path("counted"))
            .run()
            .unwrap()
            .counter("empty values"),
        2
    );
}

#[test]
fn what_is_ambiguous_is_refused_with_the_option_that_cures_it() {
    let sandbox = Sandbox::new();
    for (text, job, cure) in [
        ("a;1\n", SUM, "--delimiter ';'"),
        ("city,amount\na,1\n", SUM, "--header"),
        (
            "0,1,2\na,1,7\n",
            "sum --key 1 --value 2 --header",
            "--skip-lines 1",
        ),
    ] {
        sandbox.write("in.csv", text);
        sandbox.job_fails(&format!("{job} in.csv"), &["in.csv", cure]);
        let cure = cure.replace('\'', "");
        assert_eq!(
            sandbox.job(&format!("{} in.csv {cure}", job.replace(" --header", ""))),
            "a\t1\n"
        );
    }
}

#[test]
fn a_row_that_would_be_misread_fails_with_its_line() {
    let sandbox = Sandbox::new();
    for (text, words) in [
        (&b"a,1\nb,\"1,5\"\n"[..], ["line 2", "--decimal ,"]),
        (b"a,1\n\nb,1,000\n", ["line 3", "b,1,000"]),
        (b"a,1\ncaf\xe9,2\n", ["line 2", "--encoding"]),
        (b"a,1\n\"b,2\nc,3\n", ["line 2", "never closes"]),
        (b"a,1,x\rb,2,y\r\n", ["in.csv", "old Macs"]),
        (
            b"a,1,\"x\nb,2,y\nc,3,\"z\nd,4,w\n",
            ["line 1", "not closed"],
        ),
        (b"a,1,5\nb,2\nc,3\n", ["line 1", "a,1,5"]),
        (b"a,1e1001\n", ["line 1", "1000 digits"]),
    ] {
        sandbox.write("in.csv", text);
        sandbox.job_fails(&format!("{SUM} in.csv"), &words);
    }
}

#[test]
fn a_file_of_one_line_must_have_the_named_columns_too() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "city,amount\n");
    assert_eq!(sandbox.job(&format!("{BY_NAME} in.csv")), "");
    sandbox.write("in.csv", "Oslo,100\n");
    sandbox.job_fails(
        &format!("{BY_NAME} in.csv"),
        &["in.csv", "no column is named"],
    );
}

#[test]
fn a_number_may_be_the_name_of_a_column() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "city,2023,2024\nOslo,1,2\n");
    assert_eq!(
        sandbox.job("sum --key city --value 2024 in.csv"),
        "Oslo\t2\n"
    );
}

#[test]
fn bad_rows_are_skipped_up_to_a_total_and_listed() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\t1\na\toops\na\t2\nb\n");
    for reducers in [1, 3] {
        let job = format!("{SUM} in --split-size 9 --reducers {reducers}");
        sandbox.job_fails(&format!("{job} --skip-bad 1"), &["--skip-bad"]);
        assert_eq!(sandbox.job(&format!("{job} --skip-bad 2")), "a\t3\n");
        let lists = crate::harness::names(&sandbox.path("out/_skipped"));
        let listed: String = lists
            .iter()
            .map(|name| fs::read_to_string(sandbox.path("out/_skipped").join(name)).unwrap())
            .collect();
        let places: Vec<_> = listed
            .lines()
            .map(|line| line.split('\t').next().unwrap())
            .collect();
        assert_eq!(places, ["in, line 2", "in, line 4"]);
    }
}

#[derive(Deserialize)]
struct Sale<'a> {
    city: &'a str,
    unit_price: u32,
    discount: Option<u32>,
}

struct Takings(Feed);

impl Job for Takings {
    type Key = str;
    type Value = u32;

    fn feed(&self) -> Feed {
        self.0
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let mut add =
            |sale: Sale<'_>| out.emit(sale.city, sale.unit_price - sale.discount.unwrap_or(0));
        if self.0 == Feed::JsonLines {
            input.json().map(add)
        } else {
            input.rows(|row| row.parse().map(&mut add))
        }
    }

    fn reduce(&self, city: &str, prices: Values<'_, Self>, out: &mut Output) -> Result<()> {
        out.row((city, prices.sum::<u32>()))
    }
}

#[test]
fn users_jobs_read_csv_and_json_lines_into_their_types() {
    let csv = |text: &str| {
        mr::test(Takings(Feed::Table { header: true }), text).map_err(|error| error.to_string())
    };
    assert_eq!(
        csv("Discount,Unit Price, CITY\n,5,\"Lyon, FR\"\n1, 3 ,\"Lyon, FR\"\n").unwrap(),
        "Lyon, FR\t7\n"
    );
    assert!(
        csv("city,unit_price\nOslo,1\nRome,two\n")
            .unwrap_err()
            .starts_with("input.csv, line 3: column \"unit_price\"")
    );
    assert!(
        csv("city,price\nOslo,1\n")
            .unwrap_err()
            .contains("missing field `unit_price`")
    );

    let json =
        |text: &str| mr::test(Takings(Feed::JsonLines), text).map_err(|error| error.to_string());
    assert_eq!(
        json("{\"city\":\"Oslo\",\"unit_price\":2}\r\n\r\n").unwrap(),
        "Oslo\t2\n"
    );
    assert!(json("\n{\"city\":").unwrap_err().contains(", line 2: "));
}

#[test]
fn tables_as_programs_write_them_give_the_clean_result() {
    let sandbox = Sandbox::new();
    for (name, text) in [
        ("in.csv", "city;amount\nOslo;1\nOslo;2\n"),
        ("in.csv", "Sales of May\ncity,amount\nOslo,3\n"),
        ("in.tsv", "\"city\"\t\"amount\"\n\"Oslo\"\t1\nOslo\t2\n"),
        ("in.csv", "amount, city\n1, \"Oslo\"\n2,Oslo\n"),
        ("in.csv", "city,amount\rOslo,1\rOslo,2\r"),
        ("in.txt", "city,amount,\nOslo,3\n"),
    ] {
        sandbox.write(name, text);
        assert_eq!(
            sandbox.job(&format!("{BY_NAME} {name}")),
            "Oslo\t3\n",
            "{text:?}"
        );
    }
}

#[test]
fn each_ambiguity_has_an_option_that_settles_it() {
    let sandbox = Sandbox::new();
    for (text, job, named, options, expected) in [
        (
            "Oslo;1,5\n",
            SUM,
            "--delimiter ';' --decimal ,",
            "--delimiter ; --decimal ,",
            "Oslo\t1.5\n",
        ),
        (
            "city;amount\nOslo;1,5\n",
            BY_NAME,
            "--decimal ,",
            "--decimal ,",
            "Oslo\t1.5\n",
        ),
        (
            "\"say \\\"hi\\\"\",1\n",
            SUM,
            "--quotes backslash",
            "--quotes backslash",
            "say \"hi\"\t1\n",
        ),
        (
            "city,q,amount,z\na,1,10,7\na,20,7\n",
            BY_NAME,
            "--ragged",
            "--ragged",
            "a\t17\n",
        ),
    ] {
        sandbox.write("in.csv", text);
        sandbox.job_fails(&format!("{job} in.csv"), &["in.csv, line", named]);
        assert_eq!(sandbox.job(&format!("{job} in.csv {options}")), expected);
    }
    sandbox.write("in.csv", "Oslo;1.500\n");
    sandbox.job_fails(
        &format!("{SUM} in.csv --delimiter ; --decimal ,"),
        &["1.500", "thousands"],
    );
}

#[test]
fn sums_are_exact_at_any_scale() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\t123456.5\na\t5.551115123125783e-17\nb\t2.5e-40\n");
    assert_eq!(
        sandbox.job(&format!("{SUM} in --split-size 9")),
        format!(
            "a\t123456.50000000000000005551115123125783\nb\t0.{:041}\n",
            25
        )
    );
}

#[test]
fn different_keys_print_differently_and_read_back() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.csv",
        "a\\tb,1\r\n\"a\tb\",2\r\n\"a\r\nb\",3\r\n\"a\nb\",4\r\n",
    );
    let sums = sandbox.job(&format!("{SUM} in.csv"));
    assert_eq!(sums, "\"a\tb\"\t2\n\"a\nb\"\t4\n\"a\r\nb\"\t3\na\\tb\t1\n");
    sandbox.write("sums", &sums);
    assert_eq!(sandbox.job(&format!("{SUM} sums")), sums);
}

/// Writes each row as it reads into a `T`.
struct Parsed<T>(bool, std::marker::PhantomData<fn() -> T>);

impl<T: serde::de::DeserializeOwned + std::fmt::Debug + 'static> Job for Parsed<T> {
    type Key = str;
    type Value = ();

    fn feed(&self) -> Feed {
        Feed::Table { header: self.0 }
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        input.rows(|row| {
            out.emit(format!("{:?}", row.parse::<T>()?), ());
            Ok(())
        })
    }

    fn reduce(&self, row: &str, _: Values<'_, Self>, out: &mut Output) -> Result<()> {
        out.row(row)
    }
}

#[test]
fn rows_read_into_tuples_maps_and_enums() {
    #[derive(Debug, Deserialize)]
    enum Kind {
        Sale,
    }
    type Mixed = (Kind, bool, char, Option<u8>, (i8, f32), Vec<u16>);
    type ByName = std::collections::BTreeMap<String, serde_json::Value>;
    assert_eq!(
        mr::test(
            Parsed::<Mixed>(false, Default::default()),
            "Sale,TRUE,é,,-1,1e1,0x10,7\n"
        )
        .unwrap(),
        "(Sale, true, 'é', None, (-1, 10.0), [16, 7])\n"
    );
    assert_eq!(
        mr::test(Parsed::<ByName>(true, Default::default()), "a,b\n1,x\n").unwrap(),
        "{\"a\": Number(1), \"b\": String(\"x\")}\n"
    );

    let sandbox = Sandbox::new();
    let run = mr::Run::new(Parsed::<(String, f64)>(false, Default::default()));
    let run = run.input(sandbox.write("in", "1,5\t1,5\n")).decimal(b',');
    run.output(sandbox.path("out")).run().unwrap();
    assert_eq!(sandbox.output("out"), "(\"1,5\", 1.5)\n");
}

#[test]
fn spaces_within_quotes_belong_to_a_key_and_read_back() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "\" a\",1\n a ,2\n\"a\",\" 4\"\n");
    let sums = sandbox.job(&format!("{SUM} in.csv"));
    assert_eq!(sums, "\" a\"\t1\na\t6\n");
    sandbox.write("sums", &sums);
    assert_eq!(sandbox.job(&format!("{SUM} sums")), sums);

    sandbox.write("comma.csv", "a,\"1,5\"\n");
    sandbox.job_fails(&format!("{SUM} comma.csv"), &["--decimal ,"]);
}

#[test]
fn a_blank_row_is_a_row_of_nulls_to_a_job_that_takes_those() {
    let text = "a,1\n,\n\n\"\",\"\"\n";
    let optional = Parsed::<(Option<String>, Option<u8>)>(false, Default::default());
    assert_eq!(
        mr::test(optional, text).unwrap(),
        "(None, None)\n(Some(\"\"), None)\n(Some(\"a\"), Some(1))\n"
    );
    let required = Parsed::<(String, u8)>(false, Default::default());
    assert_eq!(mr::test(required, text).unwrap(), "(\"a\", 1)\n");
    let texts = Parsed::<(String, String)>(false, Default::default());
    assert_eq!(mr::test(texts, "a,\n,\n").unwrap(), "(\"a\", \"\")\n");
}

#[test]
fn damaged_compression_is_not_blamed_on_a_row() {
    let sandbox = Sandbox::new();
    let rows = "a,1\n".repeat(100_000);
    for garbled in ["\"a\n\"b,1\n", "a,1,1\n"] {
        sandbox.write("in.csv", format!("{rows}{garbled}{rows}"));
        sandbox
            .spawn(&mut sandbox.command("gzip", "-f in.csv"))
            .succeeds();
        sandbox.job_fails(&format!("{SUM} in.csv.gz"), &["line 100001", "quote"]);

        // The text no longer has the checksum that the file ends with.
        let mut stored = fs::read(sandbox.path("in.csv.gz")).unwrap();
        let checksum = stored.len() - 8;
        stored[checksum] ^= 1;
        sandbox.write("in.csv.gz", stored);
        sandbox.job_fails(&format!("{SUM} in.csv.gz"), &["in.csv.gz", "damaged"]);
    }
}

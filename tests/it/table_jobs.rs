//! `group`, `join` and `sort --by`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs::File;

use mr::jobs::{Aggregate, Aggregates, GroupOptions};

use crate::harness::{MR, Sandbox, sorted};

const SALES: &str =
    "city,item,price\nOslo,tea,1.50\nRome,tea,10\n,jam,2\nOslo,jam,\nRome,tea,9\n,jam,-4\nBern,,\n";
const USERS: &str = "id,name\n1,ann\n2,bob\n2,bea\n,nobody\n4,dan\n";
const ORDERS: &str = "{\"user\":1.0,\"name\":\"tea\"}\n{\"user\":2,\"name\":\"jam\"}\n{\"user\":3}\n{\"name\":\"lost\"}\n";

/// What a job prints.
#[track_caller]
fn print(sandbox: &Sandbox, arguments: &str) -> String {
    let mut process = sandbox.mr(&format!("run {arguments} -o -"));
    process.succeeds().stdout()
}

/// The same, with the lines below the header in byte order.
#[track_caller]
fn print_sorted(sandbox: &Sandbox, arguments: &str) -> String {
    let printed = print(sandbox, arguments);
    let (header, rows) = printed.split_once('\n').unwrap();
    format!("{header}\n{}", sorted(rows))
}

#[test]
fn aggregates_come_in_the_order_given_and_pass_over_nulls() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", SALES);
    assert_eq!(
        print_sorted(
            &sandbox,
            "group --by city --max price --count --sum price --distinct item --min price --mean price --max item in.csv"
        ),
        "city,max_price,count,sum_price,distinct_item,min_price,mean_price,max_item\n\
         ,2,2,-2,1,-4,-1.0,jam\nBern,,1,,0,,,\nOslo,1.50,2,1.5,2,1.50,1.5,tea\nRome,10,2,19,1,9,9.5,tea\n"
    );
    assert_eq!(
        print(&sandbox, "group --by city --sum price --top 4 in.csv"),
        "city,sum_price\nRome,19\nOslo,1.5\n,-2\nBern,\n"
    );
    assert_eq!(
        print(
            &sandbox,
            "group --by item,city --count --top 2 --format jsonl in.csv"
        ),
        "{\"item\":\"jam\",\"city\":null,\"count\":2}\n{\"item\":\"tea\",\"city\":\"Rome\",\"count\":2}\n"
    );
}

#[test]
fn a_bad_line_does_not_make_text_of_a_folders_value() {
    let sandbox = Sandbox::new();
    sandbox.write("in/y=9/a.jsonl", "{\"v\":1}\nbad\n");
    sandbox.write("in/y=10/a.jsonl", "{\"v\":1}\n");
    assert_eq!(
        print(
            &sandbox,
            "group --by v --max y in --skip-bad 3 --format csv"
        ),
        "v,max_y\n1,10\n"
    );
}

#[cfg(feature = "parquet")]
#[test]
fn the_mean_of_one_double_is_written_as_that_double_is() {
    let sandbox = Sandbox::new();
    let widened = f64::from(207.59_f32);
    sandbox.write(
        "in.csv",
        format!("k,v\n1,{widened}\n2,562949953421312.25\n"),
    );
    sandbox
        .mr("run sort --by k in.csv --format parquet --output-columns k:int,v:double -o typed")
        .succeeds();
    assert_eq!(
        print_sorted(&sandbox, "group --by k --min v --mean v typed"),
        "k,min_v,mean_v\n1,207.58999633789062,207.58999633789062\n2,562949953421312.2,562949953421312.2\n"
    );
}

#[test]
fn a_group_of_nulls_has_no_different_values() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", SALES);
    assert_eq!(
        print_sorted(&sandbox, "group --by city --distinct item in.csv"),
        "city,distinct_item\n,1\nBern,0\nOslo,2\nRome,1\n"
    );
}

#[test]
fn groups_that_tie_for_the_top_go_by_their_keys_as_numbers() {
    let sandbox = Sandbox::new();
    sandbox.write("in.tsv", "a\n10\n9\n");
    assert_eq!(
        print(&sandbox, "group --by 1 --count --top 2 in.tsv"),
        "9\t1\n10\t1\n"
    );
}

#[test]
fn many_groups_agree_with_a_map_in_little_memory() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text = String::new();
    let mut groups = BTreeMap::<String, Vec<i64>>::new();
    for _ in 0..60_000 {
        let key = if rng.bool() { 0 } else { rng.u32(..20_000) };
        let key = format!("é{key}\t{}", "x".repeat(key as usize % 300));
        let value = rng.i64(-50_000..50_000);
        writeln!(text, "{key}\t{value}").unwrap();
        groups.entry(key).or_default().push(value);
    }
    sandbox.write("in.tsv", text);
    let mut expected = String::new();
    for (key, values) in groups {
        let sum: i64 = values.iter().sum();
        let least = values.iter().min().unwrap();
        let distinct = BTreeSet::from_iter(&values).len();
        writeln!(expected, "{key}\t{sum}\t{least}\t{distinct}").unwrap();
    }
    let found =
        sandbox.job("group --by 1,2 --sum 3 --min 3 --distinct 3 in.tsv --memory 16M --slots 1");
    assert!(sorted(&found) == sorted(&expected));
}

#[test]
fn each_kind_of_join_treats_nulls_as_sql_does() {
    let sandbox = Sandbox::new();
    sandbox.write("users.csv", USERS);
    sandbox.write("orders.jsonl", ORDERS);
    let matches = "1,ann,tea\n2,bea,jam\n2,bob,jam\n";
    for (how, rows) in [
        ("inner", matches.to_owned()),
        ("left", format!(",nobody,\n{matches}4,dan,\n")),
        ("full", format!(",,lost\n,nobody,\n{matches}3,,\n4,dan,\n")),
    ] {
        let job = format!("join --on id --right-on user --how {how} users.csv orders.jsonl");
        assert_eq!(
            print_sorted(&sandbox, &job),
            format!("id,name,name_right\n{rows}")
        );
    }
    for (how, rows) in [
        ("semi", "1,ann\n2,bea\n2,bob\n"),
        ("anti", ",nobody\n4,dan\n"),
    ] {
        let job = format!("join --on id --right-on user --how {how} users.csv orders.jsonl");
        assert_eq!(print_sorted(&sandbox, &job), format!("id,name\n{rows}"));
    }
}

#[test]
fn a_right_side_that_is_too_large_to_broadcast_is_joined_too() {
    let sandbox = Sandbox::new();
    let filler = "x".repeat(500);
    let right: String = (0..10_000)
        .map(|key| format!("{filler}\t{key}\n"))
        .collect();
    sandbox.write("right.tsv", right);
    sandbox.write("left.tsv", "7\ta\n007\tb\n\tc\n");
    assert_eq!(
        sorted(&sandbox.job("join --on 1 --right-on 2 --how left left.tsv right.tsv")),
        format!("\tc\t\n007\tb\t\n7\ta\t{filler}\n")
    );
}

#[test]
fn numbers_sort_before_text_and_nulls_last_and_equals_keep_their_order() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "v,n\nb,1\n10,2\n,3\n\"9\",4\n-1e1,5\n09,6\nb,1\n");
    for (options, rows) in [
        ("v", "-1e1,5 9,4 09,6 10,2 b,1 b,1 ,3"),
        ("v:desc", "b,1 b,1 10,2 9,4 09,6 -1e1,5 ,3"),
        ("v,n:desc --limit 3", "-1e1,5 09,6 9,4"),
        ("n --unique", "b,1 10,2 ,3 9,4 -1e1,5 09,6"),
        ("n --unique --limit 2", "b,1 10,2"),
    ] {
        let expected = format!("v,n\n{}\n", rows.replace(' ', "\n"));
        let job = format!("sort in.csv --reducers 3 --by {options}");
        assert_eq!(print(&sandbox, &job), expected, "{options}");
    }
}

#[test]
fn numbers_that_would_compare_as_text_get_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "k;v\na;10,5\na;9,5\n");
    for (job, least) in [
        ("sort --by v", "a,\"9,5\""),
        ("group --by k --min v", "a,9.5"),
    ] {
        let mut doubtful = sandbox.mr(&format!("run {job} in.csv -o -"));
        let warning = doubtful.succeeds().stderr();
        assert!(
            warning.contains("\"10,5\" in column \"v\" of in.csv"),
            "{warning}"
        );
        let mut cured = sandbox.mr(&format!("run {job} in.csv --decimal , -o -"));
        assert_eq!(cured.succeeds().stderr(), "");
        assert_eq!(cured.stdout().lines().nth(1), Some(least));
    }
}

#[test]
fn a_word_among_numbers_and_a_key_in_two_spellings_get_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("one.csv", "k,v,w\n1.0,5,5\n2.0,NA,-inf\n3.0,7,7\n");
    sandbox.write("two.csv", "k\n1\n");
    for (job, words) in [
        ("group --by k --max v one.csv", "\"NA\" in column \"v\""),
        ("sort --by w one.csv", "\"-inf\" in column \"w\""),
        ("join --on k one.csv two.csv", "`1.0` does not match `1`"),
    ] {
        let warning = sandbox.mr(&format!("run {job} -o -")).succeeds().stderr();
        assert!(warning.contains(words), "{warning}");
    }
}

#[test]
fn a_missing_number_in_quotes_is_no_extreme() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "k,v\na,\"\"\na,\"1\"\na,\"\"\nb,\"\"\n");
    assert_eq!(
        print(&sandbox, "group --by k --max v --min v --top 1 in.csv"),
        "k,max_v,min_v\na,1,1\n"
    );
    assert_eq!(
        print(&sandbox, "sort --by v:desc --limit 1 in.csv"),
        "k,v\na,1\n"
    );
}

#[test]
fn plain_lines_are_made_unique_and_limited() {
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", b"b\n10\n\xff\n9\nb\n\n10");
    sandbox
        .mr("run sort --unique in.txt -o out --reducers 2")
        .succeeds();
    assert_eq!(sandbox.output_bytes("out"), b"\n10\n9\nb\n\xff\n");
    assert_eq!(print(&sandbox, "sort --limit 3 in.txt"), "\n10\n10\n");
    assert_eq!(
        print(&sandbox, "sort --limit 3 --unique in.txt"),
        "\n10\n9\n"
    );
}

#[test]
fn json_keeps_its_kinds_its_nested_fields_and_a_key_that_comes_late() {
    let sandbox = Sandbox::new();
    let early = "{\"a\":{\"os\":\"mac\"},\"n\":\"1\"}\n".repeat(20_000);
    sandbox.write(
        "in.jsonl",
        early + "{\"a\":{\"os\":\"bsd\"},\"n\":1,\"late\":[true]}\n",
    );
    assert_eq!(
        print(&sandbox, "sort --by a.os --limit 2 in.jsonl"),
        "{\"a\":{\"os\":\"bsd\"},\"n\":1,\"late\":[true]}\n{\"a\":{\"os\":\"mac\"},\"n\":\"1\",\"late\":null}\n"
    );
    assert_eq!(
        print(&sandbox, "group --by n --count --min a.os --top 9 in.jsonl"),
        "{\"n\":\"1\",\"count\":20000,\"min_a.os\":\"mac\"}\n{\"n\":1,\"count\":1,\"min_a.os\":\"bsd\"}\n"
    );
}

#[test]
fn files_of_one_input_may_differ_in_format_and_columns() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.csv", ",Id,x,x\n0,2,a,b\n");
    sandbox.write("in/b.tsv", "y\tid\nc\t1\n");
    sandbox.write("in/c.jsonl", "{\"Id\":2}\n");
    sandbox.write("in/d.csv", "");
    assert_eq!(
        print(&sandbox, "sort --by id in"),
        "column1,Id,x,x_2,y\n,1,,,c\n0,2,a,b,\n,2,,,\n"
    );
    assert_eq!(
        print_sorted(&sandbox, "group --by id --count in"),
        "Id,count\n1,1\n2,2\n"
    );
    assert_eq!(
        print(&sandbox, "group --by id --count in/d.csv"),
        "id,count\n"
    );
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_gives_parquet_with_its_types_and_is_printed_as_csv() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", SALES);
    sandbox.mr("run sort --by city in.csv --format parquet --output-columns city,item,price:decimal(9,2) -o typed").succeeds();
    sandbox
        .mr("run group --by item --sum price --min price typed --partition-by item -o totals")
        .succeeds();
    assert_eq!(
        crate::harness::names(&sandbox.path("totals/item=tea")),
        ["mr-out-0.parquet"]
    );
    assert_eq!(
        print(&sandbox, "sort --by sum_price:desc totals"),
        "sum_price,min_price,item\n20.50,1.50,tea\n-2.00,-4.00,jam\n,,\n"
    );
}

/// A batch of Parquet is read column by column, and folded first if it has few keys. CSV is read row by row.
#[cfg(feature = "parquet")]
#[test]
fn parquet_is_grouped_as_its_text_is() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text = String::from("flag,near,far,name,price,huge\n");
    for _ in 0..9000 {
        let fields = [
            ["a", "é", "\"\""][rng.usize(..3)].to_owned(),
            rng.i64(-3..4).to_string(),
            (rng.i64(..) >> rng.u32(..64)).to_string(),
            format!("name {}", rng.u32(..4000)),
            format!("{}.{:02}", rng.i32(-99..99), rng.u32(..100)),
            (i64::MAX - rng.i64(0..9)).to_string(),
        ];
        let fields = fields.map(|field| {
            if rng.u8(..20) == 0 {
                String::new()
            } else {
                field
            }
        });
        writeln!(text, "{}", fields.join(",")).unwrap();
    }
    sandbox.write("in.csv", text);
    let columns = "flag,near:int,far:int,name,price:decimal(9,2),huge:int";
    let convert = "run sort --by name in.csv --reducers 1 --format parquet -o typed";
    sandbox
        .mr(&format!("{convert} --output-columns {columns}"))
        .succeeds();

    let exact = "--count --sum price --mean near --min price --max far";
    let jobs = [
        format!("group --by flag,near {exact}"),
        format!("group --by far {exact} --mean price"),
        format!("group --by name,flag {exact}"),
        "group --by near --sum huge".into(),
        "group --by flag --max name --distinct near --distinct name".into(),
        "sum --key near --value price --format csv".into(),
        "sum --key flag --value far --format csv".into(),
    ];
    for job in jobs {
        let of_text = print_sorted(&sandbox, &format!("{job} in.csv"));
        let of_parquet = print_sorted(&sandbox, &format!("{job} typed"));
        assert!(of_parquet == of_text, "{job}");
    }
}

/// Neighbouring fields are copied as one text, unless some field near them has quotes or padding.
/// A doubled quote, even in a column that is not used, makes a piece be read row by row.
#[test]
fn csv_is_grouped_alike_by_columns_and_by_rows() {
    const KEYS: [&str; 7] = ["a", " a ", "\" a\"", "", "\"\"", "é", "a key of many bytes"];
    const AMOUNTS: [&str; 8] = [
        "1",
        "-2.50",
        "",
        "\"7\"",
        "0.00000001",
        "9999999999999999",
        " 3",
        "1e2",
    ];
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..AMOUNTS.len() {
        let end = ["\n", "\r\n"][round % 2];
        let mut rows = format!("note,k,v{end}");
        for _ in 0..500 {
            let key = KEYS[random.usize(..KEYS.len() - round % 3)];
            write!(rows, "NOTE,{key},{}{end}", AMOUNTS[random.usize(..=round)]).unwrap();
        }
        rows += &format!(",,{end}");
        if round == 0 {
            // Their sum outgrows 64 bits.
            rows += &"NOTE,a,9999999999999999\n".repeat(1000);
        }
        sandbox.write("columns.csv", &rows);
        sandbox.write("rows.csv", rows.replace("NOTE", "\"a\"\"b\""));
        for job in [
            "group --by k --count --sum v --mean v",
            "group --by k,v --min v --max v --distinct v",
            "sum --key k --value v",
        ] {
            assert_eq!(
                print(&sandbox, &format!("{job} columns.csv")),
                print(&sandbox, &format!("{job} rows.csv")),
            );
        }
    }
}

#[test]
fn rows_that_are_passed_on_in_parts_keep_their_order() {
    let sandbox = Sandbox::new();
    // Each row is packed with the long name of its folder, so one piece has several parts.
    let folder = "f".repeat(200);
    sandbox.write(
        &format!("in/f={folder}/a.csv"),
        format!("k\n{}", "1\n2\n".repeat(10_000)),
    );
    let rows = ["1", "2"].map(|key| format!("{key},{folder}\n").repeat(10_000));
    assert!(print(&sandbox, "sort --by k in") == format!("k,f\n{}", rows.concat()));
}

#[test]
fn bare_rows_are_joined_and_sorted_as_padded_ones_are() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(1);
    for (side, header) in [("left", "a,key,b,c"), ("right", "d,e,key,f")] {
        let mut rows = format!("{header}\n");
        for _ in 0..60 {
            let fields = [(); 4].map(|()| ["", "1", "2", "x y", "é", "tab\tbed"][rng.usize(..6)]);
            let width = if rng.u8(..10) == 0 { 3 } else { 4 };
            writeln!(rows, "{}", fields[..width].join(",")).unwrap();
        }
        sandbox.write(&format!("padded/{side}.csv"), rows.replace(',', " ,"));
        sandbox.write(&format!("bare/{side}.csv"), rows);
    }
    let jobs = [
        "join --on key IN/left.csv IN/right.csv",
        "join --on key --how full IN/left.csv IN/right.csv",
        "join --on key --how left IN/left.csv IN/right.csv --format jsonl",
        "join --on key,a --right-on key,f --how anti IN/left.csv IN/right.csv --format tsv",
        "sort --by key:desc IN/left.csv IN/right.csv",
        "sort --by key IN/left.csv",
    ];
    for job in jobs {
        let run = |folder| print(&sandbox, &format!("{} --ragged", job.replace("IN", folder)));
        let expected = run("padded");
        assert!(expected.lines().count() > 10, "{job}");
        if job.starts_with("sort") {
            assert_eq!(run("bare"), expected, "{job}");
        } else {
            assert_eq!(sorted(&run("bare")), sorted(&expected), "{job}");
        }
    }
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_rounds_no_number_of_json() {
    let sandbox = Sandbox::new();
    sandbox.write("long.jsonl", "{\"k\":9007199254740993}\n{\"k\":0.5}\n");
    sandbox.write("vast.jsonl", "{\"k\":9007199254740993}\n{\"k\":1e-40}\n");
    sandbox.write("whole.jsonl", "{\"k\":9007199254740993}\n");
    sandbox.write(
        "short.jsonl",
        "{\"k\":0.30000000000000004}\n{\"k\":1e300}\n",
    );
    sandbox.write("half.jsonl", "{\"k\":0.5}\n");
    sandbox.write("sum.jsonl", "{\"k\":1,\"v\":1e16}\n{\"k\":1,\"v\":0.01}\n");
    for (job, rows) in [
        ("sort --by k long.jsonl", "k\n0.5\n9007199254740993.0\n"),
        ("sort --by k vast.jsonl", "k\n1e-40\n9007199254740993\n"),
        ("sort --by k short.jsonl", "k\n0.30000000000000004\n1e300\n"),
        (
            "join --on k --how full whole.jsonl half.jsonl",
            "k\n0.5\n9007199254740993.0\n",
        ),
        (
            "group --by k --sum v sum.jsonl",
            "k,sum_v\n1,10000000000000000.01\n",
        ),
    ] {
        sandbox
            .mr(&format!("run {job} --format parquet -o out --overwrite"))
            .succeeds();
        assert_eq!(print(&sandbox, "sort --by k out"), rows, "{job}");
    }
}

#[test]
fn aggregates_of_decimal_commas_all_have_a_point() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "k;v\na;1,50\na;10,25\n");
    assert_eq!(
        print(
            &sandbox,
            "group --by k --sum v --min v --max v in.csv --decimal , --format jsonl"
        ),
        "{\"k\":\"a\",\"sum_v\":11.75,\"min_v\":1.50,\"max_v\":10.25}\n"
    );
}

#[test]
fn the_values_of_folders_have_one_order_in_every_format() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "v,k\na,2\na,10\na,9\n");
    let formats = [
        "csv",
        "jsonl",
        #[cfg(feature = "parquet")]
        "parquet",
    ];
    for format in formats {
        sandbox
            .mr(&format!(
                "run sort --by k in.csv --partition-by k --format {format} -o {format}"
            ))
            .succeeds();
        let print = |job| print(&sandbox, &format!("{job} {format} --format csv"));
        assert_eq!(print("sort --by k"), "v,k\na,2\na,9\na,10\n");
        assert_eq!(print("group --by v --max k"), "v,max_k\na,10\n");
        assert_eq!(print("group --by k --count --top 2"), "k,count\n2,1\n9,1\n");
    }
}

#[test]
fn group_and_join_agree_on_which_keys_are_equal() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "k\n1.10\n1e-07\n007\n");
    sandbox.write("b.csv", "k\n1.1\n0.0000001\n7\n");
    sandbox.write("numbers.jsonl", "{\"k\":1.1}\n{\"k\":1e-7}\n{\"k\":7}\n");
    sandbox.write(
        "strings.jsonl",
        "{\"k\":\"1.1\"}\n{\"k\":\"1e-7\"}\n{\"k\":\"7\"}\n",
    );
    for (other, equal) in [("b.csv", 0), ("numbers.jsonl", 2), ("strings.jsonl", 0)] {
        let rows = |job| {
            print(&sandbox, &format!("{job} a.csv {other}"))
                .lines()
                .count()
                - 1
        };
        assert_eq!(rows("join --on k"), equal, "{other}");
        assert_eq!(rows("group --by k"), 6 - equal, "{other}");
    }
    sandbox.write(
        "in.jsonl",
        "{\"k\":1.50,\"v\":2}\n{\"k\":15e-1,\"v\":2.0}\n",
    );
    assert_eq!(
        print(&sandbox, "group --by k --count --distinct v in.jsonl"),
        "{\"k\":1.5,\"count\":2,\"distinct_v\":1}\n"
    );
}

#[test]
fn one_column_may_hold_commas() {
    let sandbox = Sandbox::new();
    sandbox.write("even.txt", "b,1\na,2\n");
    sandbox.write("even.tsv", "b,1\na,2\n");
    sandbox.write("uneven.txt", "b,1\na,2\nc\n");
    for input in ["even.txt --delimiter tab", "even.tsv", "uneven.txt"] {
        let job = format!("sort --by 1 --limit 1 {input}");
        assert_eq!(print(&sandbox, &job), "a,2\n");
    }
}

#[test]
fn a_table_may_come_from_a_pipe_and_go_to_workers() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("in", SALES);
    let mut command = sandbox.command(MR, "run group --by item --count --top 1 - -o - --workers 2");
    let mut process = sandbox.spawn(command.stdin(File::open(path).unwrap()));
    assert_eq!(process.succeeds().stdout(), "item,count\njam,3\n");
}

#[test]
fn a_program_starts_them_by_name() {
    let sandbox = Sandbox::new();
    let app = mr::App::with_builtin_jobs();
    let options = GroupOptions {
        by: vec!["item".into()],
        aggregates: Aggregates(vec![Aggregate::Max("price".into())]),
        top: Some(1),
        ..GroupOptions::default()
    };
    let run = app
        .start_with("group", &options)
        .input(sandbox.write("in.csv", SALES));
    run.output(sandbox.path("grouped")).run().unwrap();
    assert_eq!(sandbox.output("grouped"), "item,max_price\ntea,10\n");
    let run = app.start("sort").input(sandbox.path("in.csv"));
    run.output(sandbox.path("sorted")).run().unwrap();
    assert_eq!(sandbox.output("sorted"), sorted(SALES));
}

#[test]
fn mistakes_are_named_before_the_job_starts() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", SALES);
    sandbox.write("users.csv", USERS);
    sandbox.write("in.jsonl", "{\"k\":1}\n");
    sandbox.write("bare.txt", "10,a\n9,b\n");
    for (job, words) in [
        (
            "group --by town in.csv",
            &["in.csv", "\"town\"", "\"city\", \"item\", \"price\""][..],
        ),
        ("sort --by 4 in.csv", &["in.csv", "no column 4, only 3"]),
        (
            "join --on city in.csv users.csv",
            &["users.csv", "\"id\", \"name\"", "`--right-on`"],
        ),
        (
            "group --by city --sum item,price in.csv",
            &["--sum a --sum b"],
        ),
        ("group --by k --sum a,b in.jsonl", &["--sum a --sum b"]),
        ("sort --by price:dsc in.csv", &["COLUMN:desc"]),
        ("sort --by 1 bare.txt", &["bare.txt", "`--delimiter ,`"]),
        ("group --by 1 bare.txt", &["bare.txt", "`--delimiter ,`"]),
        (
            "join --on city --right-on id,name in.csv users.csv",
            &["as many columns"],
        ),
        ("join --on city in.csv", &["--input left=PATH"]),
        ("group --by city --top 1 in.csv", &["--count"]),
        (
            "group --by city --count --partition-by item in.csv",
            &["\"city\", \"count\""],
        ),
    ] {
        sandbox.mr(&format!("run {job} -o out")).fails(2, words);
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn a_bad_value_names_its_file_and_line_and_may_be_skipped() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", b"k,v\na,1\na,n/a\n\xff,2\n");
    sandbox.job_fails("group --by k --mean v in.csv", &["in.csv", "line 3", "n/a"]);
    sandbox.job_fails("sort --by v in.csv", &["in.csv", "line 4", "UTF-8"]);
    assert_eq!(
        print(
            &sandbox,
            "group --by k --count --distinct v --sum v in.csv --skip-bad 2"
        ),
        "k,count,distinct_v,sum_v\na,1,1,1\n"
    );
    sandbox.write("wide.csv", "k,v\na\nb,1,more\n");
    sandbox.job_fails(
        "sort --by k --ragged wide.csv",
        &["wide.csv", "line 3", "3 fields"],
    );
}

#[cfg(feature = "parquet")]
#[test]
#[ignore = "needs pyarrow and duckdb"]
fn random_tables_give_what_duckdb_does() {
    let sandbox = Sandbox::new();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/table_jobs.py");
    for first_seed in (0..40).step_by(5) {
        let mut command = sandbox.command(crate::harness::python(), "");
        command
            .args([script, &first_seed.to_string(), "5"])
            .env("MR", MR);
        assert_eq!(
            sandbox.spawn(&mut command).succeeds().stdout(),
            "5 seeds agree\n"
        );
    }
}

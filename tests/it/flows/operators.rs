//! What random flows do not reach: sources, keys, counters, side data, and how much is shuffled.

use std::cmp::Reverse;

use mr::{FlowKey, Run};
use serde::{Deserialize, Serialize};

use crate::harness::Sandbox;

#[derive(Debug, FlowKey, Serialize)]
struct Place<'a> {
    country: Option<&'a str>,
    size: Size,
    rank: Reverse<i8>,
}

#[derive(Debug, FlowKey, Serialize, Deserialize)]
enum Size {
    Village,
    Town,
}

#[derive(Debug, FlowKey)]
enum Either<T> {
    Number(T),
    Text { text: String },
}

#[test]
fn derived_keys_sort_as_ord_would() {
    let input = "no\tTown\t1\n\tTown\t1\nno\tVillage\t1\nno\tTown\t2\nno\tTown\t1\n";
    let output = mr::test_flow(
        |flow| {
            let place = |(country, size, rank)| Place {
                country,
                size,
                rank: Reverse(rank),
            };
            flow.table().map(place).distinct().sort().write_parquet()
        },
        input,
    );
    assert_eq!(
        output.unwrap(),
        "country,size,rank\n,Town,1\nno,Village,1\nno,Town,2\nno,Town,1\n"
    );

    let output = mr::test_flow(
        |flow| {
            let parse = |text: &str| {
                text.parse()
                    .map_or(Either::Text { text: text.into() }, Either::<u8>::Number)
            };
            flow.lines()
                .map(parse)
                .sort()
                .map(|key| format!("{key:?}"))
                .write_lines()
        },
        "a\n10\n9\n",
    );
    assert_eq!(
        output.unwrap(),
        "Number(9)\nNumber(10)\nText { text: \"a\" }\n"
    );
}

#[derive(Serialize, Deserialize)]
struct Sale<'a> {
    city: &'a str,
    cents: u64,
}

#[test]
fn each_format_is_read_back_by_its_source() {
    let sandbox = Sandbox::new();
    sandbox.write("sales.csv", "note,Cents,City\nx,5,Oslo\ny,7,Rome\n");
    let steps = [
        (Run::flow(|flow| flow.table::<Sale>().write_json()), "json"),
        (Run::flow(|flow| flow.json::<Sale>().write_tsv()), "tsv"),
        #[cfg(feature = "parquet")]
        (
            Run::flow(|flow| flow.table::<Sale>().write_parquet()),
            "parquet",
        ),
        (
            Run::flow(|flow| flow.table::<Sale>().write_records()),
            "records",
        ),
    ];
    let mut input = sandbox.path("sales.csv");
    for (run, output) in steps {
        input = run
            .input(input)
            .output(sandbox.path(output))
            .run()
            .unwrap()
            .output;
    }
    let run = Run::flow(|flow| flow.records::<Sale>().write_records()).input(input);
    assert_eq!(
        run.collect::<(String, u64)>().unwrap(),
        [("Oslo".into(), 5), ("Rome".into(), 7)]
    );

    let file = sandbox.write("raw.gz", b"\xff\xfe\x01");
    let run = Run::flow(|flow| {
        flow.files()
            .map(|(name, bytes)| (name, bytes.to_vec()))
            .write_records()
    });
    let name = file.to_str().unwrap().to_owned();
    assert_eq!(
        run.input(file).collect::<(String, Vec<u8>)>().unwrap(),
        [(name, vec![255, 254, 1])]
    );
}

#[test]
fn a_list_needs_no_input_and_uses_every_slot() {
    let run = Run::flow(|flow| {
        flow.from_items(0..100u32)
            .map(|number| number * 2)
            .write_records()
    });
    let collected = run.slots(4).collect_with_summary::<u32>().unwrap();
    assert_eq!(collected.items, Vec::from_iter((0..200).step_by(2)));
    assert!(collected.summary.status.stages[0].tasks.completed >= 4);
}

#[test]
fn counters_count_each_item_once_and_side_data_is_loaded() {
    let sandbox = Sandbox::new();
    let stop_words = sandbox.write("stop", "the a");
    let input = sandbox.write("in", "the cat\na dog\nthe end\n".repeat(1000));
    let run = Run::flow(|flow| {
        let stop_words = flow.side(|folder| Ok(std::fs::read_to_string(folder.join("stop"))?));
        let words = flow
            .lines()
            .count_as("lines")
            .flat_map(str::split_whitespace);
        let kept = words.process(move |word, next| {
            if stop_words.split(' ').any(|stop| stop == word) {
                next.count("stopped", 1);
                return Ok(());
            }
            next.emit(word)
        });
        kept.sort().distinct().sort().write_records()
    });
    let collected = run
        .input(input)
        .file(stop_words)
        .reducers(3)
        .collect_with_summary::<String>()
        .unwrap();
    assert_eq!(collected.items, ["cat", "dog", "end"]);
    assert_eq!(collected.summary.counter("lines"), 3000);
    assert_eq!(collected.summary.counter("stopped"), 3000);
}

#[test]
fn top_take_and_distinct_cut_the_data_before_the_shuffle() {
    let sandbox = Sandbox::new();
    let input = sandbox.write(
        "in",
        (0..100_000)
            .map(|number| format!("{number}\n"))
            .collect::<String>(),
    );
    let summary_of = |run: Run, expected: &[&str]| {
        let collected = run.input(&input).collect_with_summary::<String>().unwrap();
        assert_eq!(collected.items, expected);
        assert!(collected.summary.counter("mr.bytes_shuffled") < 1000);
        collected.summary
    };
    summary_of(
        Run::flow(|flow| flow.lines().top(2, |line| *line).write_records()),
        &["99999", "99998"],
    );
    summary_of(
        Run::flow(|flow| {
            flow.lines()
                .map(|line| &line[..0])
                .distinct()
                .write_records()
        }),
        &[""],
    );
    let taken = summary_of(
        Run::flow(|flow| flow.lines().count_as("seen").take(2).write_records()),
        &["0", "1"],
    );
    assert!(taken.counter("seen") < 100);
}

#[test]
fn a_sort_has_even_partitions_wherever_its_items_come_from() {
    let sandbox = Sandbox::new();
    let input = sandbox.write(
        "in",
        (0..40_000)
            .map(|number| format!("{number:06}\n"))
            .collect::<String>(),
    );
    let sorts = [
        Run::flow(|flow| flow.lines().sort().write_lines()),
        Run::flow(|flow| flow.lines().distinct().sort().write_lines()),
    ];
    for run in sorts {
        run.input(&input)
            .output(sandbox.path("out"))
            .overwrite()
            .reducers(4)
            .run()
            .unwrap();
        assert!(sandbox.output("out").as_bytes() == std::fs::read(&input).unwrap());
        for part in 0..4 {
            let len = sandbox
                .path(&format!("out/mr-out-{part}"))
                .metadata()
                .unwrap()
                .len();
            assert!((50_000..90_000).contains(&len), "{len}");
        }
    }
}

#[test]
fn a_large_compressed_file_is_decoded_once_for_two_readers() {
    let sandbox = Sandbox::new();
    let text: String = (0..50_000u64)
        .map(|number| format!("{}\n", number * 7919 % 10_007))
        .collect();
    let input = sandbox.write("in.zst", zstd::encode_all(text.as_bytes(), 1).unwrap());
    let run = Run::flow(|flow| {
        flow.lines()
            .count()
            .union(flow.lines().distinct().count())
            .write_records()
    });
    let collected = run
        .input(input)
        .slots(4)
        .split_size(4 << 10)
        .collect_with_summary::<u64>()
        .unwrap();
    assert_eq!(collected.items, [50_000, 10_007]);
    let stages = collected.summary.status.stages;
    assert_eq!(
        stages.iter().filter(|stage| stage.name == "decode").count(),
        1
    );
}

#[test]
fn a_top_of_more_than_is_held_at_once_still_drops_most_items() {
    let sandbox = Sandbox::new();
    let numbers = (0..20_000u32).map(|number| format!("{}\n", number * 7919 % 20_000));
    let run = Run::flow(|flow| {
        let large = flow
            .lines()
            .try_map(|line| Ok((line.parse::<u32>()?, " ".repeat(3000))));
        large
            .top(1000, |(number, _)| *number)
            .map(|(number, _)| number)
            .write_records()
    });
    let run = run
        .input(sandbox.write("in", numbers.collect::<String>()))
        .whole_files();
    let collected = run.collect_with_summary::<u32>().unwrap();
    assert_eq!(collected.items, Vec::from_iter((19_000..20_000).rev()));
    assert!(collected.summary.counter("mr.bytes_shuffled") < 6000 * 3000);
}

//! Lines, and the ways to cut them into splits.

use mr_formats::{Feed, FileInfo, Splitting};
use proptest::prelude::*;

use crate::files::{compress, one_file, read, read_splits, splits};

proptest! {
    #[test]
    fn any_split_size_gives_the_same_lines(
        text in "\n[a\r\n]{0,40}(b{5000}[\r\n]{0,3}){0,2}x?\n?z",
        size in 1..60u64,
        feed in prop_oneof![Just(Feed::Lines), Just(Feed::Blocks), Just(Feed::Piped { header: false })],
    ) {
        let splitting = Splitting::Size(size + text.len() as u64 / 50);
        prop_assert_eq!(read(&one_file("in", &text, feed), splitting).unwrap(), Vec::from_iter(text.lines()));
    }
}

#[test]
fn returns_alone_end_lines_only_in_a_file_that_starts_without_newlines() {
    let long = "a\r".repeat(40_000);
    for splitting in [Splitting::Size(3), Splitting::Lines(1)] {
        assert_eq!(
            read(&one_file("in", "b\ra\r", Feed::Blocks), splitting).unwrap(),
            ["b", "a"]
        );
    }
    let mixed = read(
        &one_file("in", long + "b\r\nc\nd", Feed::Lines),
        Splitting::Auto,
    )
    .unwrap();
    assert_eq!(mixed[39_999..], ["a", "b", "c", "d"]);
}

#[test]
fn a_split_can_be_a_number_of_lines_or_rows() {
    let text = "k,v\n1,\"a\nb\"\r\n2,c\n3,d";
    for (name, stored) in [
        ("in.csv", text.into()),
        ("in.csv.gz", compress("gz", text.as_bytes())),
    ] {
        let by_twos =
            |feed| read_splits(&one_file(name, &stored, feed), Splitting::Lines(2)).unwrap();
        assert_eq!(
            by_twos(Feed::Blocks),
            [&["k,v", "1,\"a"][..], &["b\"", "2,c"], &["3,d"]]
        );
        assert_eq!(
            by_twos(Feed::Table { header: true }),
            [&["1|a\nb", "2|c"][..], &["3|d"]]
        );
        assert_eq!(
            by_twos(Feed::Piped { header: true }),
            [&["k,v", "1,\"a", "b\"", "2,c"][..], &["k,v", "3,d"]]
        );
    }
}

#[test]
fn hadoops_rule_lets_the_last_split_be_a_tenth_larger() {
    let by_block = |lines: usize| {
        let splitting = Splitting::Hadoop {
            maps: 1,
            min_size: 1,
            block_size: 100,
        };
        let splits = read_splits(
            &one_file("in", "123456789\n".repeat(lines), Feed::Blocks),
            splitting,
        );
        Vec::from_iter(splits.unwrap().iter().map(Vec::len))
    };
    assert_eq!(by_block(0), [0]);
    assert_eq!(by_block(11), [11]);
    assert_eq!(by_block(12), [11, 1]);
    assert_eq!(by_block(31), [11, 10, 10]);
}

#[test]
fn small_files_are_packed_into_one_piece_for_each_split() {
    let mut inputs = one_file("", "", Feed::Lines);
    inputs.files = vec![
        FileInfo {
            len: 100,
            ..FileInfo::default()
        };
        50_000
    ]
    .into();
    let splits = splits(&inputs, Splitting::Size(128 << 20));
    assert_eq!(
        Vec::from_iter(splits.iter().map(|split| split.0.len())),
        [1; 7]
    );
    assert_eq!(
        splits.iter().map(|split| split.size()).sum::<u64>(),
        5_000_000
    );
}

#[test]
fn a_job_that_reads_json_lines_takes_arrays_and_refuses_an_indented_document() {
    let read_json = |text| read(&one_file("in.json", text, Feed::JsonLines), Splitting::Auto);
    assert_eq!(read_json("[1]\n[2]\n").unwrap(), ["[1]", "[2]"]);
    let error = read_json("[\n{},\n{}\n]\n").unwrap_err();
    assert!(error.contains("not JSON Lines"), "{error}");
}

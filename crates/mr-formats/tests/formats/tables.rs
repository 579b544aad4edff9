//! CSV and tab-separated files, against the csv crate and at any split size.

use mr_formats::{Feed, InputSet, Needs, Quotes, SampleReader, Splitting, quote_for_tsv};
use proptest::{collection::vec, prelude::*};

use crate::files::{one_file, read, read_all, read_splits, splits};

const ROWS: Feed = Feed::Table { header: false };

fn ragged(name: &str, text: &str) -> InputSet {
    let mut inputs = one_file(name, text, ROWS);
    inputs.reading.ragged = true;
    inputs
}

fn rows(name: &str, text: &str) -> Vec<String> {
    read(&one_file(name, text, ROWS), Splitting::Auto).unwrap()
}

fn by_the_csv_crate(text: &str) -> Vec<String> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let rows = reader
        .into_records()
        .map(|row| Vec::from_iter(&row.unwrap()).join("|"));
    rows.collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(128))]

    #[test]
    fn rows_agree_with_the_csv_crate(
        fields in vec(("a{0,9}|a{3000}|a\"a|\"([a,\n]|\r\n|\"\"){0,50}\"|\"[a,]{0,70}\"|\"\n\"", ",|,|\n|\r\n"), 0..60),
        cuts in 1..20u64,
    ) {
        let text: String = fields.into_iter().map(|(field, end)| field + &end).collect();
        let splitting = Splitting::Size(text.len() as u64 / cuts + 1);
        prop_assert_eq!(read(&ragged("in.csv", &text), splitting).unwrap(), by_the_csv_crate(&text));
    }

    #[test]
    fn any_text_gives_one_result_or_fails_at_any_split_size(
        text in "([a,\t\" \\\\\n]|\r\n|\u{feff}|x{700}){0,90}",
        name in "in.csv|in.tsv",
        quotes in proptest::option::of(Just(Quotes::Backslash)),
        cuts in 2..20u64,
    ) {
        let mut inputs = one_file(&name, &text, ROWS);
        inputs.reading.quotes = quotes;
        let cut = read(&inputs, Splitting::Size(text.len() as u64 / cuts + 1));
        prop_assert_eq!(cut, read(&inputs, Splitting::WholeFiles));
    }

    #[test]
    fn quoted_keys_read_back_as_themselves(keys in vec("[a\"\\\\][a\"\\\\\r\n]{0,5}a|a[a\t\"]{0,5}a", 1..30), size in 9..99u64) {
        let line = |key: &String| [&quote_for_tsv(key.as_bytes())[..], b"\t1\n"].concat();
        let text: Vec<u8> = keys.iter().flat_map(line).collect();
        let expected = Vec::from_iter(keys.iter().map(|key| format!("{key}|1")));
        prop_assert_eq!(read(&one_file("out", text, ROWS), Splitting::Size(size)).unwrap(), expected);
    }
}

/// Each kind of file defeats another way of guessing whether a cut is within quotes.
#[test]
fn large_files_are_cut_between_rows() {
    let prose = format!(
        "a,\"{}\",a\n",
        "a line of prose, a long one, and more, and more\n".repeat(15_000)
    );
    let plain = "a,a,a\n".repeat(60_000);
    for text in [
        plain.clone(),
        "a,\"\n\",a\n".repeat(70_000),
        "\"\n\",\"\n\",\"a\n\"\n".repeat(50_000),
        "a,\"\",a\n".repeat(70_000),
        "a,\"a\na,a,a\n\",a\n".repeat(40_000),
        format!("{plain}{prose}{plain}"),
        "a\na,a\na,a,a\n".repeat(50_000),
    ] {
        let splits = read_splits(
            &ragged("in.csv", &text),
            Splitting::Size(text.len() as u64 / 7),
        )
        .unwrap();
        assert!(splits.iter().filter(|rows| !rows.is_empty()).count() > 3);
        assert!(
            splits.concat() == by_the_csv_crate(&text),
            "{}",
            &text[..20]
        );
    }
}

#[test]
fn a_wrong_guess_is_caught_by_the_piece_before_it() {
    let plain = "a,a,a\n".repeat(100_000);
    let inputs = one_file("in.csv", format!("a,a,a\na,a,a\na,\"{plain}\",a\n"), ROWS);
    let error = read(&inputs, Splitting::Size(400_000)).unwrap_err();
    assert!(
        error.contains("line 100004") && error.contains("--whole-files"),
        "{error}"
    );
    assert_eq!(read(&inputs, Splitting::WholeFiles).unwrap().len(), 3);
}

#[test]
fn a_script_gets_whole_rows_and_the_header_in_every_split() {
    let text = format!("id;note\n{}", "1;\"a\nb\"\n".repeat(5000));
    for name in ["in.csv", "-"] {
        let inputs = one_file(name, &text, Feed::Piped { header: true });
        let splits = read_splits(&inputs, Splitting::Size(3333)).unwrap();
        assert!(
            splits
                .iter()
                .all(|lines| lines[..2] == ["id;note", "1;\"a"])
        );
        assert_eq!(splits.concat().len(), 10_000 + splits.len());
    }
}

#[test]
fn quotes_in_tab_separated_text_are_data_unless_they_enclose_a_field() {
    assert_eq!(
        rows("in", "\"a\"\t1\na\t\"2\"\r\n\"x\"\"y\"\t3\n"),
        ["a|1", "a|2", "x\"y|3"]
    );
    assert_eq!(
        rows("in", "5\" disk\t1\n\"open\t2\n\"a\" b\t3\n"),
        ["5\" disk|1", "\"open|2", "\"a\" b|3"]
    );
    assert_eq!(
        rows("in", "\"to be\t1\nor not\"\t2\nc\t3\n"),
        ["\"to be|1", "or not\"|2", "c|3"]
    );
    assert_eq!(
        rows("in", "a\t\"two\nlines\"\t1\nb\tc\t2\n"),
        ["a|two\nlines|1", "b|c|2"]
    );
}

#[test]
fn spaces_around_quotes_are_dropped_and_other_text_there_is_refused() {
    assert_eq!(
        rows("in.csv", "1, \"Oslo, N\" \n2,\"a\r\nb\"\r\n"),
        ["1|Oslo, N", "2|a\r\nb"]
    );
    let spark = "\"say \\\"hi\\\", c:\\\\\",1\n";
    assert!(rows("in.csv", spark)[0].contains("--quotes backslash"));
    let mut inputs = one_file("in.csv", spark, ROWS);
    inputs.reading.quotes = Some(Quotes::Backslash);
    assert_eq!(
        read(&inputs, Splitting::Auto).unwrap(),
        ["say \"hi\", c:\\|1"]
    );
}

#[test]
fn the_names_of_columns_show_the_header_and_the_delimiter() {
    let read_by_names = |name, text| {
        let mut needs = Needs::from(Feed::Table { header: true });
        needs.columns = vec!["k".into(), "v".into()];
        read(&one_file(name, text, needs), Splitting::Size(7))
    };
    for text in [
        "k;v\na;1\n",
        "Sales, May\n\nK|V\na|1\n",
        "\"Sales\nMade,today\nk,v\na,1\n",
        "sep=;\r\nk;v\r\na;1\r\n",
        "\"k\"\t\"v\"\n\"a\"\t1\n",
    ] {
        for name in ["in.csv", "-"] {
            assert_eq!(read_by_names(name, text).unwrap(), ["a|1"], "{text:?}");
        }
    }
    let error = read_by_names("in.csv", "b,2\nk,v\na,1\n").unwrap_err();
    assert!(
        error.contains("line 2") && error.contains("--skip-lines 1"),
        "{error}"
    );
}

#[test]
fn a_sample_covers_all_of_an_ordered_table() {
    let text: String = (0..100_000)
        .map(|row| format!("{row:06},\"a\nb\"\n"))
        .collect();
    let inputs = one_file("in.csv", text, ROWS);
    let sample = read_all(&mut SampleReader::new(
        &inputs,
        &splits(&inputs, Splitting::Auto),
        4,
    ))
    .unwrap();
    assert!(sample.len() < 30_000 && sample.iter().all(|row| row.ends_with("|a\nb")));
    assert!(("045".."055").contains(&&*sample[sample.len() / 2]));
}

//! Folders named `column=value`, for jobs that get lines.

use mr_formats::{BlockSource, Feed, Splitting, lines_with_ends};

use crate::files::{compress, one_file, read, read_splits, readers};

const FOLDERS: &str = "in/day=a%2C%22b/shop=__HIVE_DEFAULT_PARTITION__";

#[test]
fn each_object_gets_the_keys_that_it_lacks() {
    let text = "{\"v\":\"day\"}\r\n { } \n{\"d\\u0061y\":1,\"in\":{\"shop\":2}}\nnull\n";
    for feed in [Feed::JsonLines, Feed::Piped { header: false }] {
        for size in [1, 999] {
            let inputs = one_file(&format!("{FOLDERS}/x.jsonl"), text, feed);
            assert_eq!(
                read(&inputs, Splitting::Size(size)).unwrap(),
                [
                    r#"{"v":"day","day":"a,\"b","shop":null}"#,
                    r#" { "day":"a,\"b","shop":null} "#,
                    r#"{"d\u0061y":1,"in":{"shop":2},"shop":null}"#,
                    "null",
                ]
            );
        }
    }
}

#[test]
fn a_line_keeps_its_offset_in_the_file() {
    let inputs = one_file("day=1/x", "{}\n\n{\"a\":1}\n{}\n", Feed::JsonLines);
    let mut reader = readers(&inputs, Splitting::Auto).unwrap().remove(0);
    reader.next_file().unwrap();
    let block = reader.next_block().unwrap().unwrap();
    let offsets = lines_with_ends(block.bytes).map(|(_, end)| block.offset_of(end));
    assert_eq!(offsets.collect::<Vec<_>>(), [3, 4, 12, 15]);
}

#[test]
fn a_script_gets_more_fields_under_a_header_in_every_split() {
    let text = format!("k,shop\n{}", "\"a\nb\",1\n\nshort\n".repeat(500));
    let rows = ["\"a", "b\",1,\"a,\"\"b\"", "", "short,,\"a,\"\"b\""].repeat(500);
    for (name, stored) in [
        ("x.csv", text.clone().into()),
        ("x.csv.gz", compress("gz", text.as_bytes())),
    ] {
        let inputs = one_file(
            &format!("{FOLDERS}/{name}"),
            &stored,
            Feed::Piped { header: true },
        );
        for splitting in [
            Splitting::Auto,
            Splitting::Size(stored.len() as u64 / 3),
            Splitting::Lines(400),
        ] {
            let mut lines = Vec::new();
            for split in read_splits(&inputs, splitting).unwrap() {
                assert_eq!(split[0], "k,shop,day");
                lines.extend_from_slice(&split[1..]);
            }
            assert_eq!(lines, rows);
        }
    }
}

#[test]
fn text_without_named_columns_stays_as_it_is() {
    for (name, text, feed) in [
        ("x.log", "a\tb", Feed::Piped { header: false }),
        ("x.json", "[\n{}\n]", Feed::Piped { header: false }),
        ("x.jsonl", "{}", Feed::Lines),
    ] {
        let inputs = one_file(&format!("{FOLDERS}/{name}"), text, feed);
        assert_eq!(read(&inputs, Splitting::Auto).unwrap().join("\n"), text);
    }
}

//! CSV and TSV that is written as a table reads back as the same values.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use mr_formats::{
    BlockSource, Column, ColumnType, Content, Feed, FieldKind, Files, InputSet, OutputFormat, Row,
    Sink, Splitting, TableWriter, Writing,
};
use proptest::{collection::vec, option, prelude::*};
use serde::Deserialize;

use crate::files::{one_file, readers};

type Values = Vec<Option<String>>;

/// The only file of an output.
#[derive(Clone)]
struct Written(OutputFormat, Arc<Mutex<Vec<u8>>>);

impl Files for Written {
    fn create(&self, _: &str) -> io::Result<Box<dyn Sink>> {
        Ok(Box::new(self.clone()))
    }

    fn writing(&self) -> Writing {
        Writing {
            format: Some(self.0),
            ..Writing::default()
        }
    }
}

impl Write for Written {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for Written {
    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

fn written(format: OutputFormat, write: impl FnOnce(&mut TableWriter)) -> Vec<u8> {
    let file = Written(format, Arc::default());
    let scratch = tempfile::tempdir().unwrap();
    let mut writer = TableWriter::new(Arc::new(file.clone()), scratch.path().into()).unwrap();
    write(&mut writer);
    writer.finish().unwrap();
    file.1.lock().unwrap().clone()
}

fn table(format: OutputFormat, header: bool, rows: &[Values]) -> Vec<u8> {
    written(format, |writer| {
        if header {
            let column = |index| Column::new(format!("c{index}"), ColumnType::Text);
            let columns: Vec<_> = (0..rows[0].len()).map(column).collect();
            writer.name_columns(&columns).unwrap();
        }
        for values in rows {
            let wrote = writer.write_row("", |row| {
                for value in values {
                    match value {
                        Some(value) => {
                            row.push(ColumnType::Text, |text| text.extend(value.bytes()))
                        }
                        None => row.push_null(),
                    }
                }
                Ok(())
            });
            wrote.unwrap();
        }
    })
}

fn map_rows<T>(inputs: &InputSet, splitting: Splitting, map: impl Fn(&mut Row<'_>) -> T) -> Vec<T> {
    let mut mapped = Vec::new();
    for mut reader in readers(inputs, splitting).unwrap() {
        reader.next_file().unwrap();
        while let Some(block) = reader.next_block().unwrap() {
            let Content::Rows(rows) = block.content else {
                panic!("a table gives rows");
            };
            let visited = rows.for_each(block.bytes, |_, row| {
                mapped.push(map(row?));
                Ok(())
            });
            visited.unwrap();
        }
    }
    mapped
}

fn values(inputs: &InputSet, splitting: Splitting) -> Vec<Values> {
    map_rows(inputs, splitting, |row| row.parse().unwrap())
}

fn any_rows() -> impl Strategy<Value = Vec<Values>> {
    let text = "([a,;\t\" \\\\\n\r]|\u{feff}){0,6}| ?";
    (1..4usize).prop_flat_map(move |width| vec(vec(option::weighted(0.7, text), width), 1..20))
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    #[test]
    fn any_values_read_back_at_any_split_size(
        rows in any_rows(),
        is_csv: bool,
        has_header: bool,
        size in 5..200u64,
    ) {
        let (format, name) = if is_csv {
            (OutputFormat::Csv, "out/mr-out-0.csv")
        } else {
            (OutputFormat::Tsv, "out/mr-out-0.tsv")
        };
        // A null alone is an empty line, which only a header shows to be a row.
        let header = has_header || rows[0].len() == 1;
        let inputs = one_file(name, table(format, header, &rows), Feed::Table { header });
        prop_assert_eq!(values(&inputs, Splitting::Size(size)), rows);
    }
}

#[test]
fn long_quoted_fields_of_tsv_read_back_under_any_name_and_from_a_script() {
    for long in ["a\t\"b".repeat(50_000), "a line\n".repeat(50_000)] {
        let rows = vec![vec![Some(long), None]; 2];
        for header in [true, false] {
            let text = table(OutputFormat::Tsv, header, &rows);
            let inputs = one_file("renamed", text, Feed::Table { header });
            assert!(values(&inputs, Splitting::WholeFiles) == rows);
        }
        let lines = table(OutputFormat::Tsv, false, &rows);
        let csv = written(OutputFormat::Csv, |writer| {
            let mut taken = 0;
            for end in (0..lines.len()).step_by(50_000) {
                taken += writer.write_lines("", &lines[taken..end], false).unwrap();
            }
            writer.write_lines("", &lines[taken..], true).unwrap();
        });
        let rows = vec![vec![rows[0][0].clone(), Some(String::new())]; 2];
        assert!(csv == table(OutputFormat::Csv, false, &rows));
    }
}

#[test]
fn a_quoted_field_is_text_and_a_bare_one_is_untyped() {
    use FieldKind::{Null, Text, Untyped};
    // The second row has an escape, and so is split in another way.
    for (name, text) in [
        ("in.csv", "\"a\",a,\n\"\"\"\",a,\n"),
        ("in", "\"a\"\ta\t\n\"\"\"\"\t\"a\t\n"),
    ] {
        let inputs = one_file(name, text, Feed::Table { header: false });
        let kinds = map_rows(&inputs, Splitting::Auto, |row| {
            [0, 1, 2, 3].map(|column| row.kind(column))
        });
        assert_eq!(kinds, [[Text, Untyped, Untyped, Null]; 2]);
    }
}

#[test]
fn a_file_that_quotes_every_field_still_gives_numbers_and_nulls() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Sale {
        note: Option<String>,
        count: Option<u8>,
        price: Option<f64>,
        sizes: Vec<u8>,
    }
    let text = "note,count,price,sizes\n\"\",\"\",\" \",\"[1,2]\"\n\" a\",\" 1\",\"\",[]\n";
    let inputs = one_file("in.csv", text, Feed::Table { header: true });
    let sale = |note: &str, count, sizes: &[u8]| Sale {
        note: Some(note.into()),
        count,
        price: None,
        sizes: sizes.into(),
    };
    assert_eq!(
        map_rows(&inputs, Splitting::Auto, |row| row.parse::<Sale>().unwrap()),
        [sale("", None, &[1, 2]), sale(" a", Some(1), &[])]
    );
}

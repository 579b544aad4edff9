//! The rows of a batch as lines, for jobs that read no table.

use crate::csv::write_tsv_row;
use crate::json::{write_json_field, write_json_string};
use crate::table::{Batch, TextColumn};

fn text_columns(batch: &Batch) -> Vec<&TextColumn> {
    (0..batch.header().len())
        .filter_map(|column| batch.text(column))
        .collect()
}

pub(super) fn write_tsv(batch: &Batch, out: &mut Vec<u8>) {
    let columns = text_columns(batch);
    for row in 0..batch.len() {
        write_tsv_row(columns.iter().map(|column| column.get(row).get()), out);
    }
}

/// It fails with the name of a column that has no JSON.
pub(super) fn write_json_lines<'a>(batch: &'a Batch, out: &mut Vec<u8>) -> Result<(), &'a str> {
    let columns = text_columns(batch);
    for row in 0..batch.len() {
        out.push(b'{');
        for (index, (name, column)) in batch.header().iter().zip(&columns).enumerate() {
            if index > 0 {
                out.push(b',');
            }
            write_json_string(name, out);
            out.push(b':');
            write_json_field(column.kind(row), &column.get(row), out).map_err(|_| name.as_str())?;
        }
        out.extend_from_slice(b"}\n");
    }
    Ok(())
}

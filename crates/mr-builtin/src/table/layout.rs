//! Reads whole rows, and their keys, from files whose columns may differ.

use std::ops::Range;

use mr_formats::{Extent, Needs, Survey, nested_field};
use mr_job::{BadRecord, BareFields, Column, Fatal, Feed, Input, Result, Row, anyhow};
use serde::{Deserialize, Serialize};

use super::columns::{Table, match_names, needs_of, unique_names};
use super::fields::PackedPart;
use super::reader::ColumnReader;
use super::value::{Kind, Value};

/// What each worker must know of a table to read its rows alike.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TableLayout {
    /// The names of all of its columns.
    names: Vec<String>,
    has_header: bool,
    reads_header: bool,
    is_untyped: bool,
    /// The names by which a reader finds the header of CSV or TSV.
    header_names: Vec<String>,
    pub(crate) keys: Vec<LayoutKey>,
    /// The indexes of the columns that a row carries, in order.
    pub(crate) carried: Vec<usize>,
    /// Whether each of those must be a part of its own.
    pub(crate) keeps_values_apart: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LayoutKey {
    pub(crate) index: usize,
    /// The name of the field within that column, if the key is one.
    pub(crate) field: Option<String>,
    /// Its own name and type.
    pub(crate) column: Column,
    /// Whether JSON Lines or Parquet has numbers in it.
    pub(crate) has_numbers: bool,
}

impl TableLayout {
    /// The names of its keys, for the progress display.
    pub(crate) fn key_names(&self) -> String {
        let names: Vec<_> = self.keys.iter().map(|key| &key.column.name[..]).collect();
        names.join(", ")
    }

    /// Finds every column of the files with this tag. With no `keys`, each column is one.
    pub(crate) fn survey(
        survey: &Survey,
        tag: &str,
        keys: &[String],
        has_header: bool,
    ) -> Result<(Self, Table)> {
        let mut needs = needs_of(keys, has_header)?;
        let outlines = survey.outlines(tag, needs.clone(), Extent::Starts)?;
        let of_keys = Table::with_columns(&outlines, keys)?;
        // Parquet and JSON Lines give only the columns that are named, and CSV and TSV give all.
        let mut table = Table::with_columns(&outlines, keys)?;
        if !outlines.iter().all(|outline| outline.format.is_delimited()) {
            needs.columns.clear();
            let whole = Table::of(&survey.outlines(tag, needs.clone(), Extent::Whole)?);
            if !whole.columns.is_empty() {
                table = whole;
            }
        }

        let mut key_columns = Vec::new();
        for name in keys {
            key_columns.push(LayoutKey::find(name, &table, &of_keys)?);
        }
        if keys.is_empty() {
            key_columns.extend((0..table.columns.len()).map(|index| LayoutKey::at(index, &table)));
        }
        let layout = Self {
            names: table.names(),
            has_header: table.has_header,
            reads_header: needs.feed == Feed::Table { header: true },
            is_untyped: table.is_untyped,
            header_names: needs.columns,
            keys: key_columns,
            carried: (0..table.columns.len()).collect(),
            keeps_values_apart: false,
        };
        Ok((layout, table))
    }

    pub(crate) fn needs(&self) -> Needs {
        let header = self.reads_header;
        Needs {
            columns: self.header_names.clone(),
            is_quick: true,
            ..Feed::Table { header }.into()
        }
    }

    pub(crate) fn reader(&self, input: &Input<'_>) -> Result<RowReader> {
        let mut in_input: Vec<_> = (0..self.names.len()).map(Some).collect();
        let mut width = self.names.len();
        if let Some(header) = input.header().filter(|_| self.has_header) {
            let names = unique_names(header);
            width = names.len();
            in_input.fill(None);
            for (column, place) in match_names(&self.names, &names, false)
                .into_iter()
                .enumerate()
            {
                let name = &names[column];
                let unknown = || {
                    Fatal(format!(
                        "its column {name:?} was not there when the job began"
                    ))
                };
                in_input[place.ok_or_else(unknown)?] = Some(column);
            }
        }
        let reader = |index: usize| ColumnReader::new(input, in_input[index], self.is_untyped);
        let mut keys = Vec::new();
        for key in &self.keys {
            keys.push(RowKeyReader {
                column: reader(key.index)?,
                field: key.field.clone(),
            });
        }
        let mut bare_parts = Vec::new();
        if !self.keeps_values_apart
            && let Some(delimiter @ (b',' | b'\t')) = input.bare_delimiter()?
        {
            let columns = self.carried.iter().map(|&index| in_input[index]);
            bare_parts = gather_neighbours(columns, delimiter).unwrap_or_default();
        }
        Ok(RowReader {
            last_bare_column: bare_parts.iter().map(|part| part.columns.end - 1).max(),
            bare_parts,
            carried: self
                .carried
                .iter()
                .copied()
                .map(reader)
                .collect::<Result<_>>()?,
            keys,
            width,
            mark: input.decimal_mark()?,
        })
    }
}

/// Up to 255 neighbouring columns of a piece whose fields are bare.
struct BareColumns {
    columns: Range<usize>,
    delimiter: u8,
}

/// Gathers columns that follow each other, unless the piece lacks one.
fn gather_neighbours(
    columns: impl Iterator<Item = Option<usize>>,
    delimiter: u8,
) -> Option<Vec<BareColumns>> {
    let mut parts: Vec<BareColumns> = Vec::new();
    for column in columns {
        let column = column?;
        match parts.last_mut() {
            Some(last) if last.columns.end == column && last.columns.len() < u8::MAX.into() => {
                last.columns.end += 1;
            }
            _ => parts.push(BareColumns {
                columns: column..column + 1,
                delimiter,
            }),
        }
    }
    Some(parts)
}

impl LayoutKey {
    fn at(index: usize, table: &Table) -> Self {
        Self {
            index,
            field: None,
            column: table.columns[index].clone(),
            has_numbers: table.digits(&table.columns[index].name).is_some(),
        }
    }

    /// `of_keys` has the keys as the files spell them, even if they are nested.
    fn find(name: &str, table: &Table, of_keys: &Table) -> Result<Self> {
        if let Some(index) = table.position(name) {
            return Ok(Self::at(index, table));
        }
        let column = of_keys.column(name);
        for (index, outer) in table.columns.iter().enumerate() {
            let rest = column.name.strip_prefix(&outer.name);
            if let Some(field) = rest.and_then(|rest| rest.strip_prefix('.')) {
                return Ok(Self {
                    index,
                    field: Some(field.into()),
                    has_numbers: of_keys.digits(name).is_some(),
                    column,
                });
            }
        }
        Err(anyhow!(
            "no column is named {name:?}: the input has {:?}",
            table.names()
        ))
    }
}

/// Reads the rows of one piece of input.
pub(crate) struct RowReader {
    carried: Vec<ColumnReader>,
    /// The same columns, if the piece's fields are bare, and the last of them.
    bare_parts: Vec<BareColumns>,
    last_bare_column: Option<usize>,
    keys: Vec<RowKeyReader>,
    /// How many fields the piece's rows have.
    width: usize,
    pub(crate) mark: u8,
}

struct RowKeyReader {
    column: ColumnReader,
    field: Option<String>,
}

impl RowReader {
    /// Refuses a row if any of its text would be lost or is not UTF-8.
    #[inline(always)]
    pub(super) fn check(&self, row: &Row<'_>) -> Result<()> {
        if !row.is_known_utf8() || row.width() > self.width {
            return self.check_each_column(row);
        }
        Ok(())
    }

    /// Appends the values that a row carries, as [`PackedValues`](super::PackedValues) holds them.
    #[inline(always)]
    pub(crate) fn pack(&self, row: &Row<'_>, out: &mut Vec<u8>) {
        if self
            .last_bare_column
            .is_none_or(|last| row.delimited_field(last).is_none())
        {
            for column in &self.carried {
                PackedPart::Value(column.value(row)).pack(out);
            }
            return;
        }
        for BareColumns { columns, delimiter } in &self.bare_parts {
            let text = row.delimited_fields(columns.clone());
            let fields = BareFields {
                text: text.expect("the row has the last of them"),
                delimiter: *delimiter,
                count: columns.len(),
            };
            PackedPart::Bare(fields).pack(out);
        }
    }

    #[cold]
    fn check_each_column(&self, row: &Row<'_>) -> Result<()> {
        for reader in self
            .carried
            .iter()
            .chain(self.keys.iter().map(|key| &key.column))
        {
            reader.check(row)?;
        }
        let mut further = (self.width..row.width()).filter_map(|column| row.get(column));
        if further.any(|field| !field.trim().is_empty()) {
            let message = format!(
                "this row has {} fields, and the output has a place for only {}; `--skip-bad N` \
                 skips such rows",
                row.width(),
                self.width
            );
            return Err(BadRecord(message).into());
        }
        Ok(())
    }

    /// Calls `visit` with the index and the value of each key.
    #[inline(always)]
    pub(crate) fn for_each_key(&self, row: &Row<'_>, mut visit: impl FnMut(usize, Value<'_>)) {
        for (index, key) in self.keys.iter().enumerate() {
            let mut value = key.column.value(row);
            let nested;
            if let Some(field) = &key.field {
                let object = str::from_utf8(value.text.get()).unwrap_or_default();
                nested = nested_field(object, field);
                value = match &nested {
                    Some((kind, text)) => Value::new(Kind::of(*kind), text.as_bytes()),
                    None => Value::null(),
                };
            }
            visit(index, value);
        }
    }
}

//! The ways in which a job ends.

use std::io::Write;

use mr::{Column, ColumnType, Ending, FieldKind, Output, OutputFormat, Result};
use mr_data::formats::{append_folder_name, write_json, write_text};
use pyo3::exceptions::{PyKeyError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};
use serde::{Deserialize, Serialize, Serializer};

use crate::cell::{Dicts, WritableCell};
use crate::codec::{EncodedItem, append_bytes, exact_int, is_spilled, read_bytes};
use crate::schema::{self, FieldShapes, ValueShape};
use crate::steps::convert;
use crate::{Item, Items, whole};

#[derive(Deserialize)]
pub(crate) struct OutputPlan {
    format: WrittenFormat,
    /// The names of the columns, if the user has given them.
    names: Vec<String>,
    /// The same with their types, as `--output-columns` takes them.
    columns: Option<String>,
    partition_by: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum WrittenFormat {
    Items,
    Lines,
    Json,
    Csv,
    Parquet,
}

/// A line of output, and the folders that it goes in.
#[derive(Serialize, Deserialize)]
struct OutputLine {
    folders: Vec<String>,
    text: EncodedItem,
}

impl OutputPlan {
    pub(crate) fn end(self, items: Items<'_>) -> Ending<'_> {
        let items = match self.format {
            WrittenFormat::Items => items,
            _ => items.described_as("write"),
        };
        match self.format {
            WrittenFormat::Items => whole::pack(items).write_records(),
            WrittenFormat::Lines => self.write_lines(items),
            WrittenFormat::Json => self.write_lines(items).extension(".jsonl"),
            WrittenFormat::Csv => self.write_table(items, OutputFormat::Csv, Dicts::Maps),
            WrittenFormat::Parquet => {
                self.write_table(items, OutputFormat::Parquet, Dicts::Structs)
            }
        }
    }

    /// The columns that the user has named. A wrong list is refused by the engine before it runs.
    fn asked(&self) -> Vec<Column> {
        let list = self.columns.as_deref();
        let mut asked = list
            .and_then(|list| Column::parse_list(list).ok())
            .unwrap_or_default();
        // The list has lost the spaces around its names, which the items' keys still have.
        for (column, name) in asked.iter_mut().zip(&self.names) {
            column.name.clone_from(name);
        }
        asked
    }

    fn write_table(self, items: Items<'_>, format: OutputFormat, dicts: Dicts) -> Ending<'_> {
        let asked = self.asked();
        let names = self.names;
        let ending = if !asked.is_empty() && asked.iter().all(has_type) {
            let rows = convert(items, move |item| {
                let row = with_nulls(&named_row(item, &names)?, &names)?;
                WritableCell::of(&row.values(), dicts)
            });
            rows.write_with(&[], |row, out| out.serialize(&row))
        } else {
            let rows = convert(items, move |item| pack_row(item, &names, dicts));
            schema::with_columns(rows, asked)
                .write_with(&[], |(row, columns), out| write_row(&row, columns, out))
        };
        let mut ending = ending.format(format);
        if let Some(columns) = self.columns {
            ending = ending.columns(&columns);
        }
        for column in self.partition_by {
            ending = ending.partition_by(&column);
        }
        ending
    }

    /// Unlike the rows of a table, lines need not all have the same fields.
    fn write_lines(self, items: Items<'_>) -> Ending<'_> {
        let asked = self.asked();
        let lines = convert(items, move |item| self.line(item));
        if asked.iter().all(has_type) {
            return lines.write_with(&[], |(line, _), out| write_line(line, out));
        }
        schema::with_columns(lines, asked).write_with(&[], |(line, _), out| write_line(line, out))
    }

    /// An item's line, and which of the named columns it has.
    fn line(&self, item: &Item) -> PyResult<(OutputLine, FieldShapes)> {
        let mut folders = Vec::new();
        let mut fields = FieldShapes::new();
        let mut item = item.clone();
        if !self.names.is_empty() || !self.partition_by.is_empty() {
            let mut row = named_row(&item, &self.names)?;
            if !self.names.is_empty() {
                fields.extend(
                    row.iter()
                        .map(|(name, _)| (name.to_string(), ValueShape::Unknown)),
                );
                row = with_nulls(&row, &self.names)?;
            }
            for column in &self.partition_by {
                folders.push(take_folder(&row, column)?);
            }
            item = match self.format {
                WrittenFormat::Json => row.into_any(),
                _ => row.values().into_any(),
            };
        }
        let mut text = Vec::with_capacity(64);
        match self.format {
            WrittenFormat::Json => write_json(&WritableCell::of(&item, Dicts::Maps)?, &mut text)?,
            _ => write_fields(&item, &mut text)?,
        }
        text.push(b'\n');
        let text = EncodedItem(text);
        Ok((OutputLine { folders, text }, fields))
    }
}

fn has_type(column: &Column) -> bool {
    column.column_type != ColumnType::Unknown
}

fn write_line(line: OutputLine, mut out: &mut Output) -> Result<()> {
    for folder in &line.folders {
        out = out.folder(folder)?;
    }
    Ok(out.write_all(&line.text.0)?)
}

/// A tuple or a list is fields with tabs between them, and anything else is one field.
fn write_fields(item: &Item, out: &mut Vec<u8>) -> PyResult<()> {
    if !item.is_instance_of::<PyTuple>() && !item.is_instance_of::<PyList>() && !is_spilled(item)? {
        return write_field(item, out);
    }
    for (index, field) in item.try_iter()?.enumerate() {
        if index > 0 {
            out.push(b'\t');
        }
        write_field(&field?, out)?;
    }
    Ok(())
}

fn write_field(field: &Item, out: &mut Vec<u8>) -> PyResult<()> {
    if let Ok(text) = field.cast_exact::<PyString>() {
        out.extend_from_slice(text.to_str()?.as_bytes());
    } else if let Some(number) = exact_int(field) {
        write_text(&number, out)?;
    } else if let Ok(bytes) = field.cast::<PyBytes>() {
        out.extend_from_slice(bytes.as_bytes());
    } else {
        out.extend_from_slice(field.str()?.to_str()?.as_bytes());
    }
    Ok(())
}

/// The name and the text of each of an item's fields that is not null, and what all of its fields are.
fn pack_row(item: &Item, names: &[String], dicts: Dicts) -> PyResult<(EncodedItem, FieldShapes)> {
    let row = if names.is_empty() {
        WritableCell::of(item, dicts)?
    } else {
        WritableCell::of(named_row(item, names)?.as_any(), dicts)?
    };
    let mut packed = Vec::with_capacity(64);
    let mut fields = FieldShapes::new();
    let mut text = Vec::new();
    for (name, cell) in name_cells(row)? {
        text.clear();
        if write_text(&cell, &mut text)? != FieldKind::Null {
            append_bytes(name.as_bytes(), &mut packed);
            append_bytes(&text, &mut packed);
        }
        // Only Parquet has types.
        let shape = match dicts {
            Dicts::Structs => ValueShape::of(&cell),
            Dicts::Maps => ValueShape::Unknown,
        };
        fields.push((name, shape));
    }
    Ok((EncodedItem(packed), fields))
}

/// The fields of a row. Those without names are `column1`, `column2` and so on.
fn name_cells(row: WritableCell) -> PyResult<Vec<(String, WritableCell)>> {
    let mut named = Vec::new();
    match row {
        WritableCell::Struct(fields) => {
            named.extend(fields.into_iter().map(|(name, cell)| (name.into(), cell)))
        }
        WritableCell::Map(entries) => {
            for (key, cell) in entries {
                let mut name = Vec::new();
                write_text(&key, &mut name)?;
                named.push((String::from_utf8_lossy(&name).into_owned(), cell));
            }
        }
        WritableCell::List(cells) => {
            for (index, cell) in cells.into_iter().enumerate() {
                named.push((format!("column{}", index + 1), cell));
            }
        }
        only_field => named.push(("column1".into(), only_field)),
    }
    Ok(named)
}

/// The text of a field, which the type of its column gives a meaning.
#[derive(Clone)]
struct FieldText<'r>(&'r [u8]);

impl Serialize for FieldText<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

/// Writes what [`pack_row`] has made.
fn write_row(row: &EncodedItem, columns: &[Column], out: &mut Output) -> Result<()> {
    let mut fields = vec![None; columns.len()];
    let mut rest = &row.0[..];
    let mut expected = 0;
    while !rest.is_empty() {
        let name = read_bytes(&mut rest)?;
        let index = schema::find(columns, expected, |column| column.name.as_bytes() == name)
            .ok_or_else(|| mr::anyhow!("a row has a field that no column was made for"))?;
        fields[index] = Some(FieldText(read_bytes(&mut rest)?));
        expected = index + 1;
    }
    out.name_columns(columns)?;
    out.serialize(&fields)
}

/// A new dict with all of these names. Those that the row lacks are `None`.
fn with_nulls(row: &Bound<'static, PyDict>, names: &[String]) -> PyResult<Bound<'static, PyDict>> {
    let whole = PyDict::new(row.py());
    for name in names {
        whole.set_item(name, row.get_item(name)?)?;
    }
    Ok(whole)
}

/// A new dict of an item's fields. If there are `names`, it has no others, and they name a tuple's.
fn named_row(item: &Item, names: &[String]) -> PyResult<Bound<'static, PyDict>> {
    let py = item.py();
    let is_plain = item.is_exact_instance_of::<PyDict>() || item.is_exact_instance_of::<PyTuple>();
    let fields = if is_plain {
        item.clone()
    } else {
        py.import("mr._columns")?.call_method1("fields", (item,))?
    };
    let row = PyDict::new(py);
    match fields.cast::<PyDict>() {
        Ok(fields) if names.is_empty() => return fields.copy(),
        Ok(fields) => {
            for name in names {
                if let Some(field) = fields.get_item(name)? {
                    row.set_item(name, field)?;
                }
            }
        }
        Err(_) if names.is_empty() => {
            return Err(PyTypeError::new_err(
                "partition_by needs named fields; write dicts, or name a tuple's with columns=",
            ));
        }
        Err(_) if fields.len()? != names.len() => {
            let len = fields.len()?;
            return Err(PyValueError::new_err(format!(
                "this item has {len} fields, and columns= names {}",
                names.len()
            )));
        }
        Err(_) => {
            for (name, field) in names.iter().zip(fields.try_iter()?) {
                row.set_item(name, field?)?;
            }
        }
    }
    Ok(row)
}

/// Takes a field out of a row, and gives the name of the folder for its value.
fn take_folder(row: &Bound<'static, PyDict>, column: &str) -> PyResult<String> {
    let Some(value) = row.get_item(column)? else {
        return Err(PyKeyError::new_err(format!(
            "partition_by names {column:?}, which this item lacks"
        )));
    };
    row.del_item(column)?;
    let mut text = Vec::new();
    let kind = write_text(&WritableCell::of(&value, Dicts::Maps)?, &mut text)?;
    let mut folder = String::new();
    append_folder_name(
        column,
        (kind != FieldKind::Null).then_some(&text),
        &mut folder,
    )
    .map_err(PyValueError::new_err)?;
    Ok(folder)
}

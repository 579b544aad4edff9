//! The ways in which a job ends.

use std::io::Write;

use mr::{Ending, FieldKind, Output, OutputFormat, Result};
use mr_data::formats::{append_folder_name, write_json, write_text};
use pyo3::exceptions::{PyKeyError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};
use serde::Deserialize;

use crate::cell::{Cell, Dicts};
use crate::codec::exact_int;
use crate::steps::convert;
use crate::{Item, Items, whole};

#[derive(Deserialize)]
pub(crate) struct Writer {
    format: Format,
    /// The names of the columns, if the user has given them.
    names: Vec<String>,
    /// The same with their types, as `--output-columns` takes them.
    columns: Option<String>,
    partition_by: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Format {
    Items,
    Lines,
    Json,
    Csv,
    Parquet,
}

/// A line of output, and the folders that it goes in.
struct Line {
    folders: Vec<String>,
    text: Vec<u8>,
}

impl Writer {
    pub(crate) fn end(self, items: Items<'_>) -> Ending<'_> {
        match self.format {
            Format::Items => whole::pack(items).write_records(),
            Format::Lines => self.write_lines(items),
            Format::Json => self.write_lines(items).extension(".jsonl"),
            Format::Csv => self.write_table(items, OutputFormat::Csv, Dicts::Maps),
            Format::Parquet => self.write_table(items, OutputFormat::Parquet, Dicts::Structs),
        }
    }

    fn write_table(self, items: Items<'_>, format: OutputFormat, dicts: Dicts) -> Ending<'_> {
        let Self {
            names,
            columns,
            partition_by,
            ..
        } = self;
        let rows = convert(items, move |item| table_row(item, &names, dicts));
        let mut ending = rows
            .write_with(&[], |row, out| out.serialize(&row))
            .format(format);
        if let Some(columns) = columns {
            ending = ending.columns(&columns);
        }
        for column in partition_by {
            ending = ending.partition_by(&column);
        }
        ending
    }

    /// Unlike the rows of a table, lines need not all have the same fields.
    fn write_lines(self, items: Items<'_>) -> Ending<'_> {
        convert(items, move |item| self.line(item)).write_with(&[], write_line)
    }

    fn line(&self, item: &Item) -> PyResult<Line> {
        let mut line = Line {
            folders: Vec::new(),
            text: Vec::with_capacity(64),
        };
        let mut item = item.clone();
        if !self.names.is_empty() || !self.partition_by.is_empty() {
            let row = named_row(&item, &self.names)?;
            for column in &self.partition_by {
                line.folders.push(take_folder(&row, column)?);
            }
            item = match self.format {
                Format::Json => row.into_any(),
                _ => row.values().into_any(),
            };
        }
        match self.format {
            Format::Json => write_json(&Cell::of(&item, Dicts::Maps)?, &mut line.text)?,
            _ => write_fields(&item, &mut line.text)?,
        }
        line.text.push(b'\n');
        Ok(line)
    }
}

fn write_line(line: Line, mut out: &mut Output) -> Result<()> {
    for folder in &line.folders {
        out = out.folder(folder)?;
    }
    Ok(out.write_all(&line.text)?)
}

/// A tuple or a list is fields with tabs between them, and anything else is one field.
fn write_fields(item: &Item, out: &mut Vec<u8>) -> PyResult<()> {
    if !item.is_instance_of::<PyTuple>() && !item.is_instance_of::<PyList>() {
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

fn table_row(item: &Item, names: &[String], dicts: Dicts) -> PyResult<Cell> {
    if !names.is_empty() {
        return Cell::of(&named_row(item, names)?.values(), dicts);
    }
    Ok(match Cell::of(item, dicts)? {
        row @ (Cell::List(_) | Cell::Map(_) | Cell::Struct(_)) => row,
        only_field => Cell::List(vec![only_field]),
    })
}

/// A new dict of an item's fields. If there are `names`, it has those, and they name a tuple's fields.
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
                row.set_item(name, fields.get_item(name)?)?;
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
    let kind = write_text(&Cell::of(&value, Dicts::Maps)?, &mut text)?;
    let mut folder = String::new();
    append_folder_name(
        column,
        (kind != FieldKind::Null).then_some(&text),
        &mut folder,
    )
    .map_err(PyValueError::new_err)?;
    Ok(folder)
}

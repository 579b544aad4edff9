//! Turns input into Python objects.

use jiter::{PythonParse, StringCacheMode};
use mr::flow::{Needs, Next};
use mr::{ColumnType, Feed, FieldKind, Flow, Input, Result, Row};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyString};
use serde::Deserialize;

use crate::codec::EncodedItem;
use crate::function::Function;
use crate::{Item, Items, attempt, whole};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SourceFormat {
    Lines,
    Json,
    #[serde(alias = "parquet")]
    Table,
    Files,
    Checkpoint,
}

/// What it takes to read only these columns of a table, or all if there are none.
pub(crate) fn table(columns: &[String]) -> Needs {
    Needs {
        columns: columns.to_vec(),
        ..Feed::Table { header: true }.into()
    }
}

pub(crate) fn read<'a>(flow: &Flow<'a>, format: SourceFormat, columns: Vec<String>) -> Items<'a> {
    let items = match format {
        SourceFormat::Lines => flow.read(Feed::Lines.into()).process(read_line).boxed(),
        SourceFormat::Json => flow.read(Feed::JsonLines.into()).process(read_json).boxed(),
        SourceFormat::Files => flow.read(Feed::RawFiles.into()).process(read_file).boxed(),
        SourceFormat::Table => {
            let rows = flow
                .read(table(&columns))
                .rows(move |block| BlockColumn::all(block, &columns));
            rows.process(|(row, columns), next| emit_line(read_row(row, columns)?, next))
                .boxed()
        }
        SourceFormat::Checkpoint => whole::unpack(flow.records::<EncodedItem>().boxed()),
    };
    items.named("read")
}

/// The items of a list. Each `at_once` of them stay in one task, where they can wait side by side.
pub(crate) fn from_items<'a>(
    flow: &Flow<'a>,
    items: Function,
    len: usize,
    at_once: usize,
) -> Items<'a> {
    let step = move |indexes: std::ops::Range<usize>, next: &mut Next<'_, Item>| {
        let py = attempt::python();
        for index in indexes {
            // A function may change its item, and another attempt must not see that.
            let item = items.get(py)?.get_item(index)?;
            let copy = EncodedItem::of(&item).and_then(|packed| packed.unpack(py));
            next.emit(copy.map_err(attempt::fail)?)?;
        }
        Ok(())
    };
    flow.index_ranges(len, at_once).process(step).boxed()
}

#[inline(always)]
fn emit_line(item: Item, next: &mut Next<'_, Item>) -> Result<()> {
    next.emit(item)?;
    attempt::finish_line(next.context())
}

fn read_line(line: Input<'_>, next: &mut Next<'_, Item>) -> Result<()> {
    let py = attempt::python();
    let text = match PyString::from_bytes(py, line.bytes()) {
        Ok(text) => text,
        // The engine has better words for what is wrong.
        Err(_) => PyString::new(py, line.text()?),
    };
    emit_line(text.into_any(), next)
}

fn read_json(line: Input<'_>, next: &mut Next<'_, Item>) -> Result<()> {
    let py = attempt::python();
    let parser = PythonParse {
        allow_inf_nan: true,
        cache_mode: StringCacheMode::Keys,
        ..PythonParse::default()
    };
    if let Ok(item) = parser.python_parse(py, line.bytes()) {
        return emit_line(item, next);
    }
    // Python's own parser takes a little more, and raises the exception that its users know.
    let text = PyString::new(py, line.text()?).into_any();
    let parsed = py.import("json")?.call_method1("loads", (&text,));
    match attempt::unless_failed(parsed, &text)? {
        Some(item) => emit_line(item, next),
        None => attempt::finish_line(next.context()),
    }
}

fn read_file(file: Input<'_>, next: &mut Next<'_, Item>) -> Result<()> {
    let py = attempt::python();
    let item = (&file.file().name, PyBytes::new(py, file.bytes())).into_pyobject(py)?;
    emit_line(item.into_any(), next)
}

/// A column of one block of a table.
struct BlockColumn {
    index: usize,
    name: Bound<'static, PyString>,
    parser: FieldParser,
}

/// How the text of a field becomes a value.
enum FieldParser {
    Text,
    Bytes,
    Bool,
    Int,
    Float,
    Double,
    /// A function from `mr._columns`.
    Function(Item),
}

/// The index and the name of each column that is to be read.
pub(crate) fn select<'s>(
    block: Input<'s>,
    wanted: &'s [String],
) -> Result<Vec<(usize, &'s String)>> {
    if wanted.is_empty() {
        return Ok(block
            .header()
            .unwrap_or_default()
            .iter()
            .enumerate()
            .collect());
    }
    wanted
        .iter()
        .map(|name| Ok((block.column(name)?, name)))
        .collect()
}

impl BlockColumn {
    fn all(block: Input<'_>, wanted: &[String]) -> Result<Vec<Self>> {
        let py = attempt::python();
        let batch = block.batch()?;
        let mut columns = Vec::new();
        for (index, name) in select(block, wanted)? {
            let parser = match batch.and_then(|batch| batch.column_type(index)) {
                None | Some(ColumnType::Text) => FieldParser::Text,
                Some(ColumnType::Bytes) => FieldParser::Bytes,
                Some(ColumnType::Bool) => FieldParser::Bool,
                Some(ColumnType::Int | ColumnType::Uint) => FieldParser::Int,
                Some(ColumnType::Float) => FieldParser::Float,
                Some(ColumnType::Double) => FieldParser::Double,
                Some(other) => {
                    let description = serde_json::to_string(other)?;
                    FieldParser::Function(
                        py.import("mr._columns")?
                            .call_method1("parser", (description,))?,
                    )
                }
            };
            let name = PyString::intern(py, name);
            columns.push(Self {
                index,
                name,
                parser,
            });
        }
        Ok(columns)
    }

    fn read(&self, row: &Row<'_>) -> Result<Item> {
        let py = self.name.py();
        let text = || Ok::<_, mr::Error>(row.text(self.index)?.get());
        Ok(match &self.parser {
            _ if row.kind(self.index) == FieldKind::Null => py.None().into_bound(py),
            FieldParser::Text => PyString::new(py, text()?).into_any(),
            FieldParser::Bytes => {
                PyBytes::new(py, row.get(self.index).as_deref().unwrap_or_default()).into_any()
            }
            FieldParser::Bool => PyBool::new(py, text()? == "true").to_owned().into_any(),
            FieldParser::Int => match text()?.parse::<i64>() {
                Ok(number) => PyInt::new(py, number).into_any(),
                Err(_) => PyInt::new(py, text()?.parse::<u64>()?).into_any(),
            },
            FieldParser::Float => PyFloat::new(py, text()?.parse::<f32>()?.into()).into_any(),
            FieldParser::Double => PyFloat::new(py, text()?.parse()?).into_any(),
            FieldParser::Function(parse) => parse.call1((text()?,)).map_err(attempt::fail)?,
        })
    }
}

fn read_row(row: &Row<'_>, columns: &[BlockColumn]) -> Result<Item> {
    let dict = PyDict::new(attempt::python());
    for column in columns {
        dict.set_item(&column.name, column.read(row)?)?;
    }
    Ok(dict.into_any())
}

//! Hands the rows of Parquet to a function as pyarrow batches, with no dict for each.

use std::sync::Arc;

use arrow_ipc::writer::StreamWriter;
use mr::arrow_array::{ArrayRef, RecordBatch, StringArray};
use mr::flow::Next;
use mr::{Batch, FieldKind, Flow, Input, Result};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::function::Function;
use crate::sources::{select, table};
use crate::steps::emit_batch;
use crate::{Item, Items, attempt};

/// Some neighbouring rows of a block.
struct Slice {
    /// The whole block, as a stream of Arrow's.
    block: Item,
    start: usize,
    len: usize,
}

/// The rows still pass one by one, so that a slow task can be cut between any two batches.
pub(crate) fn map_parquet<'a>(
    flow: &Flow<'a>,
    columns: Vec<String>,
    function: Function,
    size: usize,
) -> Items<'a> {
    let rows = flow
        .read(table(&columns))
        .rows(move |block| to_stream(block, &columns));
    let rows = rows.map(|(row, block)| Slice {
        block: block.clone(),
        start: row.index_in_batch(),
        len: 1,
    });
    let step = move |waiting: &mut Option<Slice>, row: Option<Slice>, next: &mut Next<'_, Item>| {
        let mut call = |Slice { block, start, len }| {
            let mapped = function.get(block.py())?.call1(((block, start, len),));
            emit_batch(mapped, size, next)
        };
        match (waiting.as_mut(), row) {
            (Some(slice), Some(row)) if slice.block.is(&row.block) => slice.len += 1,
            (_, row) => std::mem::replace(waiting, row).map_or(Ok(()), &mut call)?,
        }
        waiting
            .take_if(|slice| slice.len == size)
            .map_or(Ok(()), call)
    };
    rows.process_with_state(|| Ok(None), step).named("read")
}

fn to_stream(block: Input<'_>, wanted: &[String]) -> Result<Item> {
    let Some(batch) = block.batch()? else {
        return Err(mr::Fatal("this is not a Parquet file".into()).into());
    };
    let columns = select(block, wanted)?.into_iter();
    let arrays = columns.map(|(index, name)| (name, array(batch, index), true));
    let batch = RecordBatch::try_from_iter_with_nullable(arrays)?;
    let mut stream = StreamWriter::try_new(Vec::new(), &batch.schema())?;
    stream.write(&batch)?;
    Ok(PyBytes::new(attempt::python(), &stream.into_inner()?).into_any())
}

/// A column that the file itself lacks, such as one that a folder names, is text.
fn array(batch: &Batch, column: usize) -> ArrayRef {
    if let Some(array) = batch.arrow(column) {
        return array.clone();
    }
    let values = batch.text(column);
    let text = |row| {
        let values = values.filter(|values| values.kind(row) != FieldKind::Null)?;
        Some(String::from_utf8_lossy(values.get(row).get()))
    };
    Arc::new((0..batch.len()).map(text).collect::<StringArray>())
}

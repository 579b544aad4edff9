//! Writes rows as Parquet.

use std::io;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression as Codec;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use super::build::{ValueText, build_array};
use super::types::to_arrow_field;
use crate::table::{Column, FieldKind};
use crate::write::encoder::{Encoder, misfit, refused, unpack_fields};
use crate::write::options::ROW_GROUP_BYTES;
use crate::write::{Compression, Sink};

/// A reader holds a page and a dictionary of each column, so small ones keep it small.
const PAGE_BYTES: usize = 256 << 10;
/// Few packed fields are shorter than this.
const LIKELY_FIELD_BYTES: usize = 8;

pub(crate) struct ParquetEncoder {
    writer: ArrowWriter<Box<dyn Sink>>,
    schema: SchemaRef,
    columns: Vec<Column>,
}

impl ParquetEncoder {
    pub(crate) fn new(
        file: Box<dyn Sink>,
        columns: Vec<Column>,
        compression: Option<Compression>,
    ) -> io::Result<Self> {
        let codec = match compression {
            None => Codec::SNAPPY,
            Some(Compression::Gzip) => Codec::GZIP(Default::default()),
            Some(Compression::Zstd) => Codec::ZSTD(Default::default()),
        };
        let properties = WriterProperties::builder()
            .set_compression(codec)
            .set_data_page_size_limit(PAGE_BYTES)
            .set_dictionary_page_size_limit(PAGE_BYTES)
            .build();
        let schema = Arc::new(Schema::new(
            columns.iter().map(to_arrow_field).collect::<Vec<_>>(),
        ));
        Ok(Self {
            writer: ArrowWriter::try_new(file, schema.clone(), Some(properties))
                .map_err(unwritten)?,
            schema,
            columns,
        })
    }
}

impl Encoder for ParquetEncoder {
    fn write(&mut self, rows: &[u8]) -> io::Result<()> {
        let width = self.columns.len();
        let room = |_| Vec::with_capacity(rows.len() / width / LIKELY_FIELD_BYTES);
        let mut values: Vec<Vec<ValueText<'_>>> = (0..width).map(room).collect();
        let mut index = 0;
        for field in unpack_fields(rows) {
            values[index].push((field.kind != FieldKind::Null).then_some(field.text.into()));
            index = if index + 1 == width { 0 } else { index + 1 };
        }
        let mut arrays = Vec::new();
        for (column, values) in self.columns.iter().zip(values) {
            let array = build_array(&column.column_type, &values);
            arrays.push(array.map_err(|unfit| misfit(column, &unfit.0))?);
        }
        let batch = RecordBatch::try_new(self.schema.clone(), arrays);
        self.writer
            .write(&batch.map_err(|error| unwritten(error.into()))?)
            .map_err(unwritten)?;
        if self.writer.memory_size() >= ROW_GROUP_BYTES {
            self.writer.flush().map_err(unwritten)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.writer.finish().map_err(unwritten)?;
        // Only this way of ending the file keeps the cause of a failed write, and it keeps the file too.
        let file = std::mem::replace(self.writer.inner_mut(), Box::new(Finished));
        file.finish()
    }
}

/// Takes the place of a file that is complete.
struct Finished;

impl io::Write for Finished {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Ok(0)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for Finished {
    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

/// An error of the file stays what it is. Any other is due to the rows.
fn unwritten(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => match cause.downcast::<io::Error>() {
            Ok(error) => *error,
            Err(cause) => refused(format!("cannot write the rows as Parquet: {cause}")),
        },
        error => refused(format!("cannot write the rows as Parquet: {error}")),
    }
}

//! A file's footer, which says where its row groups are.

use std::fmt::Display;
use std::io;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_schema::{DataType, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};

use super::chunks::read_range;
use crate::error::invalid;
use crate::source::StoredFile;

const MARK: &[u8] = b"PAR1";
const ENCRYPTED_MARK: &[u8] = b"PARE";
/// This much of a file's end is read at first, which is all of most footers.
const TAIL_BYTES: u64 = 64 << 10;
const MAX_FOOTER_BYTES: u64 = 64 << 20;

pub(super) fn damaged(cause: impl Display) -> io::Error {
    invalid(format!("it is damaged Parquet: {cause}"))
}

/// Calls the parquet crate, and reports its errors as damage. It panics on some damage that it does not
/// check for, so a panic is reported in the same way.
pub(super) fn call_parquet<T, E: Display>(call: impl FnOnce() -> Result<T, E>) -> io::Result<T> {
    // The caller gives up the file after an error, so it never sees what a panic left half done.
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) => Err(damaged(error)),
        Err(_panic) => Err(damaged("it could not be decoded")),
    }
}

pub(super) fn read_footer(file: &StoredFile) -> io::Result<ArrowReaderMetadata> {
    let bytes = read_footer_bytes(file)?;
    let footer = call_parquet(|| ParquetMetaDataReader::decode_metadata(&bytes))?;
    check_row_groups(&footer, file.len)?;
    with_arrow_types(Arc::new(footer))
}

/// Refuses the damage that would make a reader miss rows or leave the file.
fn check_row_groups(footer: &ParquetMetaData, file_len: u64) -> io::Result<()> {
    let mut rows = 0_i64;
    for group in footer.row_groups() {
        let is_in_file = |chunk| range_of(chunk).is_some_and(|range| range.end <= file_len);
        if group.num_rows() < 0 || !group.columns().iter().all(is_in_file) {
            return Err(damaged("a row group lies outside the file"));
        }
        rows = rows.saturating_add(group.num_rows());
    }
    if rows != footer.file_metadata().num_rows() {
        return Err(damaged("its row groups do not add up to its rows"));
    }
    Ok(())
}

/// Chooses the Arrow type that each column is read as.
fn with_arrow_types(footer: Arc<ParquetMetaData>) -> io::Result<ArrowReaderMetadata> {
    // Without the writer's Arrow schema, each Parquet type is always read as the same Arrow type.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let metadata = call_parquet(|| ArrowReaderMetadata::try_new(footer.clone(), options))?;
    match schema_with_wide_timestamps(&metadata) {
        Some(schema) => {
            let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
            call_parquet(|| ArrowReaderMetadata::try_new(footer, options))
        }
        None => Ok(metadata),
    }
}

/// The stored bytes of a column chunk, unless its footer is damaged.
pub(super) fn range_of(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let start = chunk
        .dictionary_page_offset()
        .unwrap_or(chunk.data_page_offset());
    let start = u64::try_from(start).ok()?;
    Some(start..start + u64::try_from(chunk.compressed_size()).ok()?)
}

fn read_footer_bytes(file: &StoredFile) -> io::Result<Vec<u8>> {
    let mut tail = Vec::new();
    read_range(
        file,
        file.len.saturating_sub(TAIL_BYTES)..file.len,
        &mut tail,
    )?;
    if tail.ends_with(ENCRYPTED_MARK) {
        return Err(invalid("it is encrypted Parquet; decrypt it first"));
    }
    let Some((before, len)) = tail.strip_suffix(MARK).and_then(<[u8]>::split_last_chunk) else {
        return Err(invalid(
            "it does not end as Parquet does, so it is cut short or is no Parquet",
        ));
    };
    let len = u64::from(u32::from_le_bytes(*len));
    let end = file.len - (tail.len() - before.len()) as u64;
    if len > end {
        return Err(damaged("its footer is longer than the file"));
    }
    if len > MAX_FOOTER_BYTES {
        return Err(invalid(format!(
            "its Parquet footer is over {} MiB; write it as several files",
            MAX_FOOTER_BYTES >> 20
        )));
    }
    if let Some(start) = before.len().checked_sub(len as usize) {
        return Ok(before[start..].to_vec());
    }
    let mut footer = Vec::new();
    read_range(file, end - len..end, &mut footer)?;
    Ok(footer)
}

/// Spark's INT96 timestamps are read as nanoseconds by default, which wrap round outside the years
/// 1677 to 2262. If the file has any, this is a schema that reads them as microseconds.
fn schema_with_wide_timestamps(metadata: &ArrowReaderMetadata) -> Option<Schema> {
    let leaves = metadata.parquet_schema().columns();
    let mut is_int96 = leaves
        .iter()
        .map(|leaf| leaf.physical_type() == PhysicalType::INT96);
    if !is_int96.clone().any(|is_int96| is_int96) {
        return None;
    }
    let fields = metadata.schema().fields().iter();
    let fields: Vec<_> = fields.map(|field| widen(field, &mut is_int96)).collect();
    Some(Schema::new(fields))
}

fn widen(
    field: &arrow_schema::Field,
    is_int96: &mut impl Iterator<Item = bool>,
) -> Arc<arrow_schema::Field> {
    let data_type = match field.data_type() {
        DataType::List(item) => DataType::List(widen(item, is_int96)),
        DataType::Map(entries, is_sorted) => DataType::Map(widen(entries, is_int96), *is_sorted),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| widen(field, is_int96)).collect())
        }
        _ if is_int96.next() == Some(true) => DataType::Timestamp(TimeUnit::Microsecond, None),
        other => other.clone(),
    };
    Arc::new(field.clone().with_data_type(data_type))
}

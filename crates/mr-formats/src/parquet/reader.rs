//! Reads the row groups of one piece of a file.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use arrow_array::RecordBatch;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::RowGroupMetaData;

use super::chunks::ColumnChunks;
use super::dictionaries::with_dictionaries;
use super::footer::{call_parquet, damaged, range_of, read_footer};
use super::projection::Projection;
use crate::block::{Block, Content};
use crate::error::{Position, invalid};
use crate::feed::Feed;
use crate::format::{Cuts, Format, Purpose, Reader, Request};
use crate::options::Reading;
use crate::rows::Rows;
use crate::source::{Access, OpenedFile, StoredFile};
use crate::table::{Batch, keep_freed_memory};

/// What is set aside for the pages of each task that reads Parquet.
pub(crate) const PAGES_MEMORY: usize = 16 << 20;
const MAX_BATCH_ROWS: usize = 4096;
/// The bytes of a block of rows. There is a line for each row, so that an error gets its row's number.
static LINE_ENDS: [u8; MAX_BATCH_ROWS] = [b'\n'; MAX_BATCH_ROWS];

pub(crate) struct Parquet;

impl Format for Parquet {
    fn cuts(&self, _: &StoredFile, _: &Reading, _: bool) -> Cuts {
        Cuts::Anywhere
    }

    fn open(&self, file: OpenedFile, request: &Request<'_>) -> io::Result<Option<Box<dyn Reader>>> {
        let Access::Bytes(stored) = file.access else {
            return Err(invalid(
                "it is Parquet within an archive or a compressed file; unpack it first",
            ));
        };
        if request.purpose == Purpose::Cut {
            return Err(invalid(
                "it is Parquet, which is cut by row groups, so it takes no `--split-lines`",
            ));
        }
        keep_freed_memory();
        let metadata = read_footer(&stored)?;
        let projection = Projection::new(&metadata, &file.name, request)?;
        let unread = groups_of_piece(&metadata, request);
        let groups = unread.iter().map(|rows| rows.group);
        Ok(Some(Box::new(ParquetReader {
            metadata: with_dictionaries(metadata, &projection.leaves, groups),
            projection,
            unread,
            file: stored,
            memory: request.memory,
            current: None,
            owes_header: request.needs.feed == Feed::Piped { header: true }
                || request.purpose == Purpose::Survey,
            batch: Batch::default(),
        })))
    }
}

/// The rows of a row group that are still to be read.
struct GroupRows {
    group: usize,
    /// How many of its rows are passed over.
    skipped: u64,
    /// Their numbers in the file, from 0.
    rows: Range<u64>,
}

/// A piece has the row groups whose middle it holds. A sample starts within a row group, so that its
/// points are spread over a file that has few.
fn groups_of_piece(metadata: &ArrowReaderMetadata, request: &Request<'_>) -> VecDeque<GroupRows> {
    let piece = request.piece.start..request.piece.end;
    let mut groups = VecDeque::new();
    let mut end = 0;
    for (index, group) in metadata.metadata().row_groups().iter().enumerate() {
        let rows = group.num_rows() as u64;
        end += rows;
        let bytes = bytes_of(group);
        let len = bytes.end - bytes.start;
        let skipped = if request.purpose == Purpose::Sample && bytes.contains(&piece.start) {
            (u128::from(rows) * u128::from(piece.start - bytes.start) / u128::from(len)) as u64
        } else if piece.contains(&(bytes.start + len.saturating_sub(1) / 2)) {
            0
        } else {
            continue;
        };
        if skipped < rows {
            groups.push_back(GroupRows {
                group: index,
                skipped,
                rows: end - rows + skipped..end,
            });
        }
    }
    groups
}

fn bytes_of(group: &RowGroupMetaData) -> Range<u64> {
    let ranges = group.columns().iter().filter_map(range_of);
    let hull = ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    hull.unwrap_or_default()
}

struct OpenGroup {
    reader: ParquetRecordBatchReader,
    chunks: ColumnChunks,
    unread: Range<u64>,
}

struct ParquetReader {
    file: StoredFile,
    metadata: ArrowReaderMetadata,
    projection: Projection,
    unread: VecDeque<GroupRows>,
    /// The task's own memory, which pages may take too.
    memory: usize,
    current: Option<OpenGroup>,
    /// A script or a survey gets the header even if there are no rows, so an empty batch comes first.
    owes_header: bool,
    batch: Batch,
}

impl ParquetReader {
    fn open_group(&self, wanted: GroupRows, limit: usize) -> io::Result<OpenGroup> {
        let group = self.metadata.metadata().row_group(wanted.group);
        let leaves = &self.projection.leaves;
        let mut ranges = Vec::new();
        let mut decoded_bytes = 0_i64;
        for chunk in leaves.iter().filter_map(|&leaf| group.columns().get(leaf)) {
            ranges.extend(range_of(chunk));
            let unencoded = chunk.unencoded_byte_array_data_bytes().unwrap_or(0);
            let least = chunk.num_values().saturating_mul(size_of::<u64>() as i64);
            decoded_bytes =
                decoded_bytes.saturating_add(chunk.uncompressed_size().max(unencoded).max(least));
        }
        let row_bytes = (decoded_bytes / group.num_rows()).max(1) as usize;
        let chunks = ColumnChunks::new(
            &self.file,
            ranges,
            self.memory.saturating_add(PAGES_MEMORY) as u64,
        );
        let mask = ProjectionMask::leaves(self.metadata.parquet_schema(), leaves.iter().copied());
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            chunks.clone(),
            self.metadata.clone(),
        )
        .with_row_groups(vec![wanted.group])
        .with_projection(mask)
        .with_batch_size((limit / row_bytes).clamp(1, MAX_BATCH_ROWS));
        if wanted.skipped > 0 {
            builder = builder.with_offset(wanted.skipped as usize);
        }
        Ok(OpenGroup {
            reader: call_parquet(|| builder.build())
                .map_err(|error| chunks.take_fault().unwrap_or(error))?,
            chunks,
            unread: wanted.rows,
        })
    }

    /// The next rows, and how many of the file come before them.
    fn next_rows(&mut self, limit: usize) -> io::Result<Option<(RecordBatch, u64)>> {
        loop {
            if let Some(group) = &mut self.current {
                let next = call_parquet(|| group.reader.next().transpose());
                if let Some(rows) =
                    next.map_err(|error| group.chunks.take_fault().unwrap_or(error))?
                {
                    let rows_before = group.unread.start;
                    group.unread.start += rows.num_rows() as u64;
                    return Ok(Some((rows, rows_before)));
                }
                if group.unread.start != group.unread.end {
                    return Err(damaged("a row group has other rows than its footer says"));
                }
            }
            self.current = None;
            let Some(wanted) = self.unread.pop_front() else {
                return Ok(None);
            };
            self.current = Some(self.open_group(wanted, limit)?);
        }
    }
}

impl Reader for ParquetReader {
    fn next_block(&mut self, limit: usize) -> io::Result<Option<Block<'_>>> {
        self.batch = Batch::default();
        let mut rows_before = 0;
        if std::mem::take(&mut self.owes_header) {
            let no_rows = RecordBatch::new_empty(self.metadata.schema().clone());
            self.batch = call_parquet(|| self.projection.batch_of(&no_rows))?;
        } else {
            let Some((rows, before)) = self.next_rows(limit)? else {
                return Ok(None);
            };
            self.batch = call_parquet(|| self.projection.batch_of(&rows))?;
            rows_before = before;
        }
        let position = Position {
            lines_before: Some(rows_before),
            ..Position::default()
        };
        let len = self.batch.len();
        let content = Content::Rows(Rows::of_batch(&self.batch));
        Ok(Some(Block::new(
            &LINE_ENDS[..len],
            content,
            len as u64,
            position,
        )))
    }
}

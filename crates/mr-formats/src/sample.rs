//! Reads a few records from all over the input, to find even ranges of its keys.

use std::collections::VecDeque;
use std::io::ErrorKind::InvalidData;
use std::sync::Arc;

use crate::block::Block;
use crate::error::ReadError;
use crate::format::Purpose;
use crate::input_set::InputSet;
use crate::read::{BlockSource, Entry, HEAD_READ_BYTES, SplitReader};
use crate::source::{Codec, Prefetch, WantedRange, is_parquet};
use crate::split::{Piece, PieceKind, Split};

const POINTS_PER_PARTITION: u64 = 8;
const MIN_POINTS: u64 = 64;
const MAX_POINTS: u64 = 4096;
/// A point in Parquet decodes a page of each column, so such input has fewer.
const PARQUET_POINTS_PER_PARTITION: u64 = 4;
/// How much is read at each point.
const POINT_BYTES: u64 = 4096;
/// A file that can only be read in order is read through if it is this share of the input, since its
/// start alone would leave one partition with all of that. Smaller ones are sampled at their start.
const READ_THROUGH_SHARE: u64 = 8;

/// Reads a sample. It passes over what is wrong with a file's contents, which a map will report.
pub struct SampleReader {
    inputs: InputSet,
    total_bytes: u64,
    /// The stored bytes from one point to the next.
    stride: u64,
    /// The points that are still to be read. Each is the piece that reaches to the next.
    points: VecDeque<Piece>,
    visit: Option<Visit>,
}

/// The reading of some points of one file.
struct Visit {
    reader: SplitReader,
    /// For each block that is still to be taken, how many stored bytes must be read before it.
    offsets: VecDeque<u64>,
}

impl SampleReader {
    /// The reader of a sample that is large enough for this many partitions.
    pub fn new(inputs: &InputSet, splits: &[Split], partitions: u32) -> Self {
        // A file that no split names counts as empty, so no point falls into it.
        let mut lens = vec![0; inputs.files.len()];
        for piece in splits.iter().flat_map(|split| &split.0) {
            for file in piece.files() {
                lens[file as usize] = inputs.files.describe(file as usize).len;
            }
        }
        let total_bytes: u64 = lens.iter().sum();
        let mut count =
            (POINTS_PER_PARTITION * u64::from(partitions)).clamp(MIN_POINTS, MAX_POINTS);
        let largest = (0..lens.len()).max_by_key(|&file| lens[file]);
        if largest.is_some_and(|file| is_parquet(&inputs.files.describe(file).name, &[])) {
            count = (PARQUET_POINTS_PER_PARTITION * u64::from(partitions)).min(count);
        }
        let stride = (total_bytes / count).max(1);
        let mut kinds = vec![PieceKind::Bytes; lens.len()];
        for piece in splits.iter().flat_map(|split| &split.0) {
            if piece.kind == PieceKind::Members {
                kinds[piece.file as usize] = piece.kind;
            }
        }
        let mut points = VecDeque::new();
        let mut start = stride / 2;
        for (file, len) in lens.into_iter().enumerate() {
            while start < len {
                points.push_back(Piece {
                    file: file as u32,
                    start,
                    end: len.min(start + stride),
                    kind: kinds[file],
                });
                start += stride;
            }
            start -= len;
        }
        let mut inputs = inputs.clone();
        inputs.store = Arc::new(Prefetch::new(
            inputs.store.clone(),
            ranges_to_fetch(&inputs, &points),
        ));
        Self {
            inputs,
            total_bytes,
            stride,
            points,
            visit: None,
        }
    }

    /// Enters a file at one point, or else starts to read it in order for all of its points.
    fn start_visit(&mut self, point: Piece) -> Result<Option<Entry>, ReadError> {
        let len = self.inputs.files.describe(point.file as usize).len;
        let is_small = len <= HEAD_READ_BYTES;
        if !is_small && point.start > 0 {
            let mut reader = SplitReader::of_piece(&self.inputs, point, Purpose::Sample);
            let entry = unless_invalid(reader.next_file())?;
            if reader.has_entered() {
                self.visit = Some(Visit {
                    reader,
                    offsets: [0].into(),
                });
                return Ok(entry);
            }
        }
        let mut offsets = VecDeque::from([point.start]);
        while let Some(next) = self.points.pop_front_if(|next| next.file == point.file) {
            offsets.push_back(next.start);
        }
        if is_small || len < self.total_bytes / READ_THROUGH_SHARE {
            offsets.make_contiguous().fill(0);
        }
        let whole = Piece::whole(point.file as usize, len);
        let reader = SplitReader::of_piece(&self.inputs, whole, Purpose::Sample);
        let visit = self.visit.insert(Visit { reader, offsets });
        unless_invalid(visit.reader.next_file())
    }
}

impl BlockSource for SampleReader {
    fn next_file(&mut self) -> Result<Option<Entry>, ReadError> {
        if let Some(visit) = &mut self.visit
            && !visit.offsets.is_empty()
            && let Some(member) = unless_invalid(visit.reader.next_file())?
        {
            return Ok(Some(member));
        }
        self.visit = None;
        while let Some(point) = self.points.pop_front() {
            if let Some(entry) = self.start_visit(point)? {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    fn next_block(&mut self) -> Result<Option<Block<'_>>, ReadError> {
        let Some(Visit { reader, offsets }) = &mut self.visit else {
            return Ok(None);
        };
        let Some(&offset) = offsets.front() else {
            return Ok(None);
        };
        while reader.stored_bytes_read() < offset {
            if unless_invalid(reader.next_block_within(HEAD_READ_BYTES as usize))?.is_none() {
                return Ok(None);
            }
        }
        let block =
            unless_invalid(reader.next_block_within(self.stride.min(POINT_BYTES) as usize))?;
        if block.is_some() {
            offsets.pop_front();
        }
        Ok(block)
    }
}

/// Each point is read after its file's start, and from a little before it.
fn ranges_to_fetch(inputs: &InputSet, points: &VecDeque<Piece>) -> VecDeque<WantedRange> {
    let mut ranges = VecDeque::new();
    for point in points {
        let file = point.file as usize;
        let range = |start| WantedRange {
            file,
            start,
            len: HEAD_READ_BYTES,
        };
        ranges.push_back(range(0));
        if Codec::by_name(&inputs.files.describe(file).name).is_none() {
            ranges.push_back(range(point.start.saturating_sub(POINT_BYTES)));
        }
    }
    ranges
}

fn unless_invalid<T>(read: Result<Option<T>, ReadError>) -> Result<Option<T>, ReadError> {
    match read {
        Err(error) if error.source.kind() == InvalidData => Ok(None),
        read => read,
    }
}

//! Where the input is cut.

use super::piece::{Piece, PieceKind, Split};
use crate::error::ReadError;
use crate::feed::Feed;
use crate::format::{Cuts, Purpose};
use crate::input_set::InputSet;
use crate::read::{BlockSource, SplitReader};
use crate::registry;
use crate::source::{Codec, StoredFile};

const MAX_SPLITS: usize = 1_000_000;
const MIN_DEFAULT_BYTES: u64 = 256 << 10;
const MAX_DEFAULT_BYTES: u64 = 128 << 20;
/// A few tasks for each slot keep all busy to the end.
const SPLITS_PER_SLOT: u64 = 4;
/// What opening a file costs, in bytes that could be read meanwhile.
const OPENING_BYTES: u64 = 16 << 10;
/// With fewer slots, a thread that decodes beside the map is as fast as a stage that decodes first.
const MIN_SLOTS_TO_DECODE_FIRST: u64 = 3;
/// The text of a file that is decoded first takes scratch space, so for a larger one the user must ask.
const MAX_BYTES_TO_DECODE_FIRST: u64 = 4 << 30;

/// How the input is cut into tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Splitting {
    /// By the input's size and the number of slots.
    #[default]
    Auto,
    /// About this many stored bytes for each task.
    Size(u64),
    /// This many lines or rows for each task, and no task for several files.
    Lines(u64),
    /// One task for each file.
    WholeFiles,
    /// As Hadoop's `FileInputFormat` does.
    Hadoop {
        /// The number of maps to aim for.
        maps: u64,
        /// The least bytes in a split.
        min_size: u64,
        /// The most, unless `min_size` is more.
        block_size: u64,
    },
}

/// What will run the splits.
#[derive(Clone, Copy, Debug)]
pub struct Slots {
    /// How many tasks run at once.
    pub count: u64,
    /// Whether the engine runs a stage for pieces of the kind [`PieceKind::Decoded`].
    pub can_decode_first: bool,
}

/// Why the input could not be cut.
#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    /// The options ask for too many tasks.
    #[error(
        "that makes over {MAX_SPLITS} map tasks; pass a larger `--split-size` or `--split-lines`"
    )]
    TooMany,
    /// Lines were to be counted in input that has none.
    #[error("this job reads no lines, so it takes no `--split-lines`")]
    NoLines,
    /// The lines of a file could not be counted.
    #[error(transparent)]
    Read(#[from] ReadError),
}

/// Cuts some of the files into splits. Only [`Splitting::Lines`] reads more than the start of a few.
pub fn plan(
    inputs: &InputSet,
    files: impl Iterator<Item = usize> + Clone,
    splitting: Splitting,
    slots: Slots,
) -> Result<Vec<Split>, PlanError> {
    let lens = inputs.files.lens();
    let total_bytes: u64 = files.clone().map(|file| lens[file]).sum();
    let total_cost: u64 = files
        .clone()
        .map(|file| lens[file].max(OPENING_BYTES))
        .sum();
    let mut planner = Planner {
        inputs,
        slots,
        slot_share: total_cost / slots.count,
        splits: Vec::new(),
        room: 0,
    };
    // The slack of an eighth leaves equal files uncut.
    let default_size = (planner.slot_share / SPLITS_PER_SLOT * 9 / 8)
        .clamp(MIN_DEFAULT_BYTES, MAX_DEFAULT_BYTES)
        .max(total_cost / (MAX_SPLITS as u64 / 4));
    for file in files {
        let whole = Piece::whole(file, lens[file]);
        match splitting {
            Splitting::Auto => planner.by_size(whole, default_size, false)?,
            Splitting::Size(size) => planner.by_size(whole, size, true)?,
            Splitting::Lines(count) => planner.by_lines(whole, count)?,
            Splitting::WholeFiles => planner.add_alone(whole)?,
            Splitting::Hadoop {
                maps,
                min_size,
                block_size,
            } => {
                let size = (total_bytes / maps.max(1))
                    .min(block_size)
                    .max(min_size)
                    .max(1);
                planner.as_hadoop(whole, size)?;
            }
        }
    }
    Ok(planner.splits)
}

struct Planner<'a> {
    inputs: &'a InputSet,
    slots: Slots,
    /// The bytes that each slot would read if all read alike.
    slot_share: u64,
    splits: Vec<Split>,
    /// How many more bytes of small files the last split takes.
    room: u64,
}

impl Planner<'_> {
    /// `is_asked` says whether the user chose the size.
    fn by_size(&mut self, whole: Piece, size: u64, is_asked: bool) -> Result<(), PlanError> {
        if whole.end <= size {
            return self.pack(whole, size);
        }
        let file = &self.inputs.stored_file(whole.file as usize);
        let of_kind = |kind| Piece { kind, ..whole };
        match self.cuts(file, self.is_worth_a_look(file, is_asked)) {
            Cuts::Anywhere => self.cut_evenly(whole, size),
            Cuts::AtMembers => self.cut_evenly(of_kind(PieceKind::Members), size),
            Cuts::OnceDecoded if self.decodes_first(file, is_asked) => {
                self.cut_evenly(of_kind(PieceKind::Decoded), size)
            }
            Cuts::OnceDecoded if file.len > self.slot_share => {
                self.add_alone(of_kind(PieceKind::Large))
            }
            Cuts::OnceDecoded | Cuts::Nowhere => self.add_alone(whole),
        }
    }

    /// Whether a file's start is read to learn where it can be cut. Only a few files can be so large
    /// that it matters, so that takes little time.
    fn is_worth_a_look(&self, file: &StoredFile, is_asked: bool) -> bool {
        if Codec::by_name(&file.name).is_some() {
            is_asked || file.len > self.slot_share / 2
        } else {
            file.len > self.slot_share
        }
    }

    /// Whether a file that can only be decoded from its start gets a task for that alone.
    fn decodes_first(&self, file: &StoredFile, is_asked: bool) -> bool {
        let has_slots =
            self.slots.can_decode_first && self.slots.count >= MIN_SLOTS_TO_DECODE_FIRST;
        let keeps_others_waiting = file.len > 2 * self.slot_share;
        let pays = !self.inputs.needs.is_quick && file.len <= MAX_BYTES_TO_DECODE_FIRST;
        has_slots && keeps_others_waiting && (is_asked || pays)
    }

    /// Cuts a whole file into equal pieces of `size` bytes at most.
    fn cut_evenly(&mut self, whole: Piece, size: u64) -> Result<(), PlanError> {
        let count = whole.end.div_ceil(size);
        if count > MAX_SPLITS as u64 {
            return Err(PlanError::TooMany);
        }
        let cut =
            |index: u64| (u128::from(whole.end) * u128::from(index) / u128::from(count)) as u64;
        for index in 0..count {
            self.add_alone(Piece {
                start: cut(index),
                end: cut(index + 1),
                ..whole
            })?;
        }
        Ok(())
    }

    fn as_hadoop(&mut self, whole: Piece, size: u64) -> Result<(), PlanError> {
        let file = &self.inputs.stored_file(whole.file as usize);
        let mut start = 0;
        if self.cuts(file, false) == Cuts::Anywhere {
            // The last split may be a tenth larger than the others.
            let mut cut = size;
            while (file.len - (cut - size)) as f64 / size as f64 > 1.1 {
                // Hadoop gives a line that starts right at a cut to the split before it.
                self.add_alone(Piece {
                    start,
                    end: cut + 1,
                    ..whole
                })?;
                start = cut + 1;
                cut += size;
            }
        }
        self.add_alone(Piece { start, ..whole })
    }

    fn by_lines(&mut self, whole: Piece, lines_per_split: u64) -> Result<(), PlanError> {
        if matches!(
            self.inputs.needs.feed,
            Feed::Records | Feed::Files | Feed::RawFiles
        ) {
            return Err(PlanError::NoLines);
        }
        let mut reader = SplitReader::of_piece(self.inputs, whole, Purpose::Cut);
        let entry = reader.next_file()?;
        if entry.is_none_or(|entry| entry.is_member) {
            return self.add_alone(whole);
        }
        let mut piece = Piece {
            end: 0,
            kind: PieceKind::Exact,
            ..whole
        };
        let mut lines = 0;
        while let Some(line) = reader.next_block_within(1)? {
            if lines == lines_per_split {
                self.add_alone(piece)?;
                piece.start = piece.end;
                lines = 0;
            }
            piece.end = line.position.offset + line.bytes.len() as u64;
            lines += 1;
        }
        if lines > 0 {
            self.add_alone(piece)?;
        }
        Ok(())
    }

    fn cuts(&self, file: &StoredFile, may_look: bool) -> Cuts {
        match registry::choose(self.inputs.needs.feed, &file.name, &[]) {
            Ok(format) => format.cuts(file, &self.inputs.reading, may_look),
            Err(_) => Cuts::Nowhere,
        }
    }

    /// Adds a small file to the last split, or starts another with it.
    fn pack(&mut self, whole: Piece, size: u64) -> Result<(), PlanError> {
        let cost = whole.end.max(OPENING_BYTES);
        match self.splits.last_mut() {
            Some(Split(pieces)) if cost <= self.room && pieces[0].files().end == whole.file => {
                pieces[0].kind = PieceKind::WholeFiles(pieces[0].file_count() + 1);
                pieces[0].end += whole.end;
                self.room -= cost;
            }
            _ => {
                self.add_alone(whole)?;
                self.room = size.saturating_sub(cost);
            }
        }
        Ok(())
    }

    fn add_alone(&mut self, piece: Piece) -> Result<(), PlanError> {
        if self.splits.len() == MAX_SPLITS {
            return Err(PlanError::TooMany);
        }
        self.splits.push(Split(vec![piece]));
        self.room = 0;
        Ok(())
    }
}

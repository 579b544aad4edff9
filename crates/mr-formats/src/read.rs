//! Reads a split: each of its files in turn, and each file in blocks.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use crate::block::Block;
use crate::diagnose::find_damage;
use crate::error::{Malformed, ReadError, invalid, unmark};
use crate::feed::Feed;
use crate::format::{Purpose, Reader, Request};
use crate::input_set::{FileInfo, InputSet};
use crate::lines::LineNumbers;
use crate::registry;
use crate::source::{
    Access, Archive, Meter, OpenedFile, PIPE_BYTES, Prefetch, Stream, WantedRange, is_archive,
    read_ahead,
};
use crate::split::{Piece, PieceKind, Split};

/// A block stays in the processor's second-level cache while it is checked and mapped.
const BLOCK_BYTES: usize = 128 << 10;
/// The largest remote file that is fetched ahead, beside others.
const SMALL_FILE_BYTES: u64 = 1 << 20;
/// About how much of a file's start a later piece reads, to learn how the file is written.
pub(crate) const HEAD_READ_BYTES: u64 = 16 << 10;
const MAX_ARCHIVE_DEPTH: usize = 3;

/// The bytes that a [`SplitReader`] holds, apart from a decoder's window and its longest record.
pub const READER_MEMORY: usize = 4 * BLOCK_BYTES + PIPE_BYTES;

/// Files, each in blocks.
pub trait BlockSource: Send {
    /// Moves to the next file.
    fn next_file(&mut self) -> Result<Option<Entry>, ReadError>;

    /// The next block of the current file.
    fn next_block(&mut self) -> Result<Option<Block<'_>>, ReadError>;
}

/// A file that is being read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// Its index among the job's files, or that of the archive that holds it.
    pub file: usize,
    /// Its own name and its tag.
    pub info: FileInfo,
    /// Whether it is a member of an archive.
    pub is_member: bool,
}

/// Reads every record of a split.
pub struct SplitReader {
    inputs: InputSet,
    purpose: Purpose,
    unopened: std::vec::IntoIter<Piece>,
    decoded_text: Option<Stream>,
    piece: Piece,
    /// The archives that the current file is within, the outermost first.
    archives: Vec<Archive>,
    entry: Entry,
    reader: Option<Box<dyn Reader>>,
    meter: Meter,
    /// The weight of the piece's blocks so far.
    weight_given: u64,
    first_columns: RefCell<HashMap<String, Vec<String>>>,
}

impl SplitReader {
    /// The reader of one of the splits that [`plan`](crate::plan) made of these inputs.
    pub fn new(inputs: &InputSet, split: &Split) -> Self {
        let mut inputs = inputs.clone();
        let pieces = split.pieces(&inputs.files);
        if pieces.len() > 1 && inputs.store.is_remote() {
            let small_files = pieces
                .iter()
                .filter(|piece| piece.start == 0 && piece.end <= SMALL_FILE_BYTES)
                .map(|piece| WantedRange {
                    file: piece.file as usize,
                    start: 0,
                    len: piece.end,
                });
            inputs.store = Arc::new(Prefetch::new(inputs.store, small_files.collect()));
        }
        Self::of_pieces(inputs, pieces, Purpose::Map)
    }

    /// The reader of a split that [is decoded](Split::is_decoded), given what
    /// [`spread`](crate::spread) wrote for it.
    pub fn of_decoded(inputs: &InputSet, split: &Split, text: Stream) -> Self {
        Self {
            decoded_text: Some(text),
            ..Self::new(inputs, split)
        }
    }

    pub(crate) fn of_piece(inputs: &InputSet, piece: Piece, purpose: Purpose) -> Self {
        Self::of_pieces(inputs.clone(), vec![piece], purpose)
    }

    fn of_pieces(inputs: InputSet, pieces: Vec<Piece>, purpose: Purpose) -> Self {
        Self {
            inputs,
            purpose,
            unopened: pieces.into_iter(),
            decoded_text: None,
            piece: Piece::default(),
            archives: Vec::new(),
            entry: Entry::default(),
            reader: None,
            meter: Meter::default(),
            weight_given: 0,
            first_columns: RefCell::default(),
        }
    }

    /// Whether the current piece could be entered. If not, its file's first piece holds its records.
    pub(crate) fn has_entered(&self) -> bool {
        self.reader.is_some()
    }

    /// How many stored bytes of the current piece were read.
    pub(crate) fn stored_bytes_read(&self) -> u64 {
        self.meter.bytes()
    }

    /// The next block of about `limit` bytes.
    pub(crate) fn next_block_within(
        &mut self,
        limit: usize,
    ) -> Result<Option<Block<'_>>, ReadError> {
        let Some(reader) = &mut self.reader else {
            return Ok(None);
        };
        let next = reader.next_block(limit);
        let Some(mut block) =
            next.map_err(|error| explain(&self.inputs, &self.entry, self.purpose, error))?
        else {
            return Ok(None);
        };
        block.weight = match self.piece.kind {
            PieceKind::Exact | PieceKind::Decoded => block.bytes.len() as u64,
            _ => self.meter.bytes().min(self.piece.size()) - self.weight_given,
        };
        block.is_sample = self.purpose == Purpose::Sample;
        self.weight_given += block.weight;
        Ok(Some(block))
    }

    /// Opens the next file that is not an archive, and tells whether there was one.
    fn advance(&mut self) -> io::Result<bool> {
        self.reader = None;
        while let Some(file) = self.open_next()? {
            if self.inputs.needs.feed != Feed::RawFiles && is_archive(&file.name, &file.head) {
                self.enter_archive(file)?;
                continue;
            }
            let piece = if self.entry.is_member {
                Piece::whole(self.entry.file, u64::MAX)
            } else {
                self.piece
            };
            let request = Request {
                inputs: &self.inputs,
                first_columns: &self.first_columns,
                piece,
                reading: &self.inputs.reading,
                needs: &self.inputs.needs,
                purpose: self.purpose,
                memory: self.inputs.store.memory(),
                folders: &[],
            };
            let format = registry::choose(request.needs.feed, &file.name, &file.head)?;
            self.reader = format.open(file, &request)?;
            return Ok(true);
        }
        Ok(false)
    }

    fn enter_archive(&mut self, file: OpenedFile) -> io::Result<()> {
        if self.archives.len() == MAX_ARCHIVE_DEPTH {
            return Err(invalid(
                "it is an archive within several others; unpack them first",
            ));
        }
        // An archive can only be read from its start, so its first piece is all of it.
        if self.piece.start == 0 {
            self.archives.push(Archive::new(file)?);
        }
        Ok(())
    }

    /// The next member of the current archive, or else the file of the next piece.
    fn open_next(&mut self) -> io::Result<Option<OpenedFile>> {
        while let Some(archive) = self.archives.last_mut() {
            self.entry.info.name.clone_from(&archive.name);
            if let Some(member) = archive.next_member()? {
                self.entry.info.name.clone_from(&member.name);
                self.entry.is_member = true;
                return OpenedFile::of_stream(member.stream, member.name).map(Some);
            }
            self.archives.pop();
        }
        self.unopened
            .next()
            .map(|piece| self.open_piece(piece))
            .transpose()
    }

    fn open_piece(&mut self, piece: Piece) -> io::Result<OpenedFile> {
        let info = self.inputs.files.describe(piece.file as usize);
        let stored = self.inputs.described_file(piece.file as usize, &info);
        self.piece = piece;
        self.entry = Entry {
            file: piece.file as usize,
            info,
            is_member: false,
        };
        self.meter = stored.meter.clone();
        self.weight_given = 0;
        if self.inputs.needs.feed == Feed::RawFiles {
            return OpenedFile::raw(&stored);
        }
        let reads_on_from_head =
            piece.start == 0 && matches!(piece.kind, PieceKind::Bytes | PieceKind::Large);
        let mut file = if reads_on_from_head {
            OpenedFile::new(&stored, piece.end, &stored.meter)?
        } else {
            OpenedFile::new(&stored, HEAD_READ_BYTES, &Meter::default())?
        };
        if piece.kind == PieceKind::Large {
            file.stream = read_ahead(file.stream)?;
        } else if piece.kind == PieceKind::Decoded {
            let text = self.decoded_text.take();
            let text = text.ok_or_else(|| io::Error::other("no task has decoded it"))?;
            file.access = Access::Decoded(text);
        }
        Ok(file)
    }
}

impl BlockSource for SplitReader {
    fn next_file(&mut self) -> Result<Option<Entry>, ReadError> {
        match self.advance() {
            Ok(has_file) => Ok(has_file.then(|| self.entry.clone())),
            Err(error) => Err(explain(&self.inputs, &self.entry, self.purpose, error)),
        }
    }

    fn next_block(&mut self) -> Result<Option<Block<'_>>, ReadError> {
        self.next_block_within(BLOCK_BYTES)
    }
}

fn explain(inputs: &InputSet, entry: &Entry, purpose: Purpose, error: io::Error) -> ReadError {
    let source = unmark(error);
    let mut name = entry.info.name.clone();
    if let Some(fault) = source
        .get_ref()
        .and_then(|cause| cause.downcast_ref::<Malformed>())
    {
        // A sample passes over faults, and may meet one at each of its points.
        if purpose != Purpose::Sample
            && let Some(damage) = find_damage(inputs, entry.file)
        {
            return damage;
        }
        let line =
            LineNumbers::new(inputs).describe(entry.file, fault.position, fault.lines_further);
        name = format!("{name}, {line}");
    }
    ReadError { name, source }
}

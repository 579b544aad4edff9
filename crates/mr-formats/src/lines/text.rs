//! A file as UTF-8 text, of which one piece is read in blocks of whole rows.

use std::io::{self, Read};

use encoding_rs::UTF_8;
use memchr::memchr;

use super::buffer::Buffer;
use super::cut::{Cut, FindRow, LOOK_BEHIND_BYTES, Source};
use super::line_ends::{ReturnsAsLineEnds, drop_returns};
use super::transcode::Transcoder;
use crate::block::{Block, Content};
use crate::error::{Malformed, Position, invalid};
use crate::format::{Cuts, Purpose, Request};
use crate::options::Reading;
use crate::source::{Access, Codec, MemberFile, Meter, OpenedFile, StoredFile, Stream, is_archive};
use crate::split::{Piece, PieceKind};
use crate::text::choose_encoding;

/// If this much of a file has `\r` and no `\n`, its lines end in `\r`.
const LINE_END_EVIDENCE_BYTES: usize = 64 << 10;
/// Most first lines are shorter than this.
pub(super) const FIRST_LINE_BYTES: usize = 4096;

pub(crate) struct Text {
    buffer: Buffer,
    access: Access,
    origin: u64,
    lines_before: Option<u64>,
    /// Where the next piece starts, if it must guess its first row.
    next_cut: Option<Cut>,
}

/// Whole rows, each of which ends in a line end.
pub(crate) struct RowRun<'a> {
    pub(crate) bytes: &'a mut [u8],
    pub(crate) lines: u64,
    pub(crate) position: Position,
}

impl<'a> RowRun<'a> {
    /// A block of lines. If `drops_returns`, each then ends in `\n` alone.
    pub(crate) fn into_lines(self, drops_returns: bool) -> Block<'a> {
        if drops_returns {
            Block::new(
                drop_returns(self.bytes),
                Content::Text,
                self.lines,
                self.position,
            )
        } else {
            Block::new(self.bytes, Content::Lines, self.lines, self.position)
        }
    }
}

/// Where a file of text can be cut.
pub(crate) fn text_cuts(file: &StoredFile, reading: &Reading, may_look: bool) -> Cuts {
    if may_look {
        // The task that gets the whole file reports what is wrong with it.
        return look_for_cuts(file, reading).unwrap_or(Cuts::Nowhere);
    }
    let is_utf8 = reading
        .named_encoding()
        .is_none_or(|encoding| encoding == UTF_8);
    if is_utf8 && Codec::by_name(&file.name).is_none() && !is_archive(&file.name, &[]) {
        Cuts::Anywhere
    } else {
        Cuts::Nowhere
    }
}

fn look_for_cuts(file: &StoredFile, reading: &Reading) -> io::Result<Cuts> {
    let opened = OpenedFile::new(file, FIRST_LINE_BYTES as u64, &Meter::default())?;
    if is_archive(&opened.name, &opened.head) {
        return Ok(Cuts::Nowhere);
    }
    Ok(match Text::decode(opened, reading)?.access {
        Access::Bytes(_) => Cuts::Anywhere,
        Access::Members(members) if members.has_several()? => Cuts::AtMembers,
        _ => Cuts::OnceDecoded,
    })
}

/// What stands before the text of a decoded piece, to say where in its file that is.
pub(crate) fn decoded_prefix(position: Position) -> Vec<u8> {
    let lines_before = position.lines_before.unwrap_or_default();
    [position.offset.to_le_bytes(), lines_before.to_le_bytes()].concat()
}

impl Text {
    /// The text of a file from its start, less the lines that the user wants passed over.
    pub(crate) fn open(file: OpenedFile, reading: &Reading) -> io::Result<Self> {
        let mut text = Self::decode(file, reading)?;
        let mut skipped = 0;
        while skipped < reading.skip_lines && text.buffer.skip_line()? {
            skipped += 1;
        }
        text.lines_before = Some(skipped);
        Ok(text)
    }

    pub(super) fn decode(file: OpenedFile, reading: &Reading) -> io::Result<Self> {
        let (encoding, mark_len) =
            choose_encoding(&file.head, reading.named_encoding()).map_err(invalid)?;
        let mut is_as_stored = encoding == UTF_8;
        let mut buffer;
        if is_as_stored {
            buffer = Buffer::new(file.stream, 0);
            buffer.skip_to(mark_len as u64)?;
        } else {
            buffer = Buffer::new(Box::new(Transcoder::new(file.stream, encoding)), 0);
        }
        if has_return_line_ends(&mut buffer)? {
            buffer = Buffer::new(Box::new(ReturnsAsLineEnds::new(buffer.into_stream())), 0);
            is_as_stored = false;
        }
        let access = match file.access {
            Access::Bytes(_) | Access::Members(_) if !is_as_stored => Access::InOrder,
            access => access,
        };
        Ok(Self {
            buffer,
            access,
            origin: 0,
            lines_before: Some(0),
            next_cut: None,
        })
    }

    pub(super) fn into_buffer(self) -> Buffer {
        self.buffer
    }

    /// The next `len` bytes, which stay unread. They are fewer only at the end of the text.
    pub(crate) fn peek(&mut self, len: usize) -> io::Result<&[u8]> {
        self.buffer.peek(len)
    }

    /// Moves past bytes that were peeked at.
    pub(crate) fn skip(&mut self, len: usize) {
        let lines = bytecount::count(&self.buffer.unread()[..len], b'\n') as u64;
        self.lines_before = self.lines_before.map(|before| before + lines);
        self.buffer.consume(len);
    }

    pub(crate) fn position(&self) -> Position {
        Position {
            origin: self.origin,
            offset: self.buffer.offset,
            lines_before: self.lines_before,
        }
    }

    /// Moves from the file's first row to the piece's. It tells whether the file can be entered there.
    pub(crate) fn enter(&mut self, request: &Request<'_>, rows: &dyn FindRow) -> io::Result<bool> {
        let piece = request.piece;
        let is_sample = request.purpose == Purpose::Sample;
        match (
            std::mem::replace(&mut self.access, Access::InOrder),
            piece.kind,
        ) {
            (Access::Decoded(text), _) => self.enter_decoded(text)?,
            (access, PieceKind::Exact) => self.enter_exactly(access, piece)?,
            (Access::Bytes(file), _) => self.enter_bytes(file, piece, rows, is_sample)?,
            (Access::Members(file), PieceKind::Members) => {
                self.enter_members(file, piece, rows, is_sample)?
            }
            _ => return Ok(piece.start == 0),
        }
        if is_sample || !rows.is_a_guess() {
            self.next_cut = None;
        }
        Ok(true)
    }

    fn enter_decoded(&mut self, mut text: Stream) -> io::Result<()> {
        let mut prefix = Vec::new();
        text.by_ref()
            .take(2 * size_of::<u64>() as u64)
            .read_to_end(&mut prefix)?;
        let [offset, lines_before] = prefix.as_chunks().0 else {
            self.jump(None);
            return Ok(());
        };
        self.buffer = Buffer::new(text, u64::from_le_bytes(*offset));
        self.lines_before = Some(u64::from_le_bytes(*lines_before));
        Ok(())
    }

    fn enter_exactly(&mut self, access: Access, piece: Piece) -> io::Result<()> {
        if piece.start > self.buffer.offset {
            self.lines_before = None;
            match access {
                Access::Bytes(file) => {
                    self.buffer = Buffer::new(file.open(piece.start, piece.end)?, piece.start)
                }
                _ => self.buffer.skip_to(piece.start)?,
            }
        }
        self.buffer.end = piece.end;
        Ok(())
    }

    fn enter_bytes(
        &mut self,
        file: StoredFile,
        piece: Piece,
        rows: &dyn FindRow,
        is_sample: bool,
    ) -> io::Result<()> {
        let first_row = self.buffer.offset;
        let cut_at = |offset, until, meter| Cut {
            source: Source::Bytes(file.clone()),
            offset,
            first_row: Some(first_row),
            until,
            meter,
            is_sample,
        };
        if piece.end > first_row && piece.end < file.len {
            self.next_cut = Some(cut_at(piece.end, piece.end, Meter::default()));
        }
        if piece.start > first_row {
            self.jump(rows.find_row(&cut_at(piece.start, piece.end, file.meter.clone()))?);
        }
        self.buffer.end = piece.end;
        Ok(())
    }

    fn enter_members(
        &mut self,
        file: MemberFile,
        piece: Piece,
        rows: &dyn FindRow,
        is_sample: bool,
    ) -> io::Result<()> {
        let first_member = match piece.start {
            0 => Some(0),
            start => file.find(start..piece.end)?,
        };
        let Some(origin) = first_member else {
            self.jump(None);
            return Ok(());
        };
        let len = file.stored.len;
        let next_member = if is_sample {
            None
        } else {
            file.find(piece.end..len)?
        };
        let cut_in = |members, until, meter| Cut {
            source: Source::Members(file.clone(), members),
            offset: LOOK_BEHIND_BYTES,
            first_row: None,
            until,
            meter,
            is_sample,
        };
        self.next_cut =
            next_member.map(|next| cut_in(next..len, next + LOOK_BEHIND_BYTES, Meter::default()));
        let cut = cut_in(
            origin..next_member.unwrap_or(len),
            piece.end,
            file.stored.meter.clone(),
        );
        if origin > 0 {
            self.origin = origin;
            self.jump(rows.find_row(&cut)?);
            return Ok(());
        }
        self.buffer = cut.open(self.buffer.offset)?;
        if self.buffer.offset > self.buffer.end {
            return Err(invalid(
                "its first rows reach into its second task; pass `--whole-files`",
            ));
        }
        Ok(())
    }

    /// Goes on with another part of the text, or with none.
    fn jump(&mut self, buffer: Option<Buffer>) {
        self.lines_before = None;
        if buffer.is_none() {
            self.next_cut = None;
        }
        self.buffer = buffer.unwrap_or_else(|| Buffer::new(Box::new(io::empty()), 0));
    }

    /// The piece's next rows, about `limit` bytes of them.
    pub(crate) fn next_rows(
        &mut self,
        rows: &dyn FindRow,
        limit: usize,
    ) -> io::Result<Option<RowRun<'_>>> {
        let position = self.position();
        let measured = self.buffer.measure(rows, limit)?;
        let len = measured.map_err(|fault| fault.after(position, self.buffer.unread()))?;
        if len == 0 {
            self.check_next_cut(rows)?;
            return Ok(None);
        }
        let bytes = self.buffer.take_lines(len);
        let lines = bytecount::count(bytes, b'\n') as u64;
        self.lines_before = self.lines_before.map(|before| before + lines);
        Ok(Some(RowRun {
            bytes,
            lines,
            position,
        }))
    }

    /// This piece knows where its last row ends, and can work out where the next piece will start.
    /// As the first piece is right, each check proves one more piece right.
    fn check_next_cut(&mut self, rows: &dyn FindRow) -> io::Result<()> {
        let Some(cut) = self.next_cut.take() else {
            return Ok(());
        };
        let guessed_overhang = rows
            .find_row(&cut)?
            .map(|row| row.offset as i64 - cut.offset as i64);
        if guessed_overhang == Some(self.buffer.offset as i64 - self.buffer.end as i64) {
            return Ok(());
        }
        let malformed = Malformed {
            position: self.position(),
            lines_further: 0,
            message: format!(
                "a quoted field before this line holds over {} KiB of lines without a quote, so the \
                 file cannot be cut into tasks; close a stray quote, or pass `--whole-files`",
                LOOK_BEHIND_BYTES >> 10
            ),
        };
        Err(malformed.into())
    }
}

fn has_return_line_ends(buffer: &mut Buffer) -> io::Result<bool> {
    if memchr(b'\n', buffer.peek(FIRST_LINE_BYTES)?).is_some() {
        return Ok(false);
    }
    // One more byte shows whether a last `\r` is part of `\r\n`.
    let head = buffer.peek(LINE_END_EVIDENCE_BYTES + 1)?;
    let evidence = &head[..head.len().min(LINE_END_EVIDENCE_BYTES)];
    Ok(memchr(b'\n', head).is_none() && memchr(b'\r', evidence).is_some())
}

//! The place in a file's text where one piece ends and the next starts.

use std::io;
use std::ops::Range;

use super::buffer::{Buffer, RowEnds};
use crate::source::{MemberFile, Meter, StoredFile, lazily};

/// How much text before a cut can always be looked at. In a compressed file a cut therefore lies
/// this far into the text of a member, and not at its start.
pub(crate) const LOOK_BEHIND_BYTES: u64 = 256 << 10;

/// Finds the first row of a piece without reading the pieces before it.
pub(crate) trait FindRow: RowEnds + Send {
    /// The text from the first row that starts at the cut or after it. It is `None` if the text
    /// before the cut has a fault, which another piece will report.
    fn find_row(&self, cut: &Cut) -> io::Result<Option<Buffer>>;

    /// Whether `find_row` may be wrong. If so, the piece before each cut checks what it finds.
    fn is_a_guess(&self) -> bool;
}

pub(crate) struct Cut {
    pub(super) source: Source,
    /// Where it lies in the text of its source.
    pub(crate) offset: u64,
    /// Where the first row starts in that text, if the text is the file's from its start.
    pub(crate) first_row: Option<u64>,
    /// The stored byte near which reading will stop.
    pub(super) until: u64,
    /// Counts what is read through [`open`](Self::open).
    pub(super) meter: Meter,
    /// Whether it is a point of a sample, which can be left out if it is hard to find.
    pub(crate) is_sample: bool,
}

pub(super) enum Source {
    Bytes(StoredFile),
    /// The members in this range of stored bytes. The piece's end lies within the rest of the file.
    Members(MemberFile, Range<u64>),
}

impl Cut {
    /// The text from this offset on, for reading the piece.
    pub(crate) fn open(&self, from: u64) -> io::Result<Buffer> {
        self.open_until(from, self.until, &self.meter)
    }

    /// A range of the text, for a look.
    pub(crate) fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let until = match self.source {
            Source::Bytes(_) => range.end,
            Source::Members(..) => self.until,
        };
        let mut buffer = self.open_until(range.start, until, &Meter::default())?;
        Ok(buffer.peek((range.end - range.start) as usize)?.to_vec())
    }

    /// Where the piece ends in the text, if that is known before it is read.
    pub(super) fn piece_end(&self) -> Option<u64> {
        matches!(self.source, Source::Bytes(_)).then_some(self.until)
    }

    fn open_until(&self, from: u64, until: u64, meter: &Meter) -> io::Result<Buffer> {
        match &self.source {
            Source::Bytes(file) => Ok(Buffer::new(
                Box::new(meter.watch(file.open(from, until)?)),
                from,
            )),
            Source::Members(file, members) => {
                let mut buffer = Buffer::new(file.decode(members.clone(), until, meter)?, 0);
                let rest = members.end..file.stored.len;
                if !rest.is_empty() {
                    let file = file.clone();
                    let until = rest.start + LOOK_BEHIND_BYTES;
                    let sequel =
                        lazily(move || file.decode(rest.clone(), until, &Meter::default()));
                    buffer.set_sequel(sequel, LOOK_BEHIND_BYTES);
                }
                buffer.skip_to(from)?;
                Ok(buffer)
            }
        }
    }
}

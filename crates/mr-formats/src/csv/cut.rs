//! Finds the first row after a cut, although a line end there may be within quotes.
//!
//! The text before the cut is read twice: as if it started outside quotes, and as if inside. Ordinary
//! quotes soon bring both readings to the same row end, or one of them to a fault, and the answer is
//! then certain. Otherwise, as in text without quotes, the reading wins whose rows have the table's
//! width. That is a guess, so the piece before the cut checks it.

use std::io;

use memchr::memchr;

use super::dialect::{Quoting, USUAL_OPTIONAL_FIELD_BYTES, are_mostly};
use super::fields::rows_of;
use super::row_ends::TableRowEnds;
use crate::lines::{Buffer, Cut, FindRow, LOOK_BEHIND_BYTES, LineEnds, RowEnds};
use crate::text::BOM;

/// Where fields are often quoted, this much settles it.
const GLANCE_BYTES: u64 = 4096;
/// The widths of this many bytes of rows are compared with the table's.
const JUDGED_BYTES: usize = 16 << 10;
/// Text that says nothing for this long is taken to be outside quotes.
const FURTHEST_LOOK_BYTES: u64 = 16 << 20;
const SKIP_BYTES: u64 = 128 << 10;

/// What a stretch of text shows.
enum CutVerdict {
    /// A row starts at this index.
    RowAt(usize),
    /// It has a fault, however it starts.
    Faulty,
    Undecided,
}

impl FindRow for TableRowEnds {
    fn find_row(&self, cut: &Cut) -> io::Result<Option<Buffer>> {
        let earlier_row = match self.dialect.quoting {
            Quoting::None => return LineEnds.find_row(cut),
            Quoting::Optional { .. } => self.row_before_with_optional_quotes(cut)?,
            Quoting::Doubled | Quoting::Backslash => self.row_before(cut)?,
        };
        let Some(earlier_row) = earlier_row else {
            return Ok(None);
        };
        let mut buffer = cut.open(earlier_row)?;
        while buffer.offset < cut.offset {
            let limit = (cut.offset - buffer.offset).min(SKIP_BYTES);
            match buffer.measure(self, limit as usize)? {
                Ok(0) => break,
                Ok(len) => buffer.consume(len),
                Err(_) => return Ok(None),
            }
        }
        Ok(Some(buffer))
    }

    fn is_a_guess(&self) -> bool {
        self.dialect.quoting != Quoting::None
    }
}

impl TableRowEnds {
    /// The start of a row that is not after the cut. Looks further and further back for one.
    fn row_before(&self, cut: &Cut) -> io::Result<Option<u64>> {
        let mut window = cut.offset.saturating_sub(GLANCE_BYTES)..cut.offset;
        let mut is_glance = true;
        loop {
            if cut
                .first_row
                .is_some_and(|first_row| first_row >= window.start)
            {
                return Ok(cut.first_row);
            }
            let may_guess = !is_glance || cut.is_sample;
            match self.judge(&mut cut.read(window.clone())?, may_guess) {
                CutVerdict::RowAt(at) => return Ok(Some(window.start + at as u64)),
                CutVerdict::Faulty => return Ok(None),
                CutVerdict::Undecided if cut.is_sample => return Ok(None),
                CutVerdict::Undecided => {}
            }
            if window.start == 0 || cut.offset - window.start > FURTHEST_LOOK_BYTES {
                return line_after(cut, window.start).map(Some);
            }
            if !is_glance {
                window.end = window.start;
            }
            window.start = window.end.saturating_sub(LOOK_BEHIND_BYTES);
            is_glance = false;
        }
    }

    /// Looks for a row's start in text that may begin inside or outside quotes. It changes the text.
    fn judge(&self, window: &mut [u8], may_guess: bool) -> CutVerdict {
        // What these bytes mean depends on those before them, which the window lacks. After any other
        // byte, all that matters is whether that was inside quotes.
        let needs_context = |byte: &u8| b"\"\\ ".contains(byte) || BOM.contains(byte);
        let Some(start) = window.iter().position(|byte| !needs_context(byte)) else {
            return CutVerdict::Undecided;
        };
        let text = &mut window[start..];
        let outside = self.read_through(text, may_guess);
        // With an opening quote in place of that byte, the rest reads as it would inside quotes.
        text[0] = b'"';
        let inside = self.read_through(text, may_guess);

        let chosen = match (outside, inside) {
            (None, None) => return CutVerdict::Faulty,
            (Some(only), None) | (None, Some(only)) => Some(only),
            (Some(outside), Some(inside)) => self.choose(outside, inside, may_guess),
        };
        match chosen {
            Some(rows) if rows.len > 0 => CutVerdict::RowAt(start + rows.len),
            _ => CutVerdict::Undecided,
        }
    }

    /// The better of two readings that both have no fault, if one is better.
    fn choose(&self, outside: WholeRows, inside: WholeRows, may_guess: bool) -> Option<WholeRows> {
        if outside.len == inside.len {
            return Some(outside);
        }
        if outside.is_likely != inside.is_likely {
            return Some(if outside.is_likely { outside } else { inside });
        }
        // A table without a usual width gives no evidence but its quotes.
        let never_leaves_quotes = inside.len == 0;
        (may_guess && self.usual_width.is_none() && never_leaves_quotes).then_some(outside)
    }

    /// Reads text that starts within a row. It gives nothing if that meets a fault.
    fn read_through(&self, text: &[u8], may_guess: bool) -> Option<WholeRows> {
        let len = self.whole_len(text, text.len(), false).ok()?;
        let mut is_likely = false;
        if may_guess && let Some(width) = self.usual_width {
            let judged_len = self.whole_len(text, JUDGED_BYTES, false).ok()?;
            let widths = rows_of(self.dialect, &text[..judged_len])
                .skip(1)
                .map(|row| row.width());
            is_likely = are_mostly(width, widths);
        }
        Some(WholeRows { len, is_likely })
    }

    /// Such a quoted field is nearly always short, so a reading that starts well before the cut finds its way.
    fn row_before_with_optional_quotes(&self, cut: &Cut) -> io::Result<Option<u64>> {
        let look_behind = if cut.is_sample {
            GLANCE_BYTES
        } else {
            2 * USUAL_OPTIONAL_FIELD_BYTES as u64
        };
        let start = cut.offset.saturating_sub(look_behind);
        if cut.first_row.is_some_and(|first_row| first_row >= start) {
            return Ok(cut.first_row);
        }
        let window = cut.read(start..cut.offset)?;
        let Some(line) = memchr(b'\n', &window).map(|at| at + 1) else {
            return line_after(cut, start).map(Some);
        };
        let len = self.whole_len(&window[line..], window.len(), false).ok();
        Ok(len.map(|len| start + (line + len) as u64))
    }
}

struct WholeRows {
    /// Where the last whole row ends.
    len: usize,
    /// Whether the rows have the table's width.
    is_likely: bool,
}

/// The start of the first line after this offset.
fn line_after(cut: &Cut, offset: u64) -> io::Result<u64> {
    let mut buffer = cut.open(offset)?;
    buffer.end = u64::MAX;
    buffer.skip_line()?;
    Ok(buffer.offset)
}

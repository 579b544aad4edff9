//! Where rows end: at the line ends that are outside quotes.

use memchr::{memchr, memrchr};

use super::dialect::{Close, Dialect, Quoting};
use super::scanner::{LikelyOpeningQuotes, Scanner};
use crate::lines::{Fault, LineEnds, RowEnds};

pub(super) struct TableRowEnds {
    pub(super) dialect: Dialect,
    /// The width that nearly every row has, if there is one.
    pub(super) usual_width: Option<usize>,
    /// Whether a quote that is not closed well is a fault. A script judges its own rows.
    pub(super) reports_faults: bool,
}

impl RowEnds for TableRowEnds {
    fn whole_len(&self, bytes: &[u8], want: usize, is_end: bool) -> Result<usize, Fault> {
        let lines_len = LineEnds.whole_len(bytes, want, is_end)?;
        if self.dialect.quoting == Quoting::None || memchr(b'"', &bytes[..lines_len]).is_none() {
            return Ok(lines_len);
        }
        let want = want.min(bytes.len());
        // Counting quotes is quick, and takes in all but the last row of most blocks.
        let regular_len = if self.dialect.is_strict() {
            Scanner::new(self.dialect).regular_len(&bytes[..want - 1])
        } else {
            0
        };
        match self.follow_quotes(&bytes[regular_len..], want - regular_len, is_end) {
            Ok(len) => Ok(regular_len + len),
            Err(fault) => Err(Fault {
                at: regular_len + fault.at,
                ..fault
            }),
        }
    }
}

impl TableRowEnds {
    /// Every line is a row.
    pub(super) const LINES: Self = Self {
        dialect: Dialect {
            delimiter: b'\t',
            quoting: Quoting::None,
        },
        usual_width: None,
        reports_faults: false,
    };

    /// Does the work of `whole_len` by going from one quoted field to the next.
    fn follow_quotes(&self, bytes: &[u8], want: usize, is_end: bool) -> Result<usize, Fault> {
        let dialect = self.dialect;
        let mut quotes = LikelyOpeningQuotes::new(dialect, bytes);
        let mut len = 0;
        let mut outside = 0;
        loop {
            let open = quotes.find(|&at| at >= outside && dialect.starts_field(&bytes[..at]));
            // Each line end from `outside` to the next quoted field ends a row.
            let stop = open.unwrap_or(bytes.len());
            let enough = (want - 1).clamp(outside, stop);
            if let Some(at) = memchr(b'\n', &bytes[enough..stop]) {
                return Ok(enough + at + 1);
            }
            if let Some(at) = memrchr(b'\n', &bytes[outside..enough]) {
                len = outside + at + 1;
            }
            let Some(open) = open else {
                return Ok(if is_end { bytes.len() } else { len });
            };
            outside = match dialect.close(bytes, open, is_end) {
                Close::At(close) => {
                    self.check_field(bytes, open, close)?;
                    close + 1
                }
                Close::Data => open + 1,
                Close::Missing if !is_end => return Ok(len),
                Close::Missing if !self.reports_faults => return Ok(bytes.len()),
                Close::Missing => {
                    return Err(self.fault(
                        bytes,
                        open,
                        "that row opens a quote that never closes",
                    ));
                }
            };
        }
    }

    /// Refuses a quote that takes in line ends and closes in the middle of a field. Two stray quotes
    /// look like that, and would make one field of all the rows between them.
    fn check_field(&self, bytes: &[u8], open: usize, close: usize) -> Result<(), Fault> {
        if self.reports_faults
            && !self.dialect.ends_field(&bytes[close + 1..])
            && memchr(b'\n', &bytes[open..close]).is_some()
        {
            return Err(self.fault(bytes, open, "a quote there is not closed within its field"));
        }
        Ok(())
    }

    fn fault(&self, bytes: &[u8], open: usize, what: &str) -> Fault {
        let line = bytes[open..]
            .split(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default();
        let cure = self.dialect.backslash_hint(line);
        Fault {
            at: open,
            message: format!(
                "{what}; {}",
                cure.unwrap_or("close or remove it, or pass `--quotes none`")
            ),
        }
    }
}

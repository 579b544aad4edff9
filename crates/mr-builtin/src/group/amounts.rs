//! Reads the numbers that are added up.

use mr_job::{BadRecord, Error, ExactNumbers, FieldKind, Input, Result, Row};

use crate::table::{Decimal, MAX_DIGITS};

/// One column of a piece of input.
pub(super) struct Amounts {
    column: usize,
    /// Its values, if the file holds them in binary.
    pub(super) exact: Option<ExactNumbers>,
    pub(super) mark: u8,
    /// The column as the user named it.
    name: String,
    has_header: bool,
}

impl Amounts {
    pub(super) fn new(input: &Input<'_>, column: usize, name: &str) -> Result<Self> {
        Ok(Self {
            column,
            exact: input.batch()?.and_then(|batch| batch.exact_numbers(column)),
            mark: input.decimal_mark()?,
            name: name.into(),
            has_header: input.header().is_some(),
        })
    }

    /// The number in a row, or `None` if it has none or an empty one.
    #[inline(always)]
    pub(super) fn read(&self, row: &Row<'_>) -> Result<Option<Decimal>> {
        let text = match (row.delimited_field(self.column), &self.exact) {
            (Some(text), _) => text,
            (None, Some(exact)) => {
                let units = exact.units[row.index_in_batch()];
                return Ok(units.map(|units| Decimal::new(units, exact.scale)));
            }
            (None, None) => match row.get(self.column) {
                Some(text) => text,
                None => return Ok(None),
            },
        };
        match Decimal::parse(text, self.mark) {
            Some(amount) => Ok(Some(amount)),
            None if text.trim().is_empty() => Ok(None),
            None => {
                row.text(self.column)?;
                let is_typed =
                    row.kind(self.column) != FieldKind::Untyped && !row.is_quoted(self.column);
                Err(self.not_a_number(&text, is_typed))
            }
        }
    }

    #[cold]
    fn not_a_number(&self, field: &[u8], is_typed: bool) -> Error {
        const SHOWN_BYTES: usize = 80;
        let text = String::from_utf8_lossy(&field[..field.len().min(SHOWN_BYTES)]);
        let fault = if is_typed {
            format!("{:?} is not a number that has a sum", self.name)
        } else {
            format!(
                "{} is not a number; {}",
                self.column + 1,
                self.hint(field, &text)
            )
        };
        BadRecord(format!(
            "{text:?} in column {fault}; `--skip-bad N` skips such rows"
        ))
        .into()
    }

    fn hint(&self, field: &[u8], shown: &str) -> String {
        if Decimal::parse(field.into(), b',').is_some() {
            "if that is a decimal comma, pass `--decimal ,`; write no thousands separator".into()
        } else if shown.contains(|c: char| c.is_ascii_digit()) {
            let mark = char::from(self.mark);
            format!(
                "write it as in -1234{mark}5, in at most {MAX_DIGITS} digits, with no unit or thousands separator"
            )
        } else if self.has_header {
            "leave a missing value empty".into()
        } else {
            "if this row names the columns, pass `--header`".into()
        }
    }
}

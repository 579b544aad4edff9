//! Reads the numbers that are added up.

use mr_formats::ShortDecimal;
use mr_job::{BadRecord, Error, ExactNumbers, FieldKind, Input, Result, Row, Span};

use super::pairs::StateColumn;
use super::state::State;
use crate::table::{Decimal, MAX_DIGITS};

/// The number in a text, which is null if the text is blank. Any other text gives `None`.
#[inline(always)]
fn parse_amount(text: Span<'_, [u8]>, mark: u8) -> Option<State> {
    match Decimal::parse(text, mark) {
        Some(amount) => Some(State::Number(amount)),
        None => text.trim().is_empty().then_some(State::Null),
    }
}

/// The same for the text of each row.
#[inline(always)]
pub(super) fn parse_amounts<'a>(
    rows: usize,
    mark: u8,
    text: impl Fn(usize) -> Span<'a, [u8]>,
) -> Option<StateColumn> {
    if let Some(numbers) = parse_short_amounts(rows, mark, &text) {
        return Some(StateColumn::Exact(numbers));
    }
    let states = (0..rows).map(|row| parse_amount(text(row), mark));
    states.collect::<Option<_>>().map(StateColumn::Any)
}

/// The numbers at one scale, if each is empty or short and they all fit at that scale.
#[inline(always)]
fn parse_short_amounts<'a>(
    rows: usize,
    mark: u8,
    text: &impl Fn(usize) -> Span<'a, [u8]>,
) -> Option<ExactNumbers> {
    let mut units = vec![None; rows];
    let mut scale = 0;
    for row in 0..rows {
        let text = text(row);
        if text.is_empty() {
            continue;
        }
        let number = ShortDecimal::parse(text, mark)?;
        if number.scale > scale {
            for earlier in units[..row].iter_mut().flatten() {
                *earlier = add_zeros(*earlier, number.scale - scale)?;
            }
            scale = number.scale;
        }
        units[row] = Some(add_zeros(number.units, scale - number.scale)?);
    }
    Some(ExactNumbers { units, scale })
}

#[inline(always)]
fn add_zeros(units: i64, count: u8) -> Option<i64> {
    units.checked_mul(10_i64.checked_pow(count.into())?)
}

/// One column of a piece of input.
pub(super) struct Amounts<'a> {
    column: usize,
    mark: u8,
    /// The column as the user named it.
    name: &'a str,
    has_header: bool,
}

impl<'a> Amounts<'a> {
    pub(super) fn new(input: &Input<'_>, column: usize, name: &'a str) -> Result<Self> {
        Ok(Self {
            column,
            mark: input.decimal_mark()?,
            name,
            has_header: input.header().is_some(),
        })
    }

    /// The number in a row, which is null if it has none or an empty one.
    #[inline(always)]
    pub(super) fn read(&self, row: &Row<'_>) -> Result<State> {
        let Some(text) = row.get(self.column) else {
            return Ok(State::Null);
        };
        parse_amount(text, self.mark).ok_or_else(|| self.refuse(row, &text))
    }

    #[cold]
    fn refuse(&self, row: &Row<'_>, field: &[u8]) -> Error {
        if let Err(error) = row.text(self.column) {
            return error;
        }
        let is_typed = row.kind(self.column) != FieldKind::Untyped && !row.is_quoted(self.column);
        self.not_a_number(field, is_typed)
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

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #[test]
        fn a_column_has_the_amounts_of_its_rows(
            texts in vec(prop_oneof![20 => r"(-?[09]{1,8}(\.[09]{1,8})?)?", 1 => "9{16}| 1|1e3|x"], 0..8),
        ) {
            let text = |row: usize| Span::from(texts[row].as_bytes());
            let plain: Option<Vec<_>> = (0..texts.len()).map(|row| parse_amount(text(row), b'.')).collect();
            let column = parse_amounts(texts.len(), b'.', text);
            prop_assert_eq!(column.is_some(), plain.is_some());
            for (row, expected) in plain.unwrap_or_default().into_iter().enumerate() {
                match (column.as_ref().unwrap().get(row), expected) {
                    (State::Number(found), State::Number(expected)) => prop_assert!(found.compare(&expected).is_eq()),
                    (found, expected) => prop_assert!(found.is_null() && expected.is_null()),
                }
            }
        }
    }
}

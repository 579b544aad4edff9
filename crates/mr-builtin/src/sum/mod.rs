//! The sum of one column of a table for each value of another.

mod decimal;

use clap::Args;
use serde::{Deserialize, Serialize};

use decimal::{Decimal, MAX_DIGITS};
use mr_job::{
    BadRecord, Column, ColumnType, Emit, Error, Fatal, Feed, FieldKind, Groups, Input, Job, Output,
    Result, Row, Span, Values, ensure, quote_for_tsv,
};

/// All files of one table need one type, before any sum is known. A sum that Parquet cannot hold in
/// this one is refused, and never rounded.
const SUM_TYPE: ColumnType = ColumnType::Decimal {
    precision: 38,
    scale: 18,
};

/// Sum one column of a table for each value of another
#[derive(Args, Clone, Debug, Default, Serialize, Deserialize)]
pub struct SumOptions {
    /// The column to group by: its number from 1, or its name, which implies --header
    #[arg(long, value_name = "COLUMN")]
    pub key: String,
    /// The column to add up, exactly, as decimal numbers
    #[arg(long, value_name = "COLUMN")]
    pub value: String,
    /// The first row of each file names the columns
    #[arg(long)]
    pub header: bool,
}

/// Writes each key and the exact sum of its values, with a tab between them.
pub struct Sum(SumOptions);

impl Sum {
    /// The job for these columns.
    pub fn new(mut options: SumOptions) -> Result<Self> {
        options.header |= [&options.key, &options.value]
            .iter()
            .any(|column| column.parse::<usize>().is_err());
        let is_zero = [&options.key, &options.value]
            .iter()
            .any(|column| column.parse() == Ok(0));
        ensure!(options.header || !is_zero, "columns are numbered from 1");
        Ok(Self(options))
    }
}

/// A column's index. A number may also be a name in the header, such as a year.
fn column(input: &Input<'_>, name: &str) -> Result<usize> {
    let Some(index) = name
        .parse::<usize>()
        .ok()
        .and_then(|number| number.checked_sub(1))
    else {
        return input.column(name);
    };
    let header = input.header().unwrap_or_default();
    match header.iter().position(|heading| heading == name) {
        Some(named) if named != index && index < header.len() => Err(Fatal(format!(
            "{name} is the number of one column and the name of column {}; give both columns by number, \
             with `--skip-lines 1` in place of `--header`",
            named + 1
        ))
        .into()),
        named => Ok(named.unwrap_or(index)),
    }
}

impl Job for Sum {
    type Key = [u8];
    type Value = Decimal;
    const COMBINE: Option<fn(&mut Decimal, Decimal)> = Some(Decimal::add);
    const IS_DETERMINISTIC: bool = true;
    const HEAP_BYTES: Option<fn(&Decimal) -> usize> = Some(Decimal::heap_bytes);

    fn feed(&self) -> Feed {
        Feed::Table {
            header: self.0.header,
        }
    }

    fn columns(&self) -> Vec<String> {
        let columns = [&self.0.key, &self.0.value];
        if columns.iter().any(|column| column.parse::<usize>().is_ok()) {
            return Vec::new();
        }
        columns.map(String::clone).into()
    }

    fn is_quick(&self) -> bool {
        true
    }

    fn version(&self) -> Option<&str> {
        Some(release!("sum"))
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let key = column(&input, &self.0.key)?;
        let value = column(&input, &self.0.value)?;
        if let Some(batch) = input.batch()?
            && let Some(names) = batch.text(key).filter(|names| names.is_utf8())
            && let Some(numbers) = batch.exact_numbers(value)
        {
            let mut empty = 0;
            let scale = numbers.scale;
            for (row, units) in numbers.units.into_iter().enumerate() {
                match units {
                    Some(units) => out.emit(names.get(row), Decimal::new(units, scale)),
                    None => empty += 1,
                }
            }
            count_empty(empty, out);
            return Ok(());
        }
        let mark = input.decimal_mark()?;
        let mut empty = 0;
        input.rows(
            #[inline(always)]
            |row| {
                // As text, since one key in two encodings would have two sums.
                let name = row.text(key)?.to_bytes();
                let number = row.text(value)?.to_bytes();
                match Decimal::parse(number, mark) {
                    Some(amount) => out.emit(without_padding(name, row, key), amount),
                    None if number.trim().is_empty() => empty += 1,
                    None if row.kind(value) != FieldKind::Untyped && !row.is_quoted(value) => {
                        return Err(not_a_typed_number(&number, &self.0.value));
                    }
                    None => return Err(not_a_number(&number, value, mark, self.0.header)),
                }
                Ok(())
            },
        )?;
        count_empty(empty, out);
        Ok(())
    }

    fn reduce(&self, key: &[u8], amounts: Values<'_, Self>, out: &mut Output) -> Result<()> {
        let mut total = Decimal::default();
        for amount in amounts {
            total.add(amount);
        }
        if out.is_table() {
            return out.row((key, total));
        }
        out.row((quote_for_tsv(key).as_ref(), total))
    }

    fn reduce_task(&self, groups: &mut Groups<'_, Self>, out: &mut Output) -> Result<()> {
        let SumOptions { key, value, .. } = &self.0;
        let are_named = !self.columns().is_empty() && key != value;
        let [key, value] = if are_named {
            [key.as_str(), value]
        } else {
            ["key", "sum"]
        };
        out.name_columns(&[
            Column::new(key, ColumnType::Text),
            Column::new(value, SUM_TYPE),
        ])?;
        groups.for_each(|key, amounts| self.reduce(key, amounts, out))
    }
}

/// Spaces around a bare field of CSV or TSV are padding. Around any other they are data.
#[inline(always)]
fn without_padding<'a>(field: Span<'a, [u8]>, row: &Row<'_>, column: usize) -> Span<'a, [u8]> {
    let trimmed = field.trim();
    if trimmed.len() == field.len() || row.kind(column) == FieldKind::Untyped {
        trimmed
    } else {
        field
    }
}

fn count_empty(empty: u64, out: &impl Emit<Sum>) {
    if empty > 0 {
        out.count("empty values", empty);
    }
}

#[cold]
fn not_a_typed_number(field: &[u8], column: &str) -> Error {
    let text = String::from_utf8_lossy(&field[..field.len().min(80)]);
    BadRecord(format!(
        "{text:?} in column {column:?} is not a number that has a sum; `--skip-bad N` skips such rows"
    ))
    .into()
}

#[cold]
fn not_a_number(field: &[u8], column: usize, mark: u8, has_header: bool) -> Error {
    let text = String::from_utf8_lossy(&field[..field.len().min(80)]);
    let hint = if Decimal::parse(field.into(), b',').is_some() {
        "if that is a decimal comma, pass `--decimal ,`; write no thousands separator".into()
    } else if text.contains(|c: char| c.is_ascii_digit()) {
        let mark = char::from(mark);
        format!(
            "write it as in -1234{mark}5, in at most {MAX_DIGITS} digits, with no unit or thousands separator"
        )
    } else if has_header {
        "leave a missing value empty".into()
    } else {
        "if this row names the columns, pass `--header`".into()
    };
    BadRecord(format!(
        "{text:?} in column {} is not a number; {hint}; `--skip-bad N` skips such rows",
        column + 1
    ))
    .into()
}

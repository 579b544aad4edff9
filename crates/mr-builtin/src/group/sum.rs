//! `sum`: `group` with one key and one sum, as a `Job` that writes plain lines.

use clap::Args;
use mr_formats::Needs;
use mr_job::{
    Column, ColumnType, Emit, Feed, FieldKind, Groups, Input, Job, Output, Result, Row, Span,
    Values, quote_for_tsv,
};
use serde::{Deserialize, Serialize};

use super::SUM_TYPE;
use super::amounts::Amounts;
use crate::table::{Decimal, find_in_input, needs_of};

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
pub struct Sum {
    options: SumOptions,
    needs: Needs,
}

impl Sum {
    /// The job for these columns.
    pub fn new(options: SumOptions) -> Result<Self> {
        let columns = [options.key.clone(), options.value.clone()];
        let needs = needs_of(&columns, options.header)?;
        Ok(Self { options, needs })
    }
}

impl Job for Sum {
    type Key = [u8];
    type Value = Decimal;
    const COMBINE: Option<fn(&mut Decimal, Decimal)> = Some(Decimal::add);
    const IS_DETERMINISTIC: bool = true;
    const HEAP_BYTES: Option<fn(&Decimal) -> usize> = Some(Decimal::heap_bytes);

    fn feed(&self) -> Feed {
        self.needs.feed
    }

    fn columns(&self) -> Vec<String> {
        self.needs.columns.clone()
    }

    fn is_quick(&self) -> bool {
        true
    }

    fn version(&self) -> Option<&str> {
        Some(release!("sum"))
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let key = find_in_input(&input, &self.options.key)?;
        let value = find_in_input(&input, &self.options.value)?;
        let amounts = Amounts::new(&input, value, &self.options.value)?;
        let mut empty = 0;
        if let Some(batch) = input.batch()?
            && let Some(names) = batch.text(key).filter(|names| names.is_utf8())
            && let Some(numbers) = &amounts.exact
        {
            for (row, &units) in numbers.units.iter().enumerate() {
                match units {
                    Some(units) => out.emit(names.get(row), Decimal::new(units, numbers.scale)),
                    None => empty += 1,
                }
            }
            count_empty(empty, out);
            return Ok(());
        }
        input.rows(
            #[inline(always)]
            |row| {
                // As text, since one key in two encodings would have two sums.
                let name = row.text(key)?.to_bytes();
                match amounts.read(row)? {
                    Some(amount) => out.emit(without_padding(name, row, key), amount),
                    None => {
                        // A row that is too short for the column is bad.
                        row.text(value)?;
                        empty += 1;
                    }
                }
                Ok(())
            },
        )?;
        count_empty(empty, out);
        Ok(())
    }

    fn reduce(&self, key: &[u8], mut amounts: Values<'_, Self>, out: &mut Output) -> Result<()> {
        let mut total = amounts.next().unwrap_or_default();
        for amount in amounts {
            total.add(amount);
        }
        if out.is_table() {
            return out.row((key, total));
        }
        out.row((quote_for_tsv(key).as_ref(), total))
    }

    fn reduce_task(&self, groups: &mut Groups<'_, Self>, out: &mut Output) -> Result<()> {
        let SumOptions { key, value, .. } = &self.options;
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

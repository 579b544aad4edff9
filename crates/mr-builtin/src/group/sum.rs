//! `sum`: `group` with one key and one sum, as a `Job` that writes plain lines.

use clap::Args;
use mr_formats::Needs;
use mr_job::{
    Column, ColumnType, Emit, Feed, Groups, Input, Job, Output, Result, Values, quote_for_tsv,
};
use serde::{Deserialize, Serialize};

use super::SUM_TYPE;
use super::grouper::{Grouper, Rules, StateSource};
use super::state::State;
use crate::table::{Decimal, needs_of};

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
    grouper: Grouper,
}

impl Sum {
    /// The job for these columns.
    pub fn new(options: SumOptions) -> Result<Self> {
        let columns = [options.key.clone(), options.value.clone()];
        let needs = needs_of(&columns, options.header)?;
        let grouper = Grouper {
            keys: vec![options.key.clone()],
            sources: vec![StateSource::Amount(options.value.clone())],
            rules: Rules::Sum,
        };
        Ok(Self {
            options,
            needs,
            grouper,
        })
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
        let pairs = self.grouper.read(&input)?;
        for index in 0..pairs.keys.len() {
            if let State::Number(amount) = pairs.states[0].get(index) {
                out.emit(pairs.keys.get(index), amount);
            }
        }
        if pairs.missing > 0 {
            out.count("empty values", pairs.missing as u64);
        }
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

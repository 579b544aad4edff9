//! Groups the rows of a table, and aggregates each group.

mod amounts;
mod buckets;
mod columns;
mod grouper;
mod options;
mod pairs;
mod results;
mod rows;
mod stages;
mod state;
mod sum;

use mr_flow::{Ending, Flow, Pipeline};
use mr_formats::{Extent, Needs, OutputFormat, Survey};
use mr_job::{Column, ColumnType, Result, ensure};
use serde::{Deserialize, Serialize};

use grouper::{Grouper, Rules};
pub use options::{Aggregate, Aggregates, GroupOptions};
use state::State;
pub use sum::{Sum, SumOptions};

use crate::table::{Table, TableOutput, hint_if_missing, needs_of};

const MAX_PRECISION: u8 = 38;
/// All files of one table need one type, before any sum is known. A sum that Parquet cannot hold in
/// this one is refused, and never rounded.
const SUM_TYPE: ColumnType = ColumnType::Decimal {
    precision: MAX_PRECISION,
    scale: 18,
};

/// A grouping that is fitted to its input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupPlan {
    options: GroupOptions,
    is_untyped: bool,
    /// The columns in which JSON Lines or Parquet has numbers, as the user named them.
    with_numbers: Vec<String>,
    /// For each key, whether its values have no declared type.
    are_bare: Vec<bool>,
    decimal_mark: u8,
    output: TableOutput,
}

impl GroupOptions {
    /// The columns that are read.
    fn columns(&self) -> Vec<String> {
        let mut columns = self.by.clone();
        for aggregate in &self.aggregates.0 {
            let column = aggregate.parts().1;
            columns.extend(column.filter(|name| !columns.contains(name)).cloned());
        }
        columns
    }

    fn needs(&self) -> Result<Needs> {
        needs_of(&self.columns(), self.header)
    }
}

impl GroupPlan {
    /// Looks at the input.
    pub fn new(options: GroupOptions, survey: &Survey) -> Result<Self> {
        let aggregates = &options.aggregates.0;
        ensure!(!options.by.is_empty(), "name a column with `--by`");
        ensure!(
            options.top.is_none() || !aggregates.is_empty(),
            "`--top` ranks by the first aggregate, so add one, such as `--count`"
        );
        let look = |extent| {
            let outlines = survey.outlines("", options.needs()?, extent)?;
            Table::with_columns(&outlines, &options.columns())
        };
        let mut table = look(Extent::Sample).map_err(|error| {
            let names = aggregates
                .iter()
                .filter_map(|aggregate| aggregate.parts().1);
            let hint = "an aggregate takes one column, so repeat it, as in `--sum a --sum b`";
            hint_if_missing(error, names.filter(|name| name.contains(',')), hint)
        })?;
        if TableOutput::format(survey, &table) == OutputFormat::Parquet {
            // Its types must hold the values of every file.
            table = look(Extent::Whole)?;
        }
        for aggregate in aggregates {
            if let Aggregate::Min(name) | Aggregate::Max(name) = aggregate {
                table.check_order(name);
            }
        }
        let keys = options
            .by
            .iter()
            .map(|name| table.copy_of(&table.column(name)));
        let computed = aggregates
            .iter()
            .map(|aggregate| column_of(aggregate, &table));
        let mut with_numbers = options.columns();
        with_numbers.retain(|name| table.digits(&table.column(name).name).is_some());
        Ok(Self {
            with_numbers,
            are_bare: options.by.iter().map(|name| table.is_bare(name)).collect(),
            output: TableOutput::new(survey, &table, keys.chain(computed).collect())?,
            is_untyped: table.is_untyped,
            decimal_mark: survey.inputs.reading.decimal.unwrap_or(b'.'),
            options,
        })
    }

    /// The flow that groups.
    pub fn build(self) -> Result<Pipeline> {
        Pipeline::new(|flow| self.describe(flow))
    }

    fn describe(self, flow: Flow<'_>) -> Result<Ending<'_>> {
        flow.set_version(release!("group"));
        flow.promise_determinism();
        let rules = Rules::Group {
            is_untyped: self.is_untyped,
            with_numbers: self.with_numbers.clone(),
        };
        let grouper = Grouper::new(&self.options, rules);
        let pieces = flow.read(self.options.needs()?).described_as("read");
        Ok(match grouper.sources.len() {
            0 | 1 => self.group::<[State; 1]>(pieces, grouper),
            2 => self.group::<[State; 2]>(pieces, grouper),
            3 => self.group::<[State; 3]>(pieces, grouper),
            4..=6 => self.group::<[State; 6]>(pieces, grouper),
            _ => self.group::<Vec<State>>(pieces, grouper),
        })
    }
}

/// The output's column for an aggregate.
fn column_of(aggregate: &Aggregate, table: &Table) -> Column {
    let (function, Some(name)) = aggregate.parts() else {
        return Column::new(aggregate.parts().0, ColumnType::Int);
    };
    let read = table.column(name);
    let digits = table.digits(&read.name).unwrap_or_default();
    let column_type = match (aggregate, &read.column_type) {
        (Aggregate::Count | Aggregate::Distinct(_), _) => ColumnType::Int,
        (Aggregate::Mean(_), _) => ColumnType::Double,
        (_, read) if table.is_untyped && read.is_number() => SUM_TYPE,
        (Aggregate::Min(_) | Aggregate::Max(_), _) => table.copy_of(&read).column_type,
        // A double would round the sum of JSON's fractions.
        (Aggregate::Sum(_), ColumnType::Double) if !digits.has_floats() => {
            digits.decimal().unwrap_or(SUM_TYPE)
        }
        (Aggregate::Sum(_), read) if read.is_number() => read.unite(&ColumnType::WIDE_INT),
        (Aggregate::Sum(_), _) => SUM_TYPE,
    };
    Column::new(format!("{function}_{}", read.name), column_type)
}

//! Sorting lines, or the rows of a table.

use clap::Args;
use mr_flow::{Ending, Flow, Pipeline};
use mr_formats::{Needs, Survey, is_parquet};
use mr_job::{Emit, Feed, Input, Job, Output, Partition, Result, Values, lines};
use serde::{Deserialize, Serialize};

use crate::table::{KeyedRows, PackedValues, TableKey, TableLayout, TableOutput, hint_if_missing};

/// Writes the input's lines in byte order, across the output files in name order.
pub struct Sort;

impl Job for Sort {
    type Key = [u8];
    type Value = ();
    const PARTITION: Partition<Self> = Partition::Range;

    fn feed(&self) -> Feed {
        Feed::Blocks
    }

    fn rejects_records(&self) -> bool {
        false
    }

    fn is_quick(&self) -> bool {
        true
    }

    fn version(&self) -> Option<&str> {
        Some(release!("sort"))
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        lines(input.bytes()).for_each(|line| out.emit(line, ()));
        Ok(())
    }

    fn reduce(&self, line: &[u8], mut copies: Values<'_, Self>, out: &mut Output) -> Result<()> {
        copies.try_for_each(|()| out.row(line))
    }
}

/// Sort lines in byte order, or a table by its columns, across the output files in name order
#[derive(Args, Clone, Debug, Default, Serialize, Deserialize)]
pub struct SortOptions {
    /// Sort a table by these columns, each a name or a number from 1, and downwards with :desc
    #[arg(long, value_name = "COLUMN[:desc],...", value_delimiter = ',')]
    pub by: Vec<String>,
    /// Write each different line or row once
    #[arg(long)]
    pub unique: bool,
    /// Write only the first N lines or rows
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    /// The first row of each file names the columns; without --by, sort by all of them
    #[arg(long)]
    pub header: bool,
}

/// A sort that is fitted to its input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SortPlan {
    /// It is `None` if lines are sorted.
    table: Option<TableSort>,
    unique: bool,
    limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct TableSort {
    layout: TableLayout,
    /// For each key, whether it sorts downwards. Keys beyond these do not.
    descending: Vec<bool>,
    output: TableOutput,
}

impl SortPlan {
    /// Looks at the input, if that is a table.
    pub fn new(options: SortOptions, survey: &Survey) -> Result<Self> {
        let SortOptions {
            by,
            unique,
            limit,
            header,
        } = options;
        let has_no_lines = survey
            .files("")
            .first()
            .is_some_and(|&file| is_parquet(&survey.inputs.files.describe(file).name, &[]));
        let mut table = None;
        if !by.is_empty() || header || has_no_lines {
            let (names, descending): (Vec<_>, _) = by.iter().map(|key| parse_key(key)).unzip();
            let (layout, input) =
                TableLayout::survey(survey, "", &names, header).map_err(|error| {
                    let suspects = names.iter().filter(|name| name.contains([':', ' ']));
                    hint_if_missing(error, suspects, "to sort downwards, write `COLUMN:desc`")
                })?;
            names.iter().for_each(|name| input.check_order(name));
            let columns = input.columns.iter().map(|column| input.copy_of(column));
            table = Some(TableSort {
                layout,
                descending,
                output: TableOutput::new(survey, &input, columns.collect())?,
            });
        }
        Ok(Self {
            table,
            unique,
            limit,
        })
    }

    /// Whether [`Sort`] does all that is asked.
    pub fn is_plain(&self) -> bool {
        self.table.is_none() && !self.unique && self.limit.is_none()
    }

    /// The flow that sorts.
    pub fn build(self) -> Result<Pipeline> {
        Pipeline::new(|flow| Ok(self.describe(flow)))
    }

    fn describe(mut self, flow: Flow<'_>) -> Ending<'_> {
        flow.set_version(release!("sort"));
        flow.promise_determinism();
        match self.table.take() {
            Some(table) => self.sort_rows(flow, table),
            None => self.sort_lines(flow),
        }
    }

    fn sort_lines(self, flow: Flow<'_>) -> Ending<'_> {
        let needs = Needs {
            rejects_records: false,
            is_quick: true,
            ..Feed::Blocks.into()
        };
        let all = flow.read(needs).described_as("read");
        let all = all.flat_map(|input| lines(input.bytes()));
        let mut lines = all.map(|line| line.get()).boxed();
        if self.unique {
            lines = lines.distinct();
        }
        match self.limit {
            Some(limit) => lines.bottom(limit, |line| *line).write_lines(),
            None => lines.sort().write_lines(),
        }
    }

    fn sort_rows<'a>(self, flow: Flow<'a>, table: TableSort) -> Ending<'a> {
        let TableSort {
            mut layout,
            descending,
            output,
        } = table;
        let step = format!("sort by {}", layout.key_names());
        // Equal rows must be packed alike, whatever their neighbours are.
        layout.keeps_values_apart = self.unique;
        let unique = self.unique;
        let rows = flow
            .read(layout.needs())
            .described_as("read")
            .prepared_in_parts(move |input, give| {
                read_rows(&input, &layout, &descending, unique, give)
            })
            .flat_map(KeyedRows::iter);
        let sorted = if unique {
            let once = rows.map(|(key, _)| key).distinct();
            let once = once.map(|key| key.0.get()).described_as("distinct");
            let sorted = match self.limit {
                Some(limit) => once.bottom(limit, |key| *key),
                None => once.sort(),
            };
            sorted.map(fields_in_key).boxed()
        } else {
            let rows = rows.map(|(TableKey(key), fields)| SortedRow {
                key: key.get(),
                fields,
            });
            let sorted = match self.limit {
                Some(limit) => rows.bottom(limit, |row| row.key),
                None => rows.sort_by(|row| row.key),
            };
            sorted.map(|row| row.fields).boxed()
        };
        output.write(sorted.described_as(&step), |fields, out| {
            out.build_row(|row| fields.add_to(row))
        })
    }
}

/// A column's name, and whether it sorts downwards.
fn parse_key(key: &str) -> (String, bool) {
    match key.rsplit_once(':') {
        Some((name, way)) if way.eq_ignore_ascii_case("desc") => (name.into(), true),
        Some((name, way)) if way.eq_ignore_ascii_case("asc") => (name.into(), false),
        _ => (key.into(), false),
    }
}

/// A row, which needs its key only until it is shuffled.
#[derive(Serialize, Deserialize)]
struct SortedRow<'a> {
    #[serde(skip)]
    key: &'a [u8],
    #[serde(borrow)]
    fields: PackedValues<'a>,
}

/// The key of a row is its order. If only equal rows may share a key, its values follow there, and then
/// where those start.
fn read_rows(
    input: &Input<'_>,
    layout: &TableLayout,
    descending: &[bool],
    unique: bool,
    give: &mut dyn FnMut(&KeyedRows) -> Result<()>,
) -> Result<()> {
    let reader = layout.reader(input)?;
    KeyedRows::read(input, &reader, give, |row, rows| {
        let write_key = |out: &mut Vec<u8>| {
            let start = out.len();
            reader.for_each_key(row, |index, value| {
                let is_descending = descending.get(index) == Some(&true);
                value.write_order(reader.mark, is_descending, out);
            });
            if unique {
                let order_len = (out.len() - start) as u32;
                reader.pack(row, out);
                out.extend(order_len.to_le_bytes());
            }
            true
        };
        rows.push(write_key, |out| {
            if !unique {
                reader.pack(row, out);
            }
        });
    })
}

fn fields_in_key(key: &[u8]) -> PackedValues<'_> {
    let (key, order_len) = key.split_last_chunk().expect("it was written");
    PackedValues(&key[u32::from_le_bytes(*order_len) as usize..])
}

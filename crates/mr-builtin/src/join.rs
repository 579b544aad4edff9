//! Joins two tables on some of their columns.

use clap::{Args, ValueEnum};
use mr_flow::{Data, Ending, Flow, Pipeline, Steps};
use mr_formats::{Survey, find_column};
use mr_job::{ColumnType, Input, Result, Row, RowBuilder, ensure};
use serde::{Deserialize, Serialize};

use crate::table::{
    Equality, KeyedRows, LayoutKey, PackedValues, RowReader, TableKey, TableLayout, TableOutput,
    hint_if_missing, push_sized,
};

const LEFT: &str = "left";
const RIGHT: &str = "right";
/// It keeps rows with a null in their key apart from all others. A key has one of these forms:
///
/// - With a null in any column: this mark, and then `l` or `r` for the row's side.
/// - Of one column: the value's text, after one more mark if that text starts with the mark.
/// - Of several columns: each value but the last follows its length. A long length starts with the same
///   byte as the mark, but has eight more.
const NULL_MARK: u8 = 0xff;

/// Join two tables, LEFT and RIGHT, on some of their columns; put the smaller on the right
#[derive(Args, Clone, Debug, Default, Serialize, Deserialize)]
pub struct JoinOptions {
    /// The columns whose values must be equal, each a name or a number from 1
    #[arg(
        long,
        value_name = "COLUMN,...",
        value_delimiter = ',',
        required = true
    )]
    pub on: Vec<String>,
    /// Those of the right table, if they differ
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    pub right_on: Vec<String>,
    /// Which rows are written
    #[arg(long, value_enum, default_value_t)]
    pub how: How,
    /// The first row of each file names the columns
    #[arg(long)]
    pub header: bool,
}

/// Which rows a join writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum How {
    /// Each pair of rows that match
    #[default]
    Inner,
    /// Those, and each left row without a match
    Left,
    /// Those, and each right row without a match
    Full,
    /// Each left row that has a match, once
    Semi,
    /// Each left row without a match
    Anti,
}

/// A join that is fitted to its inputs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JoinPlan {
    how: How,
    left: TableLayout,
    right: TableLayout,
    /// For each key, whether either side has typed numbers in it.
    has_numbers: Vec<bool>,
    output: TableOutput,
}

impl JoinPlan {
    /// The names of its inputs.
    pub const INPUTS: &[&str] = &[LEFT, RIGHT];

    /// Looks at both tables.
    pub fn new(options: JoinOptions, survey: &Survey) -> Result<Self> {
        let JoinOptions {
            on,
            mut right_on,
            how,
            header,
        } = options;
        let shares_names = right_on.is_empty();
        if shares_names {
            right_on.clone_from(&on);
        }
        ensure!(!on.is_empty(), "name a column with `--on`");
        ensure!(
            on.len() == right_on.len(),
            "`--on` and `--right-on` must name as many columns, and they name {} and {}",
            on.len(),
            right_on.len()
        );
        let (left, mut left_table) = TableLayout::survey(survey, LEFT, &on, header)?;
        let (mut right, right_table) = TableLayout::survey(survey, RIGHT, &right_on, header)
            .map_err(|error| {
                let hint = "if the right table calls it otherwise, pass `--right-on`";
                hint_if_missing(error, on.iter().filter(|_| shares_names), hint)
            })?;

        let mut columns =
            Vec::from_iter(left_table.columns.iter().map(|own| left_table.copy_of(own)));
        let mut has_numbers = Vec::new();
        for (own, other) in left.keys.iter().zip(&right.keys) {
            has_numbers.push(own.has_numbers || other.has_numbers);
            check_spelling(own, other);
            if own.field.is_some() || other.field.is_some() {
                continue;
            }
            // One column of the output stands for both.
            right.carried.retain(|&index| index != other.index);
            if how == How::Full {
                let united = &mut columns[own.index].column_type;
                let own_digits = left_table.digits(&own.column.name).unwrap_or_default();
                let other_digits = right_table.digits(&other.column.name).unwrap_or_default();
                let both = united.unite(&right_table.copy_of(&other.column).column_type);
                *united = own_digits.unite(other_digits).widen(both);
            }
        }
        if matches!(how, How::Semi | How::Anti) {
            right.carried.clear();
        }

        let left_names = left_table.names();
        for &index in &right.carried {
            let mut column = right_table.copy_of(&right_table.columns[index]);
            // Many tools take names that differ only in case for one.
            if find_column(&left_names, &column.name).is_ok() {
                column.name += "_right";
            }
            columns.push(column);
        }
        left_table.has_header |= right_table.has_header && !right.carried.is_empty();
        left_table.format = left_table.format.or(right_table.format);
        Ok(Self {
            output: TableOutput::new(survey, &left_table, columns)?,
            how,
            left,
            right,
            has_numbers,
        })
    }

    /// The flow that joins.
    pub fn build(self) -> Result<Pipeline> {
        Pipeline::new(|flow| Ok(self.describe(flow)))
    }

    fn describe(mut self, flow: Flow<'_>) -> Ending<'_> {
        flow.set_version(release!("join"));
        flow.promise_determinism();
        let padding = self.padding();
        let how = self.how;
        if how == How::Full {
            // A right row without a match gives its keys to the left's columns.
            self.right.keeps_values_apart = true;
            self.right
                .carried
                .extend(self.right.keys.iter().map(|key| key.index));
        }
        let keeps_left_nulls = matches!(how, How::Left | How::Full | How::Anti);
        let left = self.read(&flow, LEFT, &self.left, keeps_left_nulls);
        let right = self.read(&flow, RIGHT, &self.right, how == How::Full);
        match how {
            How::Inner => self.write(left.join(right), move |(_, (left, right)), row| {
                left.add_to(row);
                right.add_to(row);
            }),
            How::Left => self.write(left.left_join(right), move |(_, (left, right)), row| {
                left.add_to(row);
                match right {
                    Some(right) => right.add_to(row),
                    None => padding.add_right(None, row),
                }
            }),
            How::Full => self.write(left.full_join(right), move |(_, (left, right)), row| {
                match (left, right) {
                    (Some(left), _) => left.add_to(row),
                    (None, Some(right)) => padding.add_left(right, row),
                    (None, None) => unreachable!("a pair has a side"),
                }
                padding.add_right(right, row);
            }),
            How::Semi | How::Anti => {
                let keys = right.map(|(key, _)| key);
                let kept = match how {
                    How::Semi => left.semi_join(keys),
                    _ => left.anti_join(keys),
                };
                self.write(kept, |(_, left), row| left.add_to(row))
            }
        }
    }

    fn write<'a, T: 'a>(
        &self,
        joined: Data<'a, T>,
        build: impl Fn(T, &mut RowBuilder) + Send + Sync + 'static,
    ) -> Ending<'a> {
        let joined = joined.described_as(&format!("join on {}", self.left.key_names()));
        self.output.write(joined, move |item, out| {
            out.build_row(|row| build(item, row))
        })
    }

    fn padding(&self) -> Padding {
        let mut left_keys = vec![None; self.left.carried.len()];
        for (key, (own, other)) in self.left.keys.iter().zip(&self.right.keys).enumerate() {
            if own.field.is_none() && other.field.is_none() {
                left_keys[own.index] = Some(key);
            }
        }
        Padding {
            left_keys,
            right_width: self.right.carried.len(),
        }
    }

    /// The rows of one side. A row with a null key matches none, so it is dropped unless `keeps_nulls`.
    fn read<'a>(
        &self,
        flow: &Flow<'a>,
        tag: &'static str,
        layout: &TableLayout,
        keeps_nulls: bool,
    ) -> Data<'a, KeyedRow<'a>, impl Steps<'a, Out = KeyedRow<'a>> + use<'a>> {
        let null_key: &[u8] = match tag {
            LEFT => &[NULL_MARK, b'l'],
            _ => &[NULL_MARK, b'r'],
        };
        let null_key = keeps_nulls.then_some(null_key);
        let layout = layout.clone();
        let has_numbers = self.has_numbers.clone();
        flow.input(tag)
            .read(layout.needs())
            .described_as(&format!("read {tag}"))
            .prepared_in_parts(move |input, give| {
                read_side(&input, &layout, &has_numbers, null_key, give)
            })
            .flat_map(KeyedRows::iter)
    }
}

/// Warns of keys of CSV or TSV that may be one number in two spellings, as pandas writes `1.0` for 1 in
/// a column with gaps.
fn check_spelling(left: &LayoutKey, right: &LayoutKey) {
    let types = [&left.column.column_type, &right.column.column_type];
    let are_untyped = !left.has_numbers && !right.has_numbers;
    if are_untyped && types.contains(&&ColumnType::Int) && types.contains(&&ColumnType::Double) {
        tracing::warn!(
            "the key {:?} has whole numbers in one table and fractions in the other; CSV and TSV \
             are joined by spelling, so `1.0` does not match `1`",
            left.column.name
        );
    }
}

type KeyedRow<'a> = (TableKey<'a>, PackedValues<'a>);

/// A row with a null in its key gets `null_key`, or else is left out.
fn read_side(
    input: &Input<'_>,
    layout: &TableLayout,
    has_numbers: &[bool],
    null_key: Option<&[u8]>,
    give: &mut dyn FnMut(&KeyedRows) -> Result<()>,
) -> Result<()> {
    let reader = layout.reader(input)?;
    KeyedRows::read(
        input,
        &reader,
        give,
        #[inline(always)]
        |row, rows| {
            rows.push(
                #[inline(always)]
                |out| {
                    let start = out.len();
                    let has_null = write_key(&reader, row, has_numbers, out);
                    if has_null {
                        out.truncate(start);
                        out.extend_from_slice(null_key.unwrap_or_default());
                    }
                    !has_null || null_key.is_some()
                },
                #[inline(always)]
                |out| reader.pack(row, out),
            );
        },
    )
}

/// Appends the texts of a row's keys, and tells whether one is null. Their kinds are left out, since the
/// two sides' formats may differ.
#[inline(always)]
fn write_key(reader: &RowReader, row: &Row<'_>, has_numbers: &[bool], out: &mut Vec<u8>) -> bool {
    let mut has_null = false;
    reader.for_each_key(
        row,
        #[inline(always)]
        |index, value| {
            has_null |= value.is_null();
            let equality = Equality {
                has_numbers: has_numbers[index],
                mark: reader.mark,
            };
            if index + 1 < has_numbers.len() {
                return push_sized(out, |out| equality.write(value, out));
            }
            if index == 0 && value.text.first() == Some(&NULL_MARK) {
                out.push(NULL_MARK);
            }
            equality.write(value, out);
        },
    );
    has_null
}

/// How the side of a row that has no match is filled in.
struct Padding {
    /// For each left column, the index of the key that it is.
    left_keys: Vec<Option<usize>>,
    right_width: usize,
}

impl Padding {
    /// Adds nulls, but for the keys, which the right row has after its own values.
    fn add_left(&self, right: PackedValues<'_>, row: &mut RowBuilder) {
        for key in &self.left_keys {
            match key.and_then(|key| right.skip(self.right_width).nth(key)) {
                Some(part) => part.add_to(row),
                None => row.push_null(),
            }
        }
    }

    /// Adds the values of a right row without those keys, or else nulls.
    fn add_right(&self, mut right: Option<PackedValues<'_>>, row: &mut RowBuilder) {
        for _ in 0..self.right_width {
            match right.as_mut().and_then(Iterator::next) {
                Some(part) => part.add_to(row),
                None => row.push_null(),
            }
        }
    }
}

//! Reads the pairs of a piece column by column. Integers and decimals of a batch never become text here.

use mr_formats::write_integer;
use mr_job::{Batch, ExactNumbers, Grid, GridColumn, Input, Result, TextColumn};

use super::amounts::parse_amounts;
use super::buckets::Buckets;
use super::grouper::{Grouper, Rules, StateSource};
use super::pairs::{DistinctColumn, PiecePairs, StateColumn};
use super::state::State;
use crate::table::{ByteStrings, ColumnReader, Value, ValueIdentity, find_in_input, write_whole};

/// It gives `None` if the piece has no columns, or if a value may be bad. Reading it row by row then
/// ties any error to its row.
pub(super) fn read_columns(grouper: &Grouper, input: &Input<'_>) -> Result<Option<PiecePairs>> {
    let columns = if let Some(batch) = input.batch()? {
        ColumnView::Batch(batch)
    } else if let Some(grid) = input.grid()? {
        ColumnView::Grid(grid)
    } else {
        return Ok(None);
    };
    let piece = PieceColumns {
        grouper,
        input,
        rows: columns.height(),
        columns,
    };
    piece.read_pairs()
}

enum ColumnView<'a> {
    Batch(&'a Batch),
    Grid(Grid<'a>),
}

impl ColumnView<'_> {
    fn height(&self) -> usize {
        match self {
            Self::Batch(batch) => batch.len(),
            Self::Grid(grid) => grid.height(),
        }
    }
}

/// Each of its methods gives `None` if the piece must be read row by row.
struct PieceColumns<'a> {
    grouper: &'a Grouper,
    input: &'a Input<'a>,
    columns: ColumnView<'a>,
    rows: usize,
}

impl PieceColumns<'_> {
    fn read_pairs(&self) -> Result<Option<PiecePairs>> {
        let mut key_columns = Vec::new();
        for name in &self.grouper.keys {
            let Some(column) = self.key_column(name)? else {
                return Ok(None);
            };
            key_columns.push(column);
        }

        let mut states = Vec::new();
        let mut distinct = Vec::new();
        for source in &self.grouper.sources {
            if let StateSource::Distinct(name) = source {
                let Some(column) = self.key_column(name)? else {
                    return Ok(None);
                };
                distinct.push(DistinctColumn {
                    state: states.len() as u32,
                    values: keys_of(&[column], 0..self.rows),
                });
            }
            let column = match source {
                StateSource::Amount(name) => self.amounts(name)?,
                StateSource::Extreme(name, _) => self.extremes(name)?,
                _ => source.unread_column(&states, self.rows),
            };
            let Some(column) = column else {
                return Ok(None);
            };
            states.push(column);
        }

        let missing = states.first().map_or(0, StateColumn::count_nulls);
        let keys = if distinct.is_empty() {
            self.fold_rows(&key_columns, &mut states)
        } else {
            keys_of(&key_columns, 0..self.rows)
        };
        Ok(Some(PiecePairs {
            keys,
            states,
            distinct,
            missing,
        }))
    }

    /// Folds the states of rows that share a key, if many do. It gives the keys of those that are left.
    fn fold_rows(
        &self,
        key_columns: &[KeyColumn<'_>],
        states: &mut Vec<StateColumn>,
    ) -> ByteStrings {
        let mut keys = None;
        let buckets = buckets_by_codes(key_columns, self.rows)
            .or_else(|| Buckets::of_keys(keys.insert(keys_of(key_columns, 0..self.rows))));
        let folds = self.grouper.sources.iter().map(StateSource::fold);
        match buckets.and_then(|buckets| buckets.fold(states, folds)) {
            Some(folded) => {
                *states = folded.states;
                keys_of(key_columns, folded.rows.into_iter())
            }
            None => keys.unwrap_or_else(|| keys_of(key_columns, 0..self.rows)),
        }
    }

    fn exact_numbers(&self, name: &str) -> Result<Option<ExactNumbers>> {
        Ok(match self.columns {
            ColumnView::Batch(batch) => batch.exact_numbers(find_in_input(self.input, name)?),
            ColumnView::Grid(_) => None,
        })
    }

    fn texts(&self, name: &str) -> Result<Option<Texts<'_>>> {
        Ok(match &self.columns {
            ColumnView::Batch(_) => Some(Texts::InBatch(self.grouper.reader(self.input, name)?)),
            ColumnView::Grid(grid) => grid
                .column(find_in_input(self.input, name)?)
                .map(Texts::InGrid),
        })
    }

    fn amounts(&self, name: &str) -> Result<Option<StateColumn>> {
        if let Some(numbers) = self.exact_numbers(name)? {
            return Ok(Some(StateColumn::Exact(numbers)));
        }
        let index = find_in_input(self.input, name)?;
        let mark = self.input.decimal_mark()?;
        Ok(match &self.columns {
            ColumnView::Batch(batch) => batch
                .text(index)
                .and_then(|texts| parse_amounts(self.rows, mark, |row| texts.get(row))),
            ColumnView::Grid(grid) => grid
                .column(index)
                .and_then(|fields| parse_amounts(self.rows, mark, |row| fields.get(row).text)),
        })
    }

    fn extremes(&self, name: &str) -> Result<Option<StateColumn>> {
        if let Some(numbers) = self.exact_numbers(name)? {
            return Ok(Some(StateColumn::Exact(numbers)));
        }
        let mark = self.input.decimal_mark()?;
        Ok(self.texts(name)?.map(|texts| {
            let states = (0..self.rows).map(|row| State::extreme(texts.value(row), mark));
            StateColumn::Any(states.collect())
        }))
    }

    fn key_column(&self, name: &String) -> Result<Option<KeyColumn<'_>>> {
        let grouper = self.grouper;
        let values = match self
            .exact_numbers(name)?
            .filter(|numbers| numbers.scale == 0)
        {
            Some(integers) if grouper.is_untyped() => KeyValues::UntypedIntegers(integers.units),
            Some(integers) => KeyValues::Integers(integers.units),
            None => match self.texts(name)? {
                Some(texts) if texts.are_utf8() || !matches!(grouper.rules, Rules::Sum) => {
                    KeyValues::Texts(texts)
                }
                _ => return Ok(None),
            },
        };
        let identity = grouper.identity(self.input, name)?;
        Ok(Some(KeyColumn { values, identity }))
    }
}

enum Texts<'a> {
    InBatch(ColumnReader),
    InGrid(GridColumn<'a>),
}

impl Texts<'_> {
    #[inline(always)]
    fn value(&self, row: usize) -> Value<'_> {
        match self {
            Self::InBatch(reader) => reader.value_at(row),
            Self::InGrid(fields) => {
                let field = fields.get(row);
                Value::of_field(field.text, || field.is_quoted)
            }
        }
    }

    fn are_utf8(&self) -> bool {
        match self {
            Self::InBatch(reader) => reader.in_batch().is_some_and(TextColumn::is_utf8),
            Self::InGrid(_) => true,
        }
    }
}

/// A column whose equal values come together.
struct KeyColumn<'a> {
    values: KeyValues<'a>,
    identity: ValueIdentity,
}

enum KeyValues<'a> {
    Integers(Vec<Option<i64>>),
    /// Integers that must equal the same digits in CSV or TSV.
    UntypedIntegers(Vec<Option<i64>>),
    Texts(Texts<'a>),
}

impl KeyColumn<'_> {
    #[inline(always)]
    fn write(&self, row: usize, out: &mut Vec<u8>) {
        match &self.values {
            KeyValues::Integers(integers) => match integers[row] {
                Some(integer) => write_whole(integer, out),
                None => self.write_null(out),
            },
            KeyValues::UntypedIntegers(integers) => match integers[row] {
                Some(integer) => write_integer(integer, out),
                None => self.write_null(out),
            },
            KeyValues::Texts(texts) => self.identity.write(texts.value(row), out),
        }
    }

    #[inline(never)]
    fn write_null(&self, out: &mut Vec<u8>) {
        self.identity.write(Value::null(), out);
    }
}

fn keys_of(columns: &[KeyColumn<'_>], rows: impl ExactSizeIterator<Item = usize>) -> ByteStrings {
    let mut keys = ByteStrings::with_capacity(rows.len());
    for row in rows {
        keys.push_parts(
            columns,
            #[inline(always)]
            |column, out| column.write(row, out),
        );
    }
    keys
}

/// A bucket for each row, if the columns show without a look at any text that the piece has few keys.
fn buckets_by_codes(columns: &[KeyColumn<'_>], rows: usize) -> Option<Buckets> {
    let mut buckets = Buckets::new(rows);
    for column in columns {
        match &column.values {
            KeyValues::Integers(integers) | KeyValues::UntypedIntegers(integers) => {
                buckets.divide_by_integers(integers)?;
            }
            KeyValues::Texts(Texts::InBatch(reader)) => {
                let texts = reader.in_batch()?;
                if !texts.is_constant() {
                    let (codes, count) = texts.codes()?;
                    buckets.divide(codes.iter().copied(), count)?;
                }
            }
            KeyValues::Texts(Texts::InGrid(_)) => return None,
        }
    }
    Some(buckets)
}

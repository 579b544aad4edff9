//! Reads the pairs of a piece row by row, which ties an error to its row.

use mr_job::{Input, Result, Row};

use super::amounts::Amounts;
use super::grouper::{Grouper, Rules, StateSource};
use super::pairs::{DistinctColumn, PiecePairs, StateColumn};
use super::state::State;
use crate::table::{ByteStrings, ColumnReader, ValueIdentity, find_in_input};

/// Room is made at first for as many rows as a piece would have if they were this long.
const LIKELY_ROW_BYTES: usize = 32;

pub(super) fn read_rows(grouper: &Grouper, input: &Input<'_>) -> Result<PiecePairs> {
    let mut reader = PairReader::new(grouper, input)?;
    input.rows(
        #[inline(always)]
        |row| reader.add(row),
    )?;
    Ok(reader.finish(grouper))
}

struct PairReader<'g> {
    key_readers: Vec<IdentityReader>,
    keys: ByteStrings,
    /// The states that differ from row to row.
    states: Vec<(StateReader<'g>, Vec<State>)>,
    distinct: Vec<(IdentityReader, DistinctColumn)>,
    /// The columns in which every row must have text, and the last of them.
    required: Vec<usize>,
    last_required: Option<usize>,
}

/// A column whose equal values come together.
struct IdentityReader {
    column: ColumnReader,
    identity: ValueIdentity,
}

impl IdentityReader {
    #[inline(always)]
    fn write(&self, row: &Row<'_>, out: &mut Vec<u8>) {
        self.identity.write(self.column.value(row), out);
    }
}

enum StateReader<'g> {
    Amount(Amounts<'g>),
    Extreme { column: ColumnReader, mark: u8 },
}

impl<'g> PairReader<'g> {
    fn new(grouper: &'g Grouper, input: &Input<'_>) -> Result<Self> {
        let capacity = match input.batch()? {
            Some(batch) => batch.len(),
            None => input.bytes().len() / LIKELY_ROW_BYTES,
        };
        let key_reader = |name: &String| -> Result<IdentityReader> {
            Ok(IdentityReader {
                column: grouper.reader(input, name)?,
                identity: grouper.identity(input, name)?,
            })
        };
        let mut required = Vec::new();
        for name in &grouper.keys {
            required.push(find_in_input(input, name)?);
        }
        let mut states = Vec::new();
        let mut distinct = Vec::new();
        for (index, source) in grouper.sources.iter().enumerate() {
            let reader = match source {
                StateSource::Count | StateSource::Presence => continue,
                StateSource::Amount(name) => {
                    let column = find_in_input(input, name)?;
                    required.push(column);
                    StateReader::Amount(Amounts::new(input, column, name)?)
                }
                StateSource::Extreme(name, _) => StateReader::Extreme {
                    column: grouper.reader(input, name)?,
                    mark: input.decimal_mark()?,
                },
                StateSource::Distinct(name) => {
                    let column = DistinctColumn {
                        state: index as u32,
                        values: ByteStrings::with_capacity(capacity),
                    };
                    distinct.push((key_reader(name)?, column));
                    continue;
                }
            };
            states.push((reader, Vec::with_capacity(capacity)));
        }
        if !matches!(grouper.rules, Rules::Sum) {
            required.clear();
        }
        Ok(Self {
            key_readers: grouper.keys.iter().map(key_reader).collect::<Result<_>>()?,
            keys: ByteStrings::with_capacity(capacity),
            states,
            distinct,
            last_required: required.iter().copied().max(),
            required,
        })
    }

    /// Adds a row, or none of it if it is bad.
    #[inline(always)]
    fn add(&mut self, row: &Row<'_>) -> Result<()> {
        self.check(row)?;
        if let Err(error) = self.add_states(row) {
            self.drop_unfinished();
            return Err(error);
        }
        self.keys.push_parts(
            &self.key_readers,
            #[inline(always)]
            |reader, out| reader.write(row, out),
        );
        for (reader, column) in &mut self.distinct {
            column.values.push(|out| reader.write(row, out));
        }
        Ok(())
    }

    #[inline(always)]
    fn add_states(&mut self, row: &Row<'_>) -> Result<()> {
        for (reader, states) in &mut self.states {
            match reader {
                StateReader::Amount(amounts) => states.push(amounts.read(row)?),
                StateReader::Extreme { column, mark } => {
                    states.push(State::extreme(column.value(row), *mark));
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn drop_unfinished(&mut self) {
        for (_, states) in &mut self.states {
            states.truncate(self.keys.len());
        }
    }

    /// Refuses a row that is too short, or whose text is not UTF-8.
    #[inline(always)]
    fn check(&self, row: &Row<'_>) -> Result<()> {
        let may_be_short = |last| row.delimited_field(last).is_none();
        if !row.is_known_utf8() || self.last_required.is_some_and(may_be_short) {
            return self.check_each_column(row);
        }
        Ok(())
    }

    #[cold]
    fn check_each_column(&self, row: &Row<'_>) -> Result<()> {
        for &column in &self.required {
            row.text(column)?;
        }
        let distinct = self.distinct.iter().map(|(reader, _)| reader);
        for reader in self.key_readers.iter().chain(distinct) {
            reader.column.check(row)?;
        }
        for (reader, _) in &self.states {
            if let StateReader::Extreme { column, .. } = reader {
                column.check(row)?;
            }
        }
        Ok(())
    }

    fn finish(self, grouper: &Grouper) -> PiecePairs {
        let mut read = self.states.into_iter().map(|(_, states)| states);
        let mut states: Vec<StateColumn> = Vec::new();
        for source in &grouper.sources {
            let column = source.unread_column(&states, self.keys.len());
            states.extend(column.or_else(|| read.next().map(StateColumn::Any)));
        }
        PiecePairs {
            missing: states.first().map_or(0, StateColumn::count_nulls),
            keys: self.keys,
            states,
            distinct: Vec::from_iter(self.distinct.into_iter().map(|(_, column)| column)),
        }
    }
}

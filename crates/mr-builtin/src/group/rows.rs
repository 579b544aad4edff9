//! Turns a row into a key and the first states of its aggregates.

use mr_job::{Input, Result, Row};

use super::amounts::Amounts;
use super::options::{Aggregate, GroupOptions};
use super::state::{State, States};
use crate::table::{
    ColumnReader, Equality, Key, Value, WriteKey, find_in_input, push_sized, take_sized,
};

/// Reads the rows of one piece of input.
pub(super) struct Grouper {
    keys: Vec<KeyReader>,
    /// There is one for each state.
    sources: Vec<Source>,
    /// The columns whose different values are counted, each with the index of its state.
    distinct: Vec<(u32, KeyReader)>,
}

/// A column whose equal values come together.
struct KeyReader {
    column: ColumnReader,
    equality: Equality,
}

impl KeyReader {
    #[inline(always)]
    fn write_identity(&self, row: &Row<'_>, out: &mut Vec<u8>) {
        self.column.value(row).write_identity(self.equality, out);
    }
}

enum Source {
    Constant(i64),
    /// What is added, or an extreme of numbers that the file holds in binary.
    Amount(Amounts),
    /// 1 for a row that has an amount, and otherwise 0.
    HasAmount(Amounts),
    Extreme {
        reader: ColumnReader,
        mark: u8,
    },
}

impl Grouper {
    pub(super) fn new(
        input: Input<'_>,
        options: &GroupOptions,
        is_untyped: bool,
        with_numbers: &[String],
    ) -> Result<Self> {
        let reader = |name: &String| {
            ColumnReader::new(&input, Some(find_in_input(&input, name)?), is_untyped)
        };
        let key_reader = |name: &String| -> Result<KeyReader> {
            Ok(KeyReader {
                column: reader(name)?,
                equality: Equality {
                    has_numbers: with_numbers.contains(name),
                    mark: input.decimal_mark()?,
                },
            })
        };
        let amounts = |name| Amounts::new(&input, find_in_input(&input, name)?, name);
        let mut sources = Vec::new();
        let mut distinct = Vec::new();
        for aggregate in &options.aggregates.0 {
            match aggregate {
                Aggregate::Count => sources.push(Source::Constant(1)),
                Aggregate::Sum(name) => sources.push(Source::Amount(amounts(name)?)),
                Aggregate::Mean(name) => {
                    sources.push(Source::Amount(amounts(name)?));
                    sources.push(Source::HasAmount(amounts(name)?));
                }
                Aggregate::Min(name) | Aggregate::Max(name) => {
                    let amounts = amounts(name)?;
                    sources.push(match amounts.exact {
                        Some(_) => Source::Amount(amounts),
                        None => Source::Extreme {
                            reader: reader(name)?,
                            mark: amounts.mark,
                        },
                    });
                }
                Aggregate::Distinct(name) => {
                    distinct.push((sources.len() as u32, key_reader(name)?));
                    sources.push(Source::Constant(0));
                }
            }
        }
        Ok(Self {
            keys: options.by.iter().map(key_reader).collect::<Result<_>>()?,
            sources,
            distinct,
        })
    }

    #[inline(always)]
    pub(super) fn key<'a>(&'a self, row: &'a Row<'a>) -> Result<Key<'a, GroupKey<'a>>> {
        if !row.is_known_utf8() {
            self.check(row)?;
        }
        if let [only] = &self.keys[..] {
            let value = only.column.value(row);
            if value.kind.is_text() && only.equality.is_by_spelling(value) {
                return Ok(Key::Written(value.text));
            }
        }
        Ok(Key::Unwritten(GroupKey { row, grouper: self }))
    }

    #[cold]
    fn check(&self, row: &Row<'_>) -> Result<()> {
        let distinct = self.distinct.iter().map(|(_, reader)| reader);
        let extremes = self.sources.iter().filter_map(|source| match source {
            Source::Extreme { reader, .. } => Some(reader),
            _ => None,
        });
        let mut readers = self
            .keys
            .iter()
            .chain(distinct)
            .map(|key| &key.column)
            .chain(extremes);
        readers.try_for_each(|reader| reader.check(row))
    }

    #[inline(always)]
    pub(super) fn states<S: States>(&self, row: &Row<'_>) -> Result<S> {
        S::of(
            &self.sources,
            #[inline(always)]
            |source| {
                Ok(match source {
                    Source::Constant(count) => State::count(*count),
                    Source::Amount(amounts) => {
                        amounts.read(row)?.map_or(State::Null, State::Number)
                    }
                    Source::HasAmount(amounts) => State::count(amounts.read(row)?.is_some().into()),
                    Source::Extreme { reader, mark } => State::extreme(reader.value(row), *mark),
                })
            },
        )
    }

    /// A key for the row's group alone, and one for each of its values that is counted once. The first
    /// is left out if it would add nothing to the second.
    pub(super) fn member_keys<'a>(
        &'a self,
        row: &'a Row<'a>,
    ) -> Result<(Option<MemberKey<'a>>, impl Iterator<Item = MemberKey<'a>>)> {
        self.key(row)?;
        let group = GroupKey { row, grouper: self };
        let members = self.distinct.iter().filter_map(move |(state, reader)| {
            let value = reader.column.value(row);
            let member = Some((*state, value, reader.equality));
            (!value.is_null()).then_some(MemberKey { group, member })
        });
        let is_needed = self.sources.len() > 1 || members.clone().next().is_none();
        let member = None;
        Ok((is_needed.then_some(MemberKey { group, member }), members))
    }
}

/// The values of a row's keys. Each but the last follows its length.
#[derive(Clone, Copy)]
pub(super) struct GroupKey<'a> {
    row: &'a Row<'a>,
    grouper: &'a Grouper,
}

impl GroupKey<'_> {
    /// The values in a key of this many columns.
    #[inline]
    pub(super) fn values(mut key: &[u8], width: usize) -> impl Iterator<Item = Value<'_>> {
        (1..=width).map(move |number| {
            Value::of_identity(if number < width {
                take_sized(&mut key)
            } else {
                key
            })
        })
    }
}

impl WriteKey for GroupKey<'_> {
    #[inline(never)]
    fn write_key(&self, out: &mut Vec<u8>) {
        let Some((last, others)) = self.grouper.keys.split_last() else {
            return;
        };
        for reader in others {
            push_sized(out, |out| reader.write_identity(self.row, out));
        }
        last.write_identity(self.row, out);
    }
}

/// A group's key, and perhaps a value with the index of the state that counts it.
#[derive(Clone, Copy)]
pub(super) struct MemberKey<'a> {
    group: GroupKey<'a>,
    member: Option<(u32, Value<'a>, Equality)>,
}

impl MemberKey<'_> {
    /// The group's key, and the index of the state.
    #[inline]
    pub(super) fn split(mut key: &[u8]) -> (&[u8], Option<usize>) {
        let group = take_sized(&mut key);
        let state = key.first_chunk().copied().map(u32::from_le_bytes);
        (group, state.map(|state| state as usize))
    }
}

impl WriteKey for MemberKey<'_> {
    fn write_key(&self, out: &mut Vec<u8>) {
        push_sized(out, |out| self.group.write_key(out));
        if let Some((state, value, equality)) = self.member {
            out.extend(state.to_le_bytes());
            value.write_identity(equality, out);
        }
    }
}

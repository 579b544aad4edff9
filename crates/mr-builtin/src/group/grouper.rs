//! What `group` and `sum` take from each row.

use mr_job::{Input, Result};

use super::columns::read_columns;
use super::options::{Aggregate, GroupOptions};
use super::pairs::{PiecePairs, StateColumn};
use super::rows::read_rows;
use super::state::Fold;
use crate::table::{ColumnReader, Equality, ValueIdentity, find_in_input};

/// Turns pieces of input into pairs. Its columns are as the user named them.
pub(super) struct Grouper {
    pub(super) keys: Vec<String>,
    /// There is one for each state.
    pub(super) sources: Vec<StateSource>,
    pub(super) rules: Rules,
}

/// Where the first value of a state comes from.
pub(super) enum StateSource {
    Count,
    Amount(String),
    /// 1 for a row that has a value for the state before, and otherwise 0.
    Presence,
    Extreme(String, Fold),
    /// It is 0, until a shuffle has left each of the column's values once.
    Distinct(String),
}

pub(super) enum Rules {
    Group {
        /// Whether any file is CSV or TSV.
        is_untyped: bool,
        /// The columns in which JSON Lines or Parquet has numbers.
        with_numbers: Vec<String>,
    },
    /// Keys are told apart by their spelling, and a row must have text in every column that is read.
    Sum,
}

impl StateSource {
    pub(super) fn fold(&self) -> Fold {
        match self {
            Self::Extreme(_, fold) => *fold,
            _ => Fold::Add,
        }
    }

    /// Its states for this many rows, if they follow from the columns before and need no reading.
    pub(super) fn unread_column(&self, before: &[StateColumn], rows: usize) -> Option<StateColumn> {
        match self {
            Self::Count => Some(StateColumn::Constant(1)),
            Self::Presence => Some(before.last()?.presence(rows)),
            Self::Distinct(_) => Some(StateColumn::Constant(0)),
            Self::Amount(_) | Self::Extreme(..) => None,
        }
    }
}

impl Grouper {
    pub(super) fn new(options: &GroupOptions, rules: Rules) -> Self {
        let mut sources = Vec::new();
        for aggregate in options.aggregates.0.iter().cloned() {
            match aggregate {
                Aggregate::Count => sources.push(StateSource::Count),
                Aggregate::Sum(name) => sources.push(StateSource::Amount(name)),
                Aggregate::Mean(name) => {
                    sources.extend([StateSource::Amount(name), StateSource::Presence])
                }
                Aggregate::Min(name) => sources.push(StateSource::Extreme(name, Fold::Least)),
                Aggregate::Max(name) => sources.push(StateSource::Extreme(name, Fold::Greatest)),
                Aggregate::Distinct(name) => sources.push(StateSource::Distinct(name)),
            }
        }
        Self {
            keys: options.by.clone(),
            sources,
            rules,
        }
    }

    pub(super) fn read(&self, input: &Input<'_>) -> Result<PiecePairs> {
        match read_columns(self, input)? {
            Some(pairs) => Ok(pairs),
            None => read_rows(self, input),
        }
    }

    pub(super) fn is_untyped(&self) -> bool {
        match self.rules {
            Rules::Group { is_untyped, .. } => is_untyped,
            Rules::Sum => true,
        }
    }

    pub(super) fn reader(&self, input: &Input<'_>, name: &str) -> Result<ColumnReader> {
        ColumnReader::new(input, Some(find_in_input(input, name)?), self.is_untyped())
    }

    pub(super) fn identity(&self, input: &Input<'_>, name: &String) -> Result<ValueIdentity> {
        Ok(match &self.rules {
            Rules::Group { with_numbers, .. } => ValueIdentity::ByValue(Equality {
                has_numbers: with_numbers.contains(name),
                mark: input.decimal_mark()?,
            }),
            Rules::Sum => ValueIdentity::BySpelling,
        })
    }
}

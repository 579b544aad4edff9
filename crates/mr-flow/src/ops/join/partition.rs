//! Joins one partition of two sides, or one piece of a partition that is spread. Nothing is decoded here.

use std::ops::Range;

use mr_data::{Chunks, Error, Wanted};
use mr_job::Result;

use super::JoinKind;
use crate::work::{Unit, chain, spread_edge};

/// The edges along which each side comes. Only one of a side's has records.
pub(super) struct Sides {
    pub(super) left: Range<usize>,
    pub(super) right: Range<usize>,
}

/// One side of a partition.
#[derive(Clone, Copy)]
struct JoinSide<'s> {
    edges: &'s Range<usize>,
    is_left: bool,
    /// Whether the join gives its values that have no match.
    gives_lone: bool,
}

impl JoinSide<'_> {
    /// A value of this side and one of the other, with the left one first.
    #[inline(always)]
    fn in_order<T>(self, own: T, other: Option<T>) -> (Option<T>, Option<T>) {
        if self.is_left {
            (Some(own), other)
        } else {
            (other, Some(own))
        }
    }
}

/// One side is streamed past a table of the other. That is the side which is spread, or else the
/// larger. The values of the table's side that have no match are found apart, if they are wanted.
/// `visit` gets a key with its left and right values, for each match and each value that has none.
#[inline(always)]
pub(super) fn join_partition(
    unit: &Unit<'_>,
    sides: &Sides,
    how: JoinKind,
    mut visit: impl FnMut(&[u8], Option<&[u8]>, Option<&[u8]>) -> Result<()>,
) -> Result<()> {
    let task = &unit.task;
    let left = JoinSide {
        edges: &sides.left,
        is_left: true,
        gives_lone: how.gives_lone_left(),
    };
    let right = JoinSide {
        edges: &sides.right,
        is_left: false,
        gives_lone: how == JoinKind::Full,
    };
    let spread = spread_edge(task);
    let streams_left = match spread {
        Some(edge) => sides.left.contains(&edge),
        None => {
            matches!(how, JoinKind::Semi | JoinKind::Anti)
                || !is_smaller(unit, &sides.left, &sides.right)?
        }
    };
    let (streamed, looked_into) = if streams_left {
        (left, right)
    } else {
        (right, left)
    };

    let stream = || unit.chunks(streamed.edges.clone());
    let table = || unit.chunks(looked_into.edges.clone());

    // Every piece has the whole table, so the first alone looks for what no piece will match. That
    // comes before all matches, where the bounds of the pieces do not show.
    let is_first_piece = spread.is_none_or(|edge| task.assignment.inputs[edge].tasks.start == 0);
    if looked_into.gives_lone && is_first_piece {
        let all_pieces = || Ok(whole_partition(unit, streamed.edges));
        task.look_up(&table, &all_pieces, Wanted::Any, |record, matches| {
            if matches.next_value().is_some() {
                return Ok(());
            }
            let (left, right) = looked_into.in_order(record.value, None);
            visit(&record.key, left, right)
        })?;
    }

    let bytes = task.look_up(
        &stream,
        &table,
        Wanted::All,
        #[inline(always)]
        |record, matches| {
            let mut other = matches.next_value();
            let mut is_given = other.is_some() || streamed.gives_lone;
            while is_given {
                let (left, right) = streamed.in_order(record.value, other);
                visit(&record.key, left, right)?;
                other = matches.next_value();
                is_given = other.is_some();
            }
            Ok::<_, mr_job::Error>(())
        },
    )?;
    unit.summary.borrow_mut().bytes = bytes;

    Ok(())
}

/// The unit's partition of every output along some edges, whichever piece the task has.
fn whole_partition<'u>(unit: &'u Unit<'_>, edges: &Range<usize>) -> Box<dyn Chunks + 'u> {
    let task = &unit.task;
    chain(edges.clone().map(|edge| {
        let outputs = task.assignment.inputs[edge].sources.len() as u32;
        task.upstream
            .fetch(edge, 0..outputs, unit.index..unit.index + 1)
    }))
}

/// Whether one side has fewer bytes than another. It reads about as much of each as the smaller has.
fn is_smaller(unit: &Unit<'_>, one: &Range<usize>, other: &Range<usize>) -> Result<bool, Error> {
    let mut one = unit.chunks(one.clone())?;
    let mut other = unit.chunks(other.clone())?;
    let mut lead: i64 = 0;
    loop {
        unit.task.context.tick();
        if lead < 0 {
            match one.next_chunk()? {
                Some(chunk) => lead += chunk.records.len() as i64,
                None => return Ok(true),
            }
        } else {
            match other.next_chunk()? {
                Some(chunk) => lead -= chunk.records.len() as i64,
                None => return Ok(false),
            }
        }
    }
}

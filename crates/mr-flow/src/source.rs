//! Where a flow's items come from.

use std::ops::Range;

use mr_data::InputSource;
use mr_data::formats::Needs;
use mr_job::engine::counter;
use mr_job::{Context, Feed, Input, Inputs, Result, Row};
use serde::Deserialize;

use crate::branch::{BranchPlan, Gives, Head};
use crate::data::Data;
use crate::flow::Flow;
use crate::lend::{Lend, Shared};
use crate::row_type::RowType;
use crate::steps::{Step, Steps};
use crate::stretch::{admit, is_taken};
use crate::work::unless_enough;

/// A list has this many tasks for each partition, so that slow items keep every slot busy to the end.
const LIST_TASKS_PER_PARTITION: u32 = 8;
/// A whole file is not slow for being large: this many of its bytes may take as long as one item.
const FILE_BYTES_PER_ITEM: f64 = 10_000.0;

impl<'a> Flow<'a> {
    /// Each line of the input, without its line end.
    pub fn lines(&self) -> Data<'a, &'a str, impl Steps<'a, Out = &'a str> + use<'a>> {
        self.read(Feed::Lines.into()).try_map(|line| line.text())
    }

    /// The input in pieces of many whole lines. That is quicker than [`lines`](Self::lines) for a
    /// flow that looks for words or patterns. Where a piece ends differs from run to run.
    pub fn text(&self) -> Data<'a, &'a str, impl Steps<'a, Out = &'a str> + use<'a>> {
        self.read(Feed::Blocks.into()).try_map(|lines| lines.text())
    }

    /// The same pieces, each after the name of its file.
    pub fn text_by_file(
        &self,
    ) -> Data<'a, (&'a str, &'a str), impl Steps<'a, Out = (&'a str, &'a str)> + use<'a>> {
        self.read(Feed::Blocks.into())
            .try_map(|lines| Ok((&lines.file().name[..], lines.text()?)))
    }

    /// Each line of JSON Lines as a serde type.
    pub fn json<T: Deserialize<'a> + 'a>(
        &self,
    ) -> Data<'a, T, impl Steps<'a, Out = T> + use<'a, T>> {
        self.read(Feed::JsonLines.into())
            .try_map(|line| line.json())
    }

    /// Each row of CSV, TSV or Parquet as a serde type.
    ///
    /// The fields of a struct name columns of the header, and no other column is read from Parquet. A
    /// tuple takes the columns in order, from files that have no header.
    pub fn table<T: Deserialize<'a> + 'a>(
        &self,
    ) -> Data<'a, T, impl Steps<'a, Out = T> + use<'a, T>> {
        let row_type = RowType::of::<T>();
        let needs = Needs {
            columns: row_type.columns,
            ..Feed::Table {
                header: row_type.has_names,
            }
            .into()
        };
        self.read(needs).rows(|_| Ok(())).then(ParsedRow)
    }

    /// Each record that an earlier run wrote with [`write_records`](Data::write_records).
    pub fn records<T: Deserialize<'a> + 'a>(
        &self,
    ) -> Data<'a, T, impl Steps<'a, Out = T> + use<'a, T>> {
        self.read(Feed::Records.into()).then(EachRecord)
    }

    /// The name of each file, with its bytes as they are stored.
    pub fn files(&self) -> Data<'a, (&'a str, &'a [u8])> {
        self.read(Feed::RawFiles.into())
            .map(|file| (&file.file().name[..], file.bytes()))
            .boxed()
    }

    /// The input in the pieces that a `Job` with these needs would get. A piece also has its file's
    /// name, and the [batch](Input::batch) of a block of Parquet.
    pub fn read(&self, needs: Needs) -> Data<'a, Input<'a>> {
        let source = self.add_source(needs.clone());
        let name = format!("read {}", self.tag);
        let mut plan = BranchPlan::new(name.trim_end(), Head::Splits { source }, []);
        plan.gives = match needs.feed {
            Feed::Lines | Feed::JsonLines | Feed::Files | Feed::RawFiles => Gives::Roots,
            Feed::Table { .. } | Feed::Records => Gives::Blocks,
            Feed::Blocks | Feed::Piped { .. } => Gives::Others,
        };
        Data::new(self, plan, move |unit, next| {
            let read = |inputs: &mut Inputs<'_>| {
                let gate = inputs.context().gate();
                unless_enough(match needs.feed {
                    Feed::Blocks => for_each_text(inputs, next),
                    Feed::Files | Feed::RawFiles => inputs.for_each(|input| {
                        let result = input.lend(&mut *next);
                        gate.allow(input.file().len as f64 / FILE_BYTES_PER_ITEM);
                        result
                    }),
                    _ => inputs.for_each(|input| input.lend(&mut *next)),
                })
            };
            if unit.is_sample {
                Ok(unit.task.read_sample(source, &needs, read)?)
            } else {
                Ok(unit.task.read_split(source, &needs, read)?)
            }
        })
    }

    /// The items of a list, which must be the same in every process.
    pub fn from_items<T: Clone + Send + Sync + 'static>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Data<'a, T> {
        let items: Vec<T> = items.into_iter().collect();
        let indexes = self.index_ranges(items.len(), 1);
        indexes.map(move |range| items[range.start].clone()).boxed()
    }

    /// The indexes of a list of `len` items that the program holds, `at_once` at a time.
    pub fn index_ranges(&self, len: usize, at_once: usize) -> Data<'a, Range<usize>> {
        let count = len.div_ceil(at_once);
        let plan = BranchPlan::new("items", Head::Items { len: count }, []);
        Data::new(self, plan, move |unit, next| {
            let context = &unit.task.context;
            let start_of = |range: usize| len.min(range * at_once);
            let part = part_of_list(count, unit.index, unit.count);
            context.count(
                counter::RECORDS_IN,
                (start_of(part.end) - start_of(part.start)) as u64,
            );
            for range in part {
                context.check()?;
                next(start_of(range)..start_of(range + 1))?;
                context.advance(1);
            }
            Ok(())
        })
    }

    fn add_source(&self, needs: Needs) -> usize {
        let source = InputSource {
            tag: Some(self.tag.clone()),
            needs,
        };
        let sources = &mut self.graph.borrow_mut().sources;
        sources
            .iter()
            .position(|known| *known == source)
            .unwrap_or_else(|| {
                sources.push(source);
                sources.len() - 1
            })
    }
}

impl<'a, S: Steps<'a, Out = Input<'a>>> Data<'a, Input<'a>, S> {
    /// Each row of the pieces of a table, with what `prepare` has made of its piece, such as the
    /// indexes of some columns. An error of a later step is tied to its row.
    pub fn rows<P: 'static>(
        self,
        prepare: impl Fn(Input<'a>) -> Result<P> + Send + Sync + 'static,
    ) -> Data<'a, (&'a Row<'a>, &'a P), impl Steps<'a, Out = (&'a Row<'a>, &'a P)>> {
        let mut branches = self.branches.iter();
        let are_roots = S::ARE_NONE && branches.all(|branch| branch.plan.gives == Gives::Blocks);
        self.then(EachRow { prepare, are_roots })
    }

    /// What `prepare` makes of each piece as a whole. It is lent, so later items may borrow from it.
    pub fn prepared<P: 'static>(
        self,
        prepare: impl Fn(Input<'a>) -> Result<P> + Send + Sync + 'static,
    ) -> Data<'a, &'a P, impl Steps<'a, Out = &'a P>> {
        self.prepared_in_parts(move |input, give| give(&prepare(input)?))
    }

    /// The same for a `prepare` that gives what it makes of a piece in any number of parts.
    pub fn prepared_in_parts<P: 'static>(
        self,
        prepare: impl Fn(Input<'a>, &mut dyn FnMut(&P) -> Result<()>) -> Result<()>
        + Send
        + Sync
        + 'static,
    ) -> Data<'a, &'a P, impl Steps<'a, Out = &'a P>> {
        self.then(Prepared(prepare))
    }
}

/// Calls `next` with the task's lines. A task that was cut is slow, so it takes them one at a time.
fn for_each_text<'a>(
    inputs: &mut Inputs<'_>,
    next: &mut dyn FnMut(Input<'a>) -> Result<()>,
) -> Result<()> {
    let context = inputs.context();
    let mut give = |lines: Input<'_>| {
        if !is_taken(context.gate().admit_text(lines.bytes().len()))? {
            return Ok(());
        }
        lines.lend(&mut *next)
    };
    if context.gate().has_whole_unit() {
        return inputs.for_each(give);
    }
    inputs.for_each(|lines| {
        for line in lines.each_line() {
            context.tick();
            context.check()?;
            give(line)?;
        }
        Ok(())
    })
}

struct EachRow<F> {
    prepare: F,
    /// Whether no step comes before it, so that its rows are the task's root items.
    are_roots: bool,
}

impl<'a, P: 'static, F> Step<Input<'a>, (&'a Row<'a>, &'a P)> for EachRow<F>
where
    F: Fn(Input<'a>) -> Result<P> + Send + Sync + 'static,
{
    #[inline(always)]
    fn apply(
        &self,
        input: Input<'a>,
        context: &Context,
        mut next: impl FnMut((&'a Row<'a>, &'a P)) -> Result<()>,
    ) -> Result<()> {
        Shared(&(self.prepare)(input)?).lend(|Shared(prepared)| {
            input.rows(
                #[inline(always)]
                |row| {
                    if self.are_roots && !admit(context)? {
                        return Ok(());
                    }
                    (&*row).lend(
                        #[inline(always)]
                        |row| next((row, prepared)),
                    )
                },
            )
        })
    }
}

struct Prepared<F>(F);

impl<'a, P: 'static, F> Step<Input<'a>, &'a P> for Prepared<F>
where
    F: Fn(Input<'a>, &mut dyn FnMut(&P) -> Result<()>) -> Result<()> + Send + Sync + 'static,
{
    #[inline(always)]
    fn apply(
        &self,
        input: Input<'a>,
        _: &Context,
        mut next: impl FnMut(&'a P) -> Result<()>,
    ) -> Result<()> {
        self.0(input, &mut |part| {
            Shared(part).lend(|Shared(part)| next(part))
        })
    }
}

struct ParsedRow;

impl<'a, T: Deserialize<'a>> Step<(&'a Row<'a>, &'a ()), T> for ParsedRow {
    #[inline(always)]
    fn apply(
        &self,
        (row, ()): (&'a Row<'a>, &'a ()),
        _: &Context,
        mut next: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        parse_row(row, &mut next)
    }
}

/// Each type has one copy of this, so serde's code for it has one caller and is inlined. Otherwise its
/// parts return their values through memory, which takes longer than parsing them.
#[inline(never)]
fn parse_row<'a, T: Deserialize<'a>>(
    row: &'a Row<'a>,
    next: &mut dyn FnMut(T) -> Result<()>,
) -> Result<()> {
    next(row.parse()?)
}

struct EachRecord;

impl<'a, T: Deserialize<'a>> Step<Input<'a>, T> for EachRecord {
    #[inline(always)]
    fn apply(
        &self,
        input: Input<'a>,
        context: &Context,
        mut next: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        input.records(
            #[inline(always)]
            |record| {
                if admit(context)? {
                    next(record)
                } else {
                    Ok(())
                }
            },
        )
    }
}

/// How many tasks share a list.
pub(crate) fn count_parts(len: usize, partitions: u32) -> u32 {
    let most = partitions.max(1) * LIST_TASKS_PER_PARTITION;
    len.min(most as usize) as u32
}

/// The indexes in one of a list's parts.
pub(crate) fn part_of_list(len: usize, part: u32, parts: u32) -> Range<usize> {
    let boundary = |part: u32| len * part as usize / parts as usize;
    boundary(part)..boundary(part + 1)
}

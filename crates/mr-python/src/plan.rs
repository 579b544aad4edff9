//! A job as `mr._plan` describes it, and the flow that it stands for.

use mr::{Ending, Flow};
use serde::Deserialize;

use crate::function::Function;
use crate::pairs::{self, JoinKind};
use crate::sources::{self, SourceFormat};
use crate::total::KnownFold;
use crate::writers::OutputPlan;
use crate::{Items, VERSION, arrow, steps, whole};

#[derive(Deserialize)]
pub(crate) struct PythonPlan {
    /// Each reads only earlier ones, and the last is the result.
    nodes: Vec<PlanNode>,
    writer: OutputPlan,
}

#[derive(Deserialize)]
struct PlanNode {
    inputs: Vec<usize>,
    /// What the progress display calls it.
    label: String,
    #[serde(flatten)]
    operator: Operator,
}

#[derive(Deserialize)]
#[serde(tag = "operator", rename_all = "snake_case")]
enum Operator {
    Read {
        tag: String,
        format: SourceFormat,
        columns: Vec<String>,
    },
    MapParquet {
        tag: String,
        columns: Vec<String>,
        function: Function,
        size: usize,
    },
    FromItems {
        items: Function,
        len: usize,
        at_once: usize,
    },
    Map {
        function: Function,
    },
    FlatMap {
        function: Function,
    },
    Filter {
        function: Function,
    },
    MapBatches {
        function: Function,
        size: usize,
        follows_user: bool,
    },
    MapAsync {
        function: Function,
    },
    ReduceByKey {
        function: Function,
        fold: KnownFold,
    },
    GroupByKey {
        order_by: Option<Function>,
    },
    Join {
        how: JoinKind,
    },
    Distinct,
    SortBy {
        key: Option<Function>,
        reverse: bool,
    },
    Top {
        count: usize,
        key: Option<Function>,
    },
    Take {
        count: usize,
    },
    Count,
    Union,
    Cache,
}

impl PythonPlan {
    pub(crate) fn build<'a>(self, flow: &Flow<'a>) -> Ending<'a> {
        flow.set_version(VERSION);
        // A join plans for a set that has clones, so the last reader takes the set itself.
        let mut readers = vec![0; self.nodes.len()];
        for &input in self.nodes.iter().flat_map(|node| &node.inputs) {
            readers[input] += 1;
        }
        let mut sets: Vec<Option<Items<'a>>> = Vec::new();
        for node in self.nodes {
            let mut inputs = Vec::new();
            for input in node.inputs {
                readers[input] -= 1;
                inputs.extend(match readers[input] {
                    0 => sets[input].take(),
                    _ => sets[input].clone(),
                });
            }
            let items = node.operator.apply(flow, inputs);
            sets.push(Some(items.described_as(&node.label)));
        }
        self.writer
            .end(sets.pop().flatten().expect("a plan has a source"))
    }
}

impl Operator {
    fn apply<'a>(self, flow: &Flow<'a>, inputs: Vec<Items<'a>>) -> Items<'a> {
        let mut inputs = inputs.into_iter();
        let mut input = || inputs.next().expect("a node has its operator's inputs");
        match self {
            Self::Read {
                tag,
                format,
                columns,
            } => sources::read(&flow.input(&tag), format, columns),
            Self::MapParquet {
                tag,
                columns,
                function,
                size,
            } => arrow::map_parquet(&flow.input(&tag), columns, function, size),
            Self::FromItems {
                items,
                len,
                at_once,
            } => sources::from_items(flow, items, len, at_once),
            Self::Map { function } => steps::map(input(), function),
            Self::FlatMap { function } => steps::flat_map(input(), function),
            Self::Filter { function } => steps::filter(input(), function),
            Self::MapBatches {
                function,
                size,
                follows_user,
            } => steps::map_batches(input(), function, size, follows_user),
            Self::MapAsync { function } => steps::map_async(input(), function),
            Self::ReduceByKey { function, fold } => pairs::reduce_by_key(input(), function, fold),
            Self::GroupByKey { order_by } => pairs::group_by_key(input(), order_by),
            Self::Join { how } => pairs::join(input(), input(), how),
            Self::Distinct => whole::distinct(input()),
            Self::SortBy { key, reverse } => whole::sort_by(input(), key, reverse),
            Self::Top { count, key } => whole::top(input(), count, key),
            Self::Take { count } => whole::unpack(whole::pack(input()).take(count)),
            Self::Count => whole::count(input()),
            Self::Union => input().union(input()),
            Self::Cache => whole::unpack(whole::pack(input()).cache()),
        }
    }
}

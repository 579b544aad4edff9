//! Random flows on pairs of a text and a number, and what plain iterators make of the same steps.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use mr::{Data, Ending, Flow, Pace};

pub type Pair = (String, i64);
type Pairs<'a> = Data<'a, (&'a str, i64)>;

/// A data set, as the last of its operators.
#[derive(Debug)]
pub enum Plan {
    Input(&'static str),
    Unary(Unary, Box<Plan>),
    Binary(Binary, Box<Plan>, Box<Plan>),
    /// An operator whose two sides are clones of one set.
    Diamond(Binary, Unary, Box<Plan>),
}

#[derive(Clone, Copy, Debug)]
pub enum Unary {
    Shorten,
    Filter,
    Repeat,
    Batches,
    Cache,
    Sum,
    Distinct,
    Sort,
    Count,
    GroupOrdered,
    // These show the order of their input.
    Last,
    Group,
    SortDown,
    Top(usize),
    Bottom(usize),
    Take(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Binary {
    Union,
    Inner,
    Left,
    Full,
    Semi,
    Anti,
    Broadcast,
}

impl Unary {
    fn random(random: &mut Rng, is_ordered: bool) -> Self {
        use Unary::*;
        let count = *random.choice(&[0, 1, 7, 500]).unwrap();
        let all = [
            Shorten,
            Filter,
            Repeat,
            Batches,
            Cache,
            Sum,
            Distinct,
            Sort,
            Count,
            GroupOrdered,
            Last,
            Group,
            SortDown,
            Top(count),
            Bottom(count),
            Take(count),
        ];
        all[random.usize(..if is_ordered { all.len() } else { 10 })]
    }

    fn gives_order(self, is_ordered: bool) -> bool {
        match self {
            Self::Sum | Self::Distinct | Self::GroupOrdered | Self::Last | Self::Group => false,
            Self::Sort | Self::Count => true,
            _ => is_ordered,
        }
    }

    fn of_flow(self, pairs: Pairs<'_>) -> Pairs<'_> {
        match self {
            Self::Shorten => pairs.map(|(key, number)| (shorten(key), number)).boxed(),
            Self::Filter => pairs.filter(|(_, number)| number % 3 != 0).count_as("kept"),
            Self::Repeat => pairs
                .flat_map(|(key, number)| repeat((key, number)))
                .boxed(),
            Self::Batches => {
                let owned = pairs.map(|(key, number)| (key.to_owned(), number));
                owned.map_batches(5, |batch| {
                    Ok(batch.into_iter().map(|(key, number)| (name(&key), number)))
                })
            }
            Self::Cache => pairs.cache(),
            Self::Sum => pairs.reduce_by_key(|sum, number| *sum = sum.wrapping_add(number)),
            Self::Last => pairs.reduce_by_key(|last, number| *last = number),
            Self::Distinct => pairs.distinct(),
            Self::Sort => pairs.sort(),
            Self::SortDown => pairs.sort_by(|(key, _)| Reverse(*key)),
            Self::Count => pairs.count().map(|count| ("all", count as i64)).boxed(),
            Self::Group => pairs
                .group_by_key()
                .map(|(key, numbers)| (key, digest(numbers)))
                .boxed(),
            Self::GroupOrdered => {
                let groups = pairs.group_by_key_ordered(|number| Reverse(*number));
                groups
                    .map(|(key, numbers)| (key, digest(numbers.take(3))))
                    .boxed()
            }
            Self::Top(count) => pairs.top(count, |(_, number)| number % 10),
            Self::Bottom(count) => pairs.bottom(count, |(key, _)| *key),
            Self::Take(count) => pairs.take(count),
        }
    }

    fn of_iterators(self, mut pairs: Vec<Pair>) -> Vec<Pair> {
        let by_key = |fold: fn(Vec<i64>) -> i64| {
            let groups = group(&pairs).into_iter();
            groups
                .map(|(key, numbers)| (key.to_owned(), fold(numbers)))
                .collect()
        };
        match self {
            Self::Sum => return by_key(|numbers| numbers.into_iter().fold(0, i64::wrapping_add)),
            Self::Last => return by_key(|numbers| numbers[numbers.len() - 1]),
            Self::Group => return by_key(digest),
            Self::GroupOrdered => {
                return by_key(|mut numbers| {
                    numbers.sort();
                    digest(numbers.into_iter().rev().take(3))
                });
            }
            Self::Shorten => {
                pairs = pairs
                    .iter()
                    .map(|(key, number)| (shorten(key).into(), *number))
                    .collect()
            }
            Self::Batches => {
                pairs = pairs
                    .iter()
                    .map(|(key, number)| (name(key).into(), *number))
                    .collect()
            }
            Self::Filter => pairs.retain(|(_, number)| number % 3 != 0),
            Self::Repeat => pairs = pairs.into_iter().flat_map(repeat).collect(),
            Self::Cache => {}
            Self::Distinct => pairs = BTreeSet::from_iter(pairs).into_iter().collect(),
            Self::Sort => pairs.sort(),
            Self::SortDown => pairs.sort_by(|a, b| b.0.cmp(&a.0)),
            Self::Count => pairs = vec![("all".into(), pairs.len() as i64)],
            Self::Top(count) => {
                pairs.sort_by_key(|(_, number)| Reverse(number % 10));
                pairs.truncate(count);
            }
            Self::Bottom(count) => {
                pairs.sort_by(|a, b| a.0.cmp(&b.0));
                pairs.truncate(count);
            }
            Self::Take(count) => pairs.truncate(count),
        }
        pairs
    }
}

impl Binary {
    fn random(random: &mut Rng) -> Self {
        use Binary::*;
        *random
            .choice(&[Union, Inner, Left, Full, Semi, Anti, Broadcast])
            .unwrap()
    }

    fn gives_order(self, left: bool, right: bool) -> bool {
        match self {
            Self::Union => left && right,
            Self::Broadcast => left,
            _ => false,
        }
    }

    fn of_flow<'a>(self, left: Pairs<'a>, right: Pairs<'a>) -> Pairs<'a> {
        match self {
            Self::Union => left.union(right),
            Self::Inner => left
                .join(right)
                .map(|(key, (a, b))| (key, mix(Some(a), Some(b))))
                .boxed(),
            Self::Left => left
                .left_join(right)
                .map(|(key, (a, b))| (key, mix(Some(a), b)))
                .boxed(),
            Self::Full => left
                .full_join(right)
                .map(|(key, (a, b))| (key, mix(a, b)))
                .boxed(),
            Self::Semi => left.semi_join(right.map(|(key, _)| key)),
            Self::Anti => left.anti_join(right.map(|(key, _)| key)),
            Self::Broadcast => {
                let with_count = left.with_broadcast(right, |all| all.len() as i64);
                with_count
                    .map(|((key, number), count)| (key, number ^ count))
                    .boxed()
            }
        }
    }

    fn of_iterators(self, left: &[Pair], right: &[Pair]) -> Vec<Pair> {
        if let Self::Union = self {
            return [left, right].concat();
        }
        let right_groups = group(right);
        let mut pairs = Vec::new();
        for (key, number) in left {
            let mut give = |number| pairs.push((key.clone(), number));
            match (self, right_groups.get(&key[..])) {
                (Self::Broadcast, _) => give(number ^ right.len() as i64),
                (Self::Semi, Some(_)) | (Self::Anti, None) => give(*number),
                (Self::Left | Self::Full, None) => give(mix(Some(*number), None)),
                (Self::Inner | Self::Left | Self::Full, Some(matches)) => {
                    matches
                        .iter()
                        .for_each(|other| give(mix(Some(*number), Some(*other))));
                }
                _ => {}
            }
        }
        if let Self::Full = self {
            let left_groups = group(left);
            let lone = right
                .iter()
                .filter(|(key, _)| !left_groups.contains_key(&key[..]));
            pairs.extend(lone.map(|(key, number)| (key.clone(), mix(None, Some(*number)))));
        }
        pairs
    }
}

impl Plan {
    /// The flow of a seed.
    pub fn of_seed(seed: u64) -> Self {
        Self::random(&mut Rng::with_seed(seed), 4)
    }

    fn random(random: &mut Rng, depth: u32) -> Self {
        if depth == 0 {
            return Self::Input(if random.bool() { "a" } else { "b" });
        }
        let first = Box::new(Self::random(random, depth - 1));
        match random.u8(..6) {
            0 => Self::Diamond(
                Binary::random(random),
                Unary::random(random, first.is_ordered()),
                first,
            ),
            1 | 2 => Self::Binary(
                Binary::random(random),
                first,
                Box::new(Self::random(random, depth / 2)),
            ),
            _ => Self::Unary(Unary::random(random, first.is_ordered()), first),
        }
    }

    /// Whether the manual promises the order of its pairs.
    pub fn is_ordered(&self) -> bool {
        match self {
            Self::Input(_) => true,
            Self::Unary(unary, plan) => unary.gives_order(plan.is_ordered()),
            Self::Binary(binary, left, right) => {
                binary.gives_order(left.is_ordered(), right.is_ordered())
            }
            Self::Diamond(binary, unary, plan) => {
                binary.gives_order(plan.is_ordered(), unary.gives_order(plan.is_ordered()))
            }
        }
    }

    /// Its inputs are named `a` and `b`, and have a pair on each line, as its output has.
    pub fn write<'a>(&self, flow: &Flow<'a>) -> Ending<'a> {
        // A run gives both inputs, so both must be known even if the plan reads only one.
        let _ = [Self::Input("a"), Self::Input("b")].map(|input| input.of_flow(flow));
        self.of_flow(flow).write_lines()
    }

    fn of_flow<'a>(&self, flow: &Flow<'a>) -> Pairs<'a> {
        match self {
            Self::Input(name) => {
                let fields = flow
                    .input(name)
                    .lines()
                    .flat_map(|line| line.split_once('\t'));
                fields
                    .try_map(|(key, number)| Ok((key, number.parse()?)))
                    .boxed()
            }
            Self::Unary(unary, plan) => unary.of_flow(plan.of_flow(flow)),
            Self::Binary(binary, left, right) => {
                binary.of_flow(left.of_flow(flow), right.of_flow(flow))
            }
            Self::Diamond(binary, unary, plan) => {
                let pairs = plan.of_flow(flow);
                binary.of_flow(pairs.clone(), unary.of_flow(pairs))
            }
        }
    }

    /// What it gives, unless some set on the way has more than `most` pairs.
    pub fn of_iterators(&self, a: &[Pair], b: &[Pair], most: usize) -> Option<Vec<Pair>> {
        let of = |plan: &Self| plan.of_iterators(a, b, most);
        let pairs = match self {
            Self::Input(name) => if *name == "a" { a } else { b }.to_vec(),
            Self::Unary(unary, plan) => unary.of_iterators(of(plan)?),
            Self::Binary(binary, left, right) => binary.of_iterators(&of(left)?, &of(right)?),
            Self::Diamond(binary, unary, plan) => {
                let pairs = of(plan)?;
                binary.of_iterators(&pairs, &unary.of_iterators(pairs.clone()))
            }
        };
        (pairs.len() <= most).then_some(pairs)
    }
}

/// A pace at which tasks stop after a few items, at points that differ from run to run.
pub fn hasty_pace(seed: u64) -> Pace {
    let mut random = Rng::with_seed(seed);
    Pace {
        slow_item: Duration::ZERO,
        stop_after: Duration::from_micros(random.u64(..30)),
        task: Duration::from_micros(random.u64(100..1000)),
        most_overhead: f64::INFINITY,
    }
}

fn group(pairs: &[Pair]) -> BTreeMap<&str, Vec<i64>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (key, number) in pairs {
        groups.entry(&key[..]).or_default().push(*number);
    }
    groups
}

fn shorten(key: &str) -> &str {
    &key[..key.floor_char_boundary(2)]
}

fn name<'a>(key: &str) -> &'a str {
    ["a", "b", "", "a key of more than fifteen bytes"][key.len() % 4]
}

fn repeat<K: Clone>((key, number): (K, i64)) -> impl Iterator<Item = (K, i64)> {
    (0..number.rem_euclid(3)).map(move |copy| (key.clone(), number ^ copy))
}

/// It depends on the order of the numbers.
fn digest(numbers: impl IntoIterator<Item = i64>) -> i64 {
    numbers.into_iter().fold(0, |digest: i64, number| {
        digest.wrapping_mul(31).wrapping_add(number)
    })
}

fn mix(left: Option<i64>, right: Option<i64>) -> i64 {
    digest([left.unwrap_or(-1), right.unwrap_or(-2)])
}

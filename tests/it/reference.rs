//! The engine against a sequential MapReduce, over random input, split size, reducers and memory.

use std::collections::{BTreeMap, BTreeSet};

use mr::jobs::{Grep, GrepOptions, Index, Sort, Sum, SumOptions, WordCount};
use mr::{Emit, Input, Job, Output, Result, Run, Values};
use proptest::prelude::*;

use crate::harness::{Sandbox, sorted};

#[derive(Clone, Debug)]
struct Case {
    seed: u64,
    rows: usize,
    keys: u64,
    splits: usize,
    reducers: u32,
    memory: usize,
    slots: usize,
}

fn cases() -> impl Strategy<Value = Case> {
    let rows = prop_oneof![0..50usize, 0..30_000usize];
    let keys = prop_oneof![1..5u64, 1..100_000u64];
    let memory = prop_oneof![Just(1 << 20), 1usize << 20..1 << 26];
    (
        any::<u64>(),
        rows,
        keys,
        1..30usize,
        prop_oneof![1..3u32, 1..20u32],
        memory,
        1..9usize,
    )
        .prop_map(|(seed, rows, keys, splits, reducers, memory, slots)| Case {
            seed,
            rows,
            keys,
            splits,
            reducers,
            memory,
            slots,
        })
}

impl Case {
    /// Three files of `word<TAB>number`, where words are short or long and often share their starts.
    fn files(&self) -> Vec<String> {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let mut row = || {
            let key = random.u64(..self.keys);
            let letters: String = key
                .to_string()
                .bytes()
                .map(|digit| ['a', 'B', 'é', 'z', '語'][usize::from(digit) % 5])
                .collect();
            format!(
                "{}{letters}\t{}\n",
                "k".repeat([0, 0, 5, 12, 40][key as usize % 5]),
                random.i32(-999..999)
            )
        };
        (0..3)
            .map(|_| (0..self.rows / 3).map(|_| row()).collect())
            .collect()
    }

    fn run(&self, job: impl Job, reducers: u32) -> (String, mr::Summary) {
        let sandbox = Sandbox::new();
        let files = self.files();
        files
            .iter()
            .enumerate()
            .for_each(|(index, text)| drop(sandbox.write(&format!("in/{index}"), text)));
        let run = Run::new(job)
            .input(sandbox.path("in"))
            .output(sandbox.path("out"))
            .dir(sandbox.scratch());
        let run = run
            .split_size(files.concat().len() / self.splits + 1)
            .reducers(reducers);
        let summary = run.memory(self.memory).slots(self.slots).run().unwrap();
        sandbox.assert_tidy();
        (
            sandbox
                .output("out")
                .replace(sandbox.path("in/").to_str().unwrap(), ""),
            summary,
        )
    }

    /// The sequential MapReduce: the lines that `reduce` makes of each key's files and numbers.
    fn reference(&self, reduce: impl Fn(&str, &[(usize, i64)]) -> String) -> String {
        let files = self.files();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (file, text) in files.iter().enumerate() {
            for (key, number) in text.lines().filter_map(|line| line.split_once('\t')) {
                groups
                    .entry(key)
                    .or_default()
                    .push((file, number.parse().unwrap()));
            }
        }
        sorted(
            &groups
                .into_iter()
                .map(|(key, values)| reduce(key, &values) + "\n")
                .collect::<String>(),
        )
    }
}

/// Lists each key's values as they arrive.
struct Collect;

impl Job for Collect {
    type Key = str;
    type Value = i64;

    fn map(&self, line: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let (key, number) = line.text()?.split_once('\t').unwrap();
        out.emit(key, number.parse()?);
        Ok(())
    }

    fn reduce(&self, key: &str, values: Values<'_, Self>, out: &mut Output) -> Result<()> {
        writeln!(out, "{key} {:?}", Vec::from_iter(values))
    }
}

fn collected(case: &Case) -> String {
    case.reference(|key, values| {
        format!(
            "{key} {:?}",
            Vec::from_iter(values.iter().map(|value| value.1))
        )
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, max_shrink_iters: 32, ..ProptestConfig::default() })]

    #[test]
    fn wc(case in cases()) {
        let expected = case.reference(|key, values| format!("{key} {}", values.len()));
        prop_assert!(sorted(&case.run(WordCount, case.reducers).0) == expected);
    }

    #[test]
    fn index(case in cases()) {
        let expected = case.reference(|key, values| {
            let files = Vec::from_iter(BTreeSet::from_iter(values.iter().map(|value| value.0.to_string())));
            format!("{key} {} {}", files.len(), files.join(","))
        });
        prop_assert!(sorted(&case.run(Index, case.reducers).0) == expected);
    }

    #[test]
    fn sum(case in cases()) {
        let job = Sum::new(SumOptions { key: "1".into(), value: "2".into(), header: false }).unwrap();
        let expected = case.reference(|key, values| format!("{key}\t{}", values.iter().map(|value| value.1).sum::<i64>()));
        prop_assert!(sorted(&case.run(job, case.reducers).0) == expected);
    }

    #[test]
    fn sort(case in cases()) {
        prop_assert!(case.run(Sort, case.reducers).0 == sorted(&case.files().concat()));
    }

    #[test]
    fn grep(case in cases()) {
        let job = Grep::new(GrepOptions { pattern: r"é\t-".into(), ..GrepOptions::default() }).unwrap();
        let expected: String = case.files().concat().split_inclusive('\n').filter(|line| line.contains("é\t-")).collect();
        prop_assert!(case.run(job, 0).0 == expected);
    }

    #[test]
    fn values_keep_the_order_of_the_input(case in cases()) {
        prop_assert!(sorted(&case.run(Collect, case.reducers).0) == collected(&case));
    }
}

#[test]
fn runs_are_merged_in_several_passes_when_memory_is_short() {
    for keys in [1, 50_000] {
        let case = Case {
            seed: 1,
            rows: 60_000,
            keys,
            splits: 7,
            reducers: 1,
            memory: 1 << 20,
            slots: 4,
        };
        let (output, summary) = case.run(Collect, 1);
        assert!(summary.counter("mr.runs") > 8, "{:?}", summary.counters);
        assert!(output == collected(&case));
    }
}

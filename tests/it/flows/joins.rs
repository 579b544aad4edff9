//! How a join is done follows the sizes of its sides.

use mr::{Data, Flow, Run, Summary};

use crate::harness::{Sandbox, sorted};

type Pairs<'a> = Data<'a, (u32, &'a str)>;

fn side<'a>(flow: &Flow<'a>, name: &str) -> Pairs<'a> {
    flow.input(name).table().boxed()
}

/// Lines of a key and a text of some length.
fn table(keys: impl Iterator<Item = u32>, width: usize) -> String {
    keys.enumerate()
        .map(|(row, key)| format!("{key}\t{row:0width$}\n"))
        .collect()
}

fn run(sandbox: &Sandbox, run: Run) -> Summary {
    let run = run.input(sandbox.path("left")).input(sandbox.path("right"));
    run.output(sandbox.path("out")).overwrite().run().unwrap()
}

fn left_join() -> Run {
    Run::flow(|flow| {
        let joined = side(&flow, "left").left_join(side(&flow, "right"));
        joined
            .map(|(key, (left, right))| (key, left.len(), right.map(str::len)))
            .write_lines()
    })
}

#[test]
fn a_small_right_side_spares_the_left_its_shuffle() {
    let sandbox = Sandbox::new();
    sandbox.write("left", table(0..5000, 200));
    sandbox.write("right", table(0..2, 5));
    let summary = run(&sandbox, left_join());
    assert!(summary.counter("mr.bytes_shuffled") < 100);
    assert_eq!(summary.counter("mr.records_in"), 5002);
    let line = |key| format!("{key}\t200\t{}\n", if key < 2 { "5" } else { "" });
    assert!(sandbox.output("out") == (0..5000).map(line).collect::<String>());
}

#[test]
fn large_sides_are_shuffled_and_spill_without_changing_the_output() {
    let sandbox = Sandbox::new();
    sandbox.write("left", table(0..6000, 1000));
    sandbox.write("right", table(1000..6500, 999));
    let ample = run(&sandbox, left_join().reducers(2));
    assert!(ample.counter("mr.bytes_shuffled") > 11_000_000);
    assert_eq!(ample.counter("mr.runs"), 0);
    assert_eq!(ample.counter("mr.records_in"), 11_500);
    let output = sandbox.output("out");
    let line = |key| format!("{key}\t1000\t{}\n", if key < 1000 { "" } else { "999" });
    assert!(sorted(&output) == sorted(&(0..6000).map(line).collect::<String>()));

    let scant = run(&sandbox, left_join().reducers(2).memory(2 << 20));
    assert!(scant.counter("mr.runs") > 0);
    assert!(sandbox.output("out") == output);
}

#[test]
fn a_hot_key_on_either_side_is_spread_over_several_tasks() {
    for is_left_hot in [true, false] {
        let sandbox = Sandbox::new();
        let hot = table((0..8000).map(|row| if row % 2 == 0 { 7 } else { row }), 300);
        let plain = table((0..100).map(|row| row * 7), 1);
        sandbox.write("left", if is_left_hot { &hot } else { &plain });
        sandbox.write("right", if is_left_hot { &plain } else { &hot });
        let full_join = Run::flow(|flow| {
            // The hot key comes from both sets of a union.
            let twice = |name| side(&flow, name).union(side(&flow, name));
            let joined = twice("left").full_join(twice("right"));
            let number = |text: Option<&str>| text.map(|text| text.parse::<u32>().unwrap());
            joined
                .map(move |(key, (left, right))| (key, number(left), number(right)))
                .write_lines()
        });

        run(&sandbox, full_join.clone().reducers(1));
        let whole = sorted(&sandbox.output("out"));
        let summary = run(&sandbox, full_join.reducers(8).split_size(100 << 10));
        let files = crate::harness::names(&sandbox.path("out"));
        assert!(
            files
                .iter()
                .any(|name| name.starts_with("mr-out-") && name.contains('_')),
            "{files:?}"
        );
        assert!(summary.counter("mr.records_out") > 16_000);
        assert!(sorted(&sandbox.output("out")) == whole);
    }
}

#[test]
fn the_stages_of_a_row_of_joins_grow_with_its_length() {
    let run = Run::flow(|flow| {
        let ones = flow.from_items([(0u8, 1u32)]);
        let mut totals = ones.clone().map(|pair| pair).boxed();
        for _ in 0..40 {
            totals = totals
                .join(ones.clone())
                .map(|(key, (total, one))| (key, total + one))
                .boxed();
        }
        totals.write_records()
    });
    let collected = run.collect_with_summary::<(u8, u32)>().unwrap();
    assert_eq!(collected.items, [(0, 41)]);
    assert!(collected.summary.status.stages.len() < 6 * 40);
}

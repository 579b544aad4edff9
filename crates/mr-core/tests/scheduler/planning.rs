//! How a stage is planned from the sizes that its inputs report, and where its tasks go.

use std::ops::Range;

use mr_core::*;

use crate::cluster::*;

fn sized(bytes: &[u64]) -> Outcome {
    let sizes = (0..)
        .zip(bytes)
        .map(|(partition, &bytes)| PartitionSize { partition, bytes });
    Outcome::Succeeded(Output {
        sizes: Sizes::of(sizes),
        ..Output::default()
    })
}

/// One worker, on a scheduler that may merge partitions down to four tasks.
fn small_cluster(stages: impl Into<Vec<StagePlan>>) -> Cluster {
    let config = Config {
        least_tasks: 1,
        ..Config::default()
    };
    let mut cluster = Cluster::with_config(config, Vec::new());
    cluster.send(Event::Submit(staged(stages)));
    cluster.join(1, 1, &[]);
    cluster
}

fn merging(partitions: u32, merge_below: u64) -> [StagePlan; 2] {
    [
        StagePlan::new("map", 1).with_partitions(partitions),
        StagePlan::with_tasks("reduce", Tasks::ByPartition { merge_below })
            .reading(Edge::shuffle(0)),
    ]
}

/// Runs the rest of the job on worker 1, and returns what each task read.
fn remaining_inputs(cluster: &mut Cluster) -> Vec<Vec<Input>> {
    let mut inputs = Vec::new();
    while !cluster.running.is_empty() {
        inputs.push(cluster.report(1, success(0)).inputs);
    }
    inputs
}

fn partitions_read(cluster: &mut Cluster) -> Vec<Range<u32>> {
    let tasks = remaining_inputs(cluster).into_iter();
    tasks.map(|inputs| inputs[0].partitions.clone()).collect()
}

#[test]
fn small_neighbours_share_a_task_and_a_large_partition_has_its_own() {
    let mut cluster = small_cluster(merging(7, 2_500));
    cluster.report(1, sized(&[1_000, 1_000, 1_000, 90_000, 0, 0, 1_000]));
    assert_eq!(partitions_read(&mut cluster), [0..2, 2..3, 3..4, 4..7]);
}

#[test]
fn merging_leaves_four_tasks_for_each_slot() {
    let mut cluster = Cluster::with_config(
        Config {
            least_tasks: 1,
            ..Config::default()
        },
        Vec::new(),
    );
    cluster.send(Event::Submit(staged(merging(1_000, u64::MAX))));
    cluster.join(1, 5, &[]);
    cluster.report(1, sized(&[10; 1_000]));
    // The slot that has just reported has not asked for work again yet.
    let tasks = cluster.job().stages[1].tasks.total();
    assert!((16..=21).contains(&tasks), "{tasks}");
}

#[test]
fn a_plan_outlasts_a_recovery_and_so_do_the_sizes_for_one_to_come() {
    let mut stages = merging(3, 2_500);
    stages[0].tasks = Tasks::Listed(vec![1, 1]);
    let mut first = small_cluster(stages);
    first.report(1, sized(&[500, 500, 90_000]));
    let halfway = [first.journal.clone(), first.scheduler.snapshot()];
    first.report(1, sized(&[500, 500, 0]));
    let planned = first.job().stages[1].clone();
    assert_eq!(planned.tasks.total(), 2);

    for journal in [first.journal.clone(), first.scheduler.snapshot()] {
        assert_eq!(Cluster::recover(journal).job().stages[1].tasks.total(), 2);
    }
    for journal in halfway {
        let mut second = Cluster::recover(journal);
        second.join(1, 1, &[]);
        second.report(1, sized(&[500, 500, 0]));
        assert_eq!(second.job().stages[1].weight_total, planned.weight_total);
    }
}

#[test]
fn a_task_weighs_its_partition_and_what_else_it_reads() {
    let weight_with = |extra: Vec<u64>| {
        let mut cluster = small_cluster([
            StagePlan::new("decode", 1).with_partitions(2),
            StagePlan::with_tasks("map", Tasks::ByPartitionPlus(extra)).reading(Edge::shuffle(0)),
        ]);
        cluster.report(1, sized(&[500, 0]));
        cluster.job().stages[1].weight_total
    };
    assert_eq!(weight_with(vec![0, 7_000]), weight_with(vec![0, 0]) + 7_000);
}

#[test]
fn a_hot_partition_is_spread_and_each_piece_gets_the_other_side_whole() {
    let mut cluster = small_cluster([
        StagePlan::new("left", 4).with_partitions(3),
        StagePlan::new("right", 2).with_partitions(3),
        StagePlan::by_partition("join")
            .reading(Edge::spread(0, 1_000))
            .reading(Edge::shuffle(1)),
    ]);
    for _ in 0..4 {
        cluster.report(1, sized(&[100, 50_000, 100]));
    }
    for _ in 0..2 {
        cluster.report(1, sized(&[100, 100, 100]));
    }
    let mut pieces = Vec::new();
    for inputs in remaining_inputs(&mut cluster) {
        assert_eq!(
            (&inputs[1].partitions, &inputs[1].tasks),
            (&inputs[0].partitions, &(0..2))
        );
        pieces.push((inputs[0].partitions.start, inputs[0].tasks.clone()));
    }
    pieces.sort_by_key(|(partition, tasks)| (*partition, tasks.start));
    assert_eq!(pieces, [(0, 0..4), (1, 0..2), (1, 2..4), (2, 0..4)]);
}

#[test]
fn a_hot_partition_stays_whole_unless_its_edge_allows_more() {
    let mut cluster = Cluster::new(plan(4, 3), 1);
    for _ in 0..4 {
        cluster.report(1, sized(&[100, 50_000, 100]));
    }
    assert_eq!(partitions_read(&mut cluster), [0..1, 1..2, 2..3]);
}

#[test]
fn a_large_partition_weighs_more_and_so_is_no_straggler() {
    let mut cluster = Cluster::new(plan(1, 2), 3);
    cluster.report(1, sized(&[10_000, 100_000]));
    cluster.wait(1_000);
    let light = cluster
        .tasks()
        .into_iter()
        .find(|&(_, task)| task == reduce(0));
    cluster.finish(light.unwrap().0);
    cluster.wait(25_000);
    assert_eq!(cluster.job().backups, 0);
    cluster.wait(5_000);
    assert_eq!(cluster.job().backups, 1);
}

#[test]
fn a_task_goes_to_the_worker_that_holds_most_of_its_input() {
    for (first, second, tasks) in [
        ([90_000, 10], [10, 90_000], [(1, reduce(0)), (2, reduce(1))]),
        ([10, 90_000], [90_000, 10], [(1, reduce(1)), (2, reduce(0))]),
    ] {
        let mut cluster = Cluster::new(plan(2, 2), 2);
        cluster.report(1, sized(&first));
        cluster.report(2, sized(&second));
        assert_eq!(cluster.tasks(), tasks);
    }
}

#[test]
fn a_report_does_not_grow_with_the_partitions_and_assignments_share_their_sources() {
    let Outcome::Succeeded(output) = sized(&[10; 5_000]) else {
        unreachable!()
    };
    assert_eq!(
        (output.sizes.total, output.sizes.largest.len()),
        (50_000, 64)
    );

    let mut cluster = Cluster::new(plan(1, 2), 2);
    cluster.finish(1);
    let sources = |position: usize| &cluster.running[position].1.inputs[0].sources;
    assert!(std::sync::Arc::ptr_eq(sources(0), sources(1)));
}

//! Attempts that stop early, and the tasks that share what they leave.

use std::ops::Range;

use mr_core::*;

use crate::cluster::*;

/// An attempt that did one item, and asks for one task for these.
fn stopped(items: Range<u64>) -> Outcome {
    let rest = Rest {
        done: 1,
        items,
        tasks: 1,
        grain: 1,
        item_size: 1,
        uncounted: Vec::new(),
    };
    Outcome::Succeeded(Output {
        rest: Some(rest),
        ..Output::default()
    })
}

#[test]
fn the_rest_is_shared_among_idle_slots_and_progress_follows_the_items() {
    let mut cluster = Cluster::new(weighted(&[1_000], 0), 3);
    cluster.report(1, stopped(1..10));
    assert_eq!(cluster.tasks().len(), 3);
    let stage = &cluster.job().stages[0];
    assert_eq!((stage.weight_done, stage.weight_total), (100, 1_000));
    assert_eq!(stage.items, ItemCounts { done: 1, total: 10 });

    let finish = |worker| cluster.report(worker, success(0)).stretch.items;
    let mut stretches = [1, 2, 3].map(finish);
    stretches.sort_by_key(|items| items.start);
    assert_eq!(stretches, [1..4, 4..7, 7..u64::MAX]);
}

#[test]
fn a_rest_that_leaves_the_attempt_nothing_fails_the_job() {
    let mut cluster = Cluster::new(plan(1, 0), 1);
    cluster.report(1, stopped(0..10));
    assert!(cluster.error().contains("items that it may not leave"));
}

//! Whole jobs as text. After a change of behaviour, `INSTA_UPDATE=always cargo test` rewrites them.

use crate::cluster::*;

#[test]
fn a_worker_dies_and_its_successor_brings_its_output() {
    let mut cluster = Cluster::new(plan(2, 2), 2);
    let offer = cluster.finish(1);
    cluster.finish(2);
    cluster.kill(1);
    cluster.finish(2);
    cluster.wait(1_000);
    cluster.join(3, 1, &[offer]);
    cluster.finish_all();
    insta::assert_snapshot!(cluster.story);
}

#[test]
fn a_worker_goes_silent_and_its_map_comes_out_different() {
    let mut cluster = Cluster::new(plan(1, 2), 2);
    cluster.finish(1);
    cluster.beating.remove(&1);
    cluster.finish(2);
    cluster.wait(2_000);
    cluster.report(2, success(7));
    cluster.finish_all();
    insta::assert_snapshot!(cluster.story);
}

#[test]
fn a_backup_overtakes_a_straggler() {
    let mut cluster = Cluster::new(plan(2, 1), 2);
    cluster.wait(500);
    cluster.finish(2);
    cluster.wait(1_750);
    cluster.finish(2);
    cluster.finish_all();
    insta::assert_snapshot!(cluster.story);
}

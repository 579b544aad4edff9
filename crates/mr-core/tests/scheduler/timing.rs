//! Leases, silence, stragglers and hung tasks.

use mr_core::*;

use crate::cluster::*;

#[test]
fn healthy_tasks_that_outlast_the_lease_run_once() {
    let mut cluster = Cluster::new(plan(2, 0), 3);
    cluster.wait(60_000);
    assert_eq!(cluster.tasks(), [(1, map(0)), (2, map(1))]);
}

#[test]
fn a_late_report_from_a_frozen_worker_changes_nothing() {
    let mut cluster = Cluster::new(plan(1, 0), 2);
    cluster.beating.remove(&1);
    cluster.wait(10_000);
    assert!(cluster.actions.contains(&Action::TimedOut {
        worker: WorkerId(1)
    }));
    cluster.join(1, 0, &[]);
    let before = cluster.job();
    cluster.finish(1);
    assert_eq!(cluster.job(), before);
    assert_eq!(cluster.finish_all().counters["tasks"], 1);
}

#[test]
fn a_worker_that_wakes_within_its_lease_loses_nothing() {
    let mut cluster = Cluster::new(plan(2, 1), 1);
    cluster.finish(1);
    cluster.join(2, 2, &[]);
    cluster.beating.remove(&1);
    cluster.wait(9_750);
    assert_eq!(cluster.tasks(), [(1, map(1)), (2, map(0)), (2, map(1))]);
    cluster.finish(1);
    let [(_, reducer)] = &cluster.running[..] else {
        panic!("{}", cluster.story)
    };
    assert!(
        reducer.inputs[0]
            .sources
            .iter()
            .map(|source| source.worker.0)
            .eq([1, 1])
    );
}

#[test]
fn a_straggler_gets_two_backups_at_most_and_the_first_to_finish_wins() {
    let mut cluster = Cluster::new(plan(2, 0), 4);
    cluster.finish(2);
    cluster.wait(1_000);
    assert_eq!(cluster.job().backups, 0);
    cluster.wait(250);
    assert_eq!(cluster.job().backups, 1);
    cluster.wait(9_000);
    assert_eq!(cluster.tasks(), [(1, map(0)), (2, map(0)), (3, map(0))]);
    cluster.finish(3);
    assert_eq!(
        (cluster.tasks(), cluster.job().phase),
        (vec![], Phase::Succeeded)
    );
}

#[test]
fn a_heavy_task_is_allowed_more_time_and_a_light_one_no_less() {
    let mut cluster = Cluster::new(weighted(&[100, 400, 1], 0), 6);
    cluster.wait(2_000);
    cluster.finish(1);
    cluster.wait(4_000);
    assert_eq!(cluster.job().backups, 0);
    cluster.wait(250);
    cluster.finish(3);
    cluster.wait(17_750);
    assert_eq!(cluster.job().backups, 1);
}

#[test]
fn backups_need_another_worker_and_can_be_turned_off() {
    for (backups, workers) in [(true, 1), (false, 2)] {
        let mut cluster = Cluster::new(
            JobPlan {
                backups,
                ..plan(2, 0)
            },
            workers,
        );
        cluster.send(Event::Request {
            worker: WorkerId(1),
        });
        cluster.finish(1);
        cluster.wait(5_000);
        assert_eq!(cluster.running.len(), 1);
    }
}

#[test]
fn a_hung_task_times_out() {
    let mut cluster = Cluster::new(
        JobPlan {
            task_timeout: 3_000,
            max_attempts: 2,
            ..plan(1, 0)
        },
        1,
    );
    cluster.progressing = false;
    cluster.wait(5_750);
    assert_eq!((cluster.job().retries, cluster.job().outcome), (1, None));
    cluster.wait(250);
    assert_eq!(
        cluster.error(),
        "map 0 failed on attempt 2: it made no progress for 3000 ms"
    );
}

#[test]
fn an_assignment_that_never_arrived_is_given_out_again_uncharged() {
    let mut cluster = Cluster::new(
        JobPlan {
            max_attempts: 1,
            ..plan(1, 0)
        },
        2,
    );
    cluster.running.clear();
    cluster.wait(10_000);
    assert_eq!(cluster.tasks(), [(2, map(0))]);
}

//! Tasks that fail, and workers that fail them.

use mr_core::{FailureKind::*, Task::*, *};

use crate::cluster::*;

#[test]
fn a_failing_task_goes_round_the_workers_then_fails_the_job() {
    let mut cluster = Cluster::new(plan(1, 0), 2);
    for worker in [1, 2, 1, 2] {
        cluster.report(worker, failure(Retryable));
    }
    assert_eq!(cluster.error(), "map 0 failed on attempt 4: boom");
    assert_eq!(cluster.scheduler.status().failures.len(), 4);
}

#[test]
fn a_fatal_error_fails_the_job_at_once_and_cancels_the_rest() {
    let mut cluster = Cluster::new(plan(2, 0), 2);
    cluster.report(2, failure(Fatal));
    assert_eq!(cluster.error(), "map 1 failed on attempt 1: boom");
    assert_eq!(cluster.tasks(), []);
}

#[test]
fn a_task_that_kills_its_workers_is_named_and_its_bystander_is_not() {
    let mut cluster = Cluster::new(plan(2, 0), 0);
    for worker in 1..=4 {
        cluster.join(worker, 2, &[]);
        if !cluster.tasks().contains(&(worker, Map(1))) {
            cluster.finish(worker);
        }
        cluster.kill(worker);
    }
    assert_eq!(
        cluster.error(),
        "map 1 failed on attempt 4: its worker was lost while running it"
    );
}

#[test]
fn workers_that_die_together_do_not_use_up_a_tasks_attempts() {
    let mut cluster = Cluster::new(plan(1, 0), 8);
    (1..=8).for_each(|worker| cluster.kill(worker));
    cluster.join(9, 1, &[]);
    assert_eq!(cluster.finish_all().retries, 2);
}

#[test]
fn a_worker_that_fails_every_task_is_set_aside() {
    let mut cluster = Cluster::new(plan(6, 0), 2);
    (0..3).for_each(|_| _ = cluster.report(1, failure(Retryable)));
    assert_eq!(cluster.tasks(), [(2, Map(1))]);
    assert_eq!(cluster.scheduler.status().workers[0].set_aside_by, [JOB]);
    cluster.finish_all();
}

#[test]
fn a_full_disk_moves_the_task_uncharged() {
    let mut cluster = Cluster::new(
        JobPlan {
            max_attempts: 1,
            ..plan(1, 0)
        },
        2,
    );
    cluster.report(1, failure(Worker));
    assert_eq!(cluster.tasks(), [(2, Map(0))]);
    cluster.finish_all();
}

#[test]
fn the_last_workers_full_disk_fails_the_job() {
    let mut cluster = Cluster::new(plan(1, 0), 2);
    for worker in [1, 2, 2, 2, 2] {
        cluster.report(worker, failure(Worker));
    }
    assert_eq!(cluster.error(), "map 0 failed on attempt 4: boom");
}

#[test]
fn a_worker_that_was_set_aside_returns_when_it_is_the_last() {
    let mut cluster = Cluster::new(plan(1, 0), 2);
    cluster.report(1, failure(Worker));
    cluster.kill(2);
    assert_eq!(cluster.tasks(), [(1, Map(0))]);
}

#[test]
fn an_attempt_that_dies_before_reporting_is_not_published() {
    let mut cluster = Cluster::new(plan(1, 0), 2);
    cluster.kill(1);
    let winners = vec![Winner {
        attempt: cluster.finish(2).attempt,
        result: vec![0],
    }];
    assert!(
        cluster
            .actions
            .contains(&Action::Publish { job: JOB, winners })
    );
}

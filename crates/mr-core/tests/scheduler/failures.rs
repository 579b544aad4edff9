//! Tasks that fail, and workers that fail them.

use mr_core::{
    FailureKind::{Fatal, Retryable},
    *,
};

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
        if !cluster.tasks().contains(&(worker, map(1))) {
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
    assert_eq!(cluster.tasks(), [(2, map(1))]);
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
    cluster.report(1, failure(FailureKind::Worker));
    assert_eq!(cluster.tasks(), [(2, map(0))]);
    cluster.finish_all();
}

#[test]
fn the_last_workers_full_disk_fails_the_job() {
    let mut cluster = Cluster::new(plan(1, 0), 2);
    for worker in [1, 2, 2, 2, 2] {
        cluster.report(worker, failure(FailureKind::Worker));
    }
    assert_eq!(cluster.error(), "map 0 failed on attempt 4: boom");
}

#[test]
fn a_worker_that_was_set_aside_returns_when_it_is_the_last() {
    let mut cluster = Cluster::new(plan(1, 0), 2);
    cluster.report(1, failure(FailureKind::Worker));
    cluster.kill(2);
    assert_eq!(cluster.tasks(), [(1, map(0))]);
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

#[test]
fn the_delay_before_a_retry_doubles_up_to_a_minute() {
    let mut cluster = Cluster::new(
        JobPlan {
            retry_delay: 20_000,
            max_attempts: 9,
            ..plan(1, 0)
        },
        1,
    );
    for delay in [20_000, 40_000, 60_000, 60_000] {
        cluster.report(1, failure(Retryable));
        cluster.wait(delay - 250);
        assert_eq!(cluster.tasks(), []);
        cluster.wait(250);
        assert_eq!(cluster.tasks(), [(1, map(0))]);
    }
}

#[test]
fn other_tasks_run_while_one_waits_for_its_retry() {
    let mut cluster = Cluster::new(
        JobPlan {
            retry_delay: 1_000,
            ..plan(2, 0)
        },
        1,
    );
    cluster.report(1, failure(Retryable));
    assert_eq!(cluster.tasks(), [(1, map(1))]);
}

#[test]
fn a_task_is_forgiven_its_deaths_while_idle_workers_die_too_but_not_for_ever() {
    let mut cluster = Cluster::new(plan(1, 0), 0);
    for round in 0..40 {
        assert_eq!(cluster.job().outcome, None);
        cluster.join(round, 1, &[]);
        cluster.join(100 + round, 0, &[]);
        cluster.kill(100 + round);
        cluster.kill(round);
    }
    assert!(cluster.error().starts_with("map 0 failed on attempt 40"));
}

#[test]
fn a_task_is_forgiven_its_crashes_while_tasks_that_then_succeed_crash_too() {
    let mut cluster = Cluster::new(plan(20, 0), 2);
    cluster.send(Event::Admit {
        worker: WorkerId(1),
        job: JOB,
        preferred: true,
    });
    for _ in 0..10 {
        assert_eq!(cluster.report(1, failure(FailureKind::Crash)).task, map(0));
        cluster.wait(250);
        cluster.report(2, failure(FailureKind::Crash));
        cluster.finish(2);
    }
    cluster.finish_all();
}

#[test]
fn a_bystander_in_another_job_outlives_one_killer_after_another() {
    let mut cluster = Cluster::new(plan(1, 0), 0);
    let mut worker = 0;
    for killer in (2..6).map(JobId) {
        cluster.send(Event::Submit(JobPlan::new(killer, "killer", 1, 0)));
        while cluster
            .scheduler
            .job_status(killer)
            .unwrap()
            .outcome
            .is_none()
        {
            worker += 1;
            // The killer gets the first slot, and the bystander the second if it may.
            let id = WorkerId(worker);
            cluster.send(Event::Join {
                worker: id,
                name: String::new(),
                outputs: Vec::new(),
            });
            for job in [killer, JOB] {
                cluster.send(Event::Admit {
                    worker: id,
                    job,
                    preferred: true,
                });
                cluster.send(Event::Request { worker: id });
            }
            cluster.kill(worker);
        }
    }
    assert_eq!(cluster.job().outcome, None, "{}", cluster.story);
}

#[test]
fn a_tasks_last_chance_is_not_spent_beside_another_that_has_died() {
    let mut cluster = Cluster::new(plan(2, 0), 0);
    for (worker, slots) in [(1, 1), (2, 1), (3, 2)] {
        cluster.join(worker, slots, &[]);
        cluster.kill(worker);
    }
    cluster.join(4, 2, &[]);
    assert_eq!(cluster.tasks(), [(4, map(0))]);
    cluster.finish_all();
}

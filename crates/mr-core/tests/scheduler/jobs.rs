//! Jobs side by side, workers that come and go, and the status.

use mr_core::{Task::*, *};

use crate::cluster::*;

#[test]
fn jobs_without_maps_succeed() {
    assert_eq!(Cluster::new(plan(0, 0), 0).job().outcome, Some(Ok(())));
    assert_eq!(
        Cluster::new(plan(0, 2), 1).finish_all().reduces.completed,
        2
    );
}

#[test]
fn jobs_share_slots_and_a_cancelled_one_gives_its_share_back() {
    let mut cluster = Cluster::new(plan(9, 0), 0);
    cluster.send(Event::Submit(JobPlan::new(JobId(2), "other", 9, 0)));
    cluster.join(1, 4, &[]);
    let jobs = |cluster: &Cluster| Vec::from_iter(cluster.running.iter().map(|(_, it)| it.job.0));
    assert_eq!(jobs(&cluster), [1, 2, 1, 2]);
    cluster.send(Event::Cancel { job: JobId(2) });
    assert_eq!(jobs(&cluster), [1; 4]);
    assert_eq!(
        cluster.scheduler.job_status(JobId(2)).unwrap().phase,
        Phase::Cancelled
    );
}

#[test]
fn guests_share_their_hosts_slots_fairly() {
    let mut cluster = Cluster::recover(Vec::new());
    let host = WorkerId(1);
    (1..=3).for_each(|worker| cluster.join(worker, 3, &[]));
    (2..=3).for_each(|guest| {
        cluster.send(Event::Guest {
            worker: WorkerId(guest),
            host,
        })
    });
    for id in 1..=3 {
        cluster.send(Event::Submit(JobPlan::new(JobId(id), "job", 9, 0)));
        cluster.send(Event::Admit {
            worker: WorkerId(id),
            job: JobId(id),
            preferred: false,
        });
    }
    let workers =
        |cluster: &Cluster| Vec::from_iter(cluster.running.iter().map(|(worker, _)| *worker));
    assert_eq!(workers(&cluster), [1, 1, 1]);
    (0..3).for_each(|_| _ = cluster.report(1, success(0)));
    assert_eq!(workers(&cluster), [2, 3, 1]);
    assert!(
        cluster
            .scheduler
            .status()
            .workers
            .iter()
            .all(|worker| worker.free_slots == 0)
    );
    cluster.kill(1);
    assert_eq!(workers(&cluster), [2, 3, 2]);
    cluster.kill(2);
    assert_eq!(workers(&cluster), [3, 3, 3]);
}

#[test]
fn a_job_waits_for_a_worker_that_is_admitted() {
    let mut cluster = Cluster::recover(Vec::new());
    cluster.join(1, 1, &[]);
    cluster.send(Event::Submit(plan(1, 0)));
    cluster.wait(60_000);
    assert_eq!(cluster.tasks(), []);
    cluster.send(Event::Admit {
        worker: WorkerId(1),
        job: JOB,
        preferred: false,
    });
    assert_eq!(cluster.tasks(), [(1, Map(0))]);
}

#[test]
fn a_draining_worker_stays_until_its_outputs_are_not_needed() {
    let mut cluster = Cluster::new(plan(1, 2), 2);
    let exit = Action::Exit {
        worker: WorkerId(1),
    };
    cluster.send(Event::Drain {
        worker: WorkerId(1),
    });
    cluster.finish(1);
    cluster.finish(2);
    assert_eq!(cluster.tasks(), [(2, Reduce(1))]);
    assert!(!cluster.actions.contains(&exit));
    cluster.finish(2);
    assert!(cluster.actions.contains(&exit));
}

#[test]
fn passing_a_counters_limit_fails_the_job() {
    let mut cluster = Cluster::new(
        JobPlan {
            counter_limit: Some(("tasks".into(), 1)),
            ..plan(2, 0)
        },
        1,
    );
    cluster.finish(1);
    cluster.finish(1);
    assert_eq!(
        cluster.error(),
        "the counter \"tasks\" reached 2, over its limit of 1"
    );
}

#[test]
fn history_is_bounded_over_ten_thousand_jobs() {
    let mut cluster = Cluster::recover(Vec::new());
    for id in 0..10_000 {
        cluster.send(Event::Submit(JobPlan::new(JobId(id), "one of many", 1, 0)));
        cluster.join(id, 1, &[]);
        cluster.finish(id);
        cluster.kill(id);
    }
    let status = cluster.scheduler.status();
    assert_eq!(
        (
            status.jobs.len(),
            status.workers.len(),
            status.timeline.len()
        ),
        (100, 100, 5_000)
    );
    assert_eq!(cluster.scheduler.snapshot().len(), 101);
}

#[test]
fn the_status_counts_running_progress_and_crosses_a_wire() {
    let mut cluster = Cluster::new(
        JobPlan {
            map_weights: vec![10, 1_000, 100, 5],
            ..plan(0, 1)
        },
        2,
    );
    cluster.finish(1);
    cluster.wait(250);
    let job = cluster.job();
    assert_eq!(
        job.maps,
        TaskCounts {
            idle: 1,
            running: 2,
            completed: 1
        }
    );
    assert_eq!(
        (job.phase, job.weight_done, job.weight_total),
        (Phase::Map, 10 + 250 + 100, 1_115)
    );
    let status = cluster.scheduler.status();
    assert_eq!(
        postcard::from_bytes(&postcard::to_stdvec(&status).unwrap()),
        Ok(status)
    );
}

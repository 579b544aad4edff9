//! Jobs side by side, workers that come and go, and the status.

use mr_core::*;

use crate::cluster::*;

#[test]
fn jobs_without_maps_succeed() {
    assert_eq!(Cluster::new(plan(0, 0), 0).job().outcome, Some(Ok(())));
    assert_eq!(
        Cluster::new(plan(0, 2), 1).finish_all().stages[1]
            .tasks
            .completed,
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
    assert_eq!(cluster.tasks(), [(1, map(0))]);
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
    assert_eq!(cluster.tasks(), [(2, reduce(1))]);
    assert!(!cluster.actions.contains(&exit));
    cluster.finish(2);
    assert!(cluster.actions.contains(&exit));
}

#[test]
fn passing_a_counters_limit_fails_the_job() {
    let mut cluster = Cluster::new(
        JobPlan {
            counter_limits: [("other".into(), 0), ("tasks".into(), 1)].into(),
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
    let mut cluster = Cluster::new(weighted(&[10, 1_000, 100, 5], 1), 2);
    cluster.finish(1);
    cluster.wait(250);
    let job = cluster.job();
    assert_eq!(
        job.stages[0].tasks,
        TaskCounts {
            idle: 1,
            running: 2,
            completed: 1
        }
    );
    assert_eq!(
        (
            job.phase,
            job.stages[0].weight_done,
            job.stages[0].weight_total
        ),
        (Phase::Running, 10 + 250 + 100, 1_115)
    );
    let status = cluster.scheduler.status();
    assert_eq!(
        postcard::from_bytes(&postcard::to_stdvec(&status).unwrap()),
        Ok(status)
    );
}

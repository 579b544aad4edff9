//! Workers that refuse a job or die preparing for it, and schedulers of one job.

use mr_core::*;

use crate::cluster::*;

fn arrive(cluster: &mut Cluster, id: u64) {
    cluster.beating.insert(id);
    cluster.send(Event::Join {
        worker: WorkerId(id),
        name: format!("w{id}"),
        outputs: Vec::new(),
    });
}

fn refuse(cluster: &mut Cluster, id: u64) {
    arrive(cluster, id);
    cluster.send(Event::Refuse {
        worker: WorkerId(id),
        job: JOB,
        reason: "no Python".into(),
    });
}

fn one_job() -> Cluster {
    let mut cluster = Cluster::with_config(
        Config {
            one_job: true,
            ..Config::default()
        },
        Vec::new(),
    );
    cluster.send(Event::Submit(plan(1, 0)));
    cluster
}

#[test]
fn a_job_that_every_worker_refuses_fails_after_a_grace() {
    let mut cluster = Cluster::new(plan(1, 0), 0);
    refuse(&mut cluster, 1);
    cluster.wait(2_750);
    assert_eq!(cluster.job().outcome, None);
    cluster.wait(250);
    assert_eq!(cluster.error(), "worker w1 cannot run the job: no Python");
}

#[test]
fn one_willing_worker_is_enough_until_it_drains() {
    let mut cluster = Cluster::new(plan(1, 1), 1);
    refuse(&mut cluster, 2);
    cluster.wait(5_000);
    assert_eq!(cluster.job().outcome, None);
    cluster.send(Event::Drain {
        worker: WorkerId(1),
    });
    cluster.finish(1);
    cluster.wait(3_000);
    assert_eq!(cluster.error(), "worker w2 cannot run the job: no Python");
}

#[test]
fn five_workers_in_a_row_that_die_while_they_prepare_fail_the_job() {
    let mut cluster = Cluster::new(plan(1, 0), 0);
    for worker in 1..=5 {
        assert_eq!(cluster.job().outcome, None);
        arrive(&mut cluster, worker);
        cluster.kill(worker);
    }
    assert!(cluster.error().starts_with("5 workers in a row died"));
}

#[test]
fn workers_that_die_together_while_they_prepare_count_as_one() {
    let mut cluster = Cluster::new(plan(1, 0), 0);
    for worker in 1..=8 {
        arrive(&mut cluster, worker);
    }
    for worker in 1..=8 {
        cluster.kill(worker);
    }
    cluster.join(9, 1, &[]);
    cluster.finish_all();
}

#[test]
fn a_scheduler_of_one_job_dismisses_its_workers_and_latecomers() {
    let mut cluster = one_job();
    let is_dismissed = |cluster: &Cluster, id| {
        cluster.actions.contains(&Action::Exit {
            worker: WorkerId(id),
        })
    };
    cluster.join(1, 1, &[]);
    assert!(!is_dismissed(&cluster, 1));
    cluster.finish_all();
    arrive(&mut cluster, 2);
    assert!(is_dismissed(&cluster, 1) && is_dismissed(&cluster, 2));
}

#[test]
fn a_scheduler_of_one_job_outwaits_refusals_and_takes_no_second_job() {
    let mut cluster = one_job();
    refuse(&mut cluster, 1);
    cluster.wait(5_000);
    assert_eq!(cluster.job().outcome, None);
    let second = Event::Submit(JobPlan::new(JobId(2), "second", 1, 0));
    assert_eq!(cluster.rejection(second), Some(Rejection::OneJobOnly));
}

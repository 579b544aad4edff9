//! Jobs that keep their work when they stop, and results that outlast a scheduler.

use mr_core::*;

use crate::cluster::*;

fn resumable(maps: u32, reducers: u32) -> JobPlan {
    JobPlan {
        resumable: true,
        ..plan(maps, reducers)
    }
}

fn resubmit(cluster: &mut Cluster, plan: JobPlan) {
    cluster.send(Event::Submit(plan));
    cluster.send(Event::Admit {
        worker: WorkerId(1),
        job: JOB,
        preferred: true,
    });
}

#[test]
fn a_failed_job_goes_on_with_its_outputs_and_its_new_options() {
    let mut cluster = Cluster::new(resumable(2, 1), 1);
    let offer = cluster.finish(1);
    cluster.report(1, failure(FailureKind::Fatal));
    assert!(cluster.job().is_waiting && !cluster.has_released(offer));
    assert_eq!(cluster.error(), "map 1 failed on attempt 1: boom");

    resubmit(
        &mut cluster,
        JobPlan {
            max_attempts: 9,
            ..resumable(5, 5)
        },
    );
    assert_eq!(cluster.tasks(), [(1, map(1))]);
    let recovered = Cluster::recover(cluster.journal.clone());
    let expected = JobPlan {
        max_attempts: 9,
        ..resumable(2, 1)
    };
    assert!(recovered.scheduler.plans().eq([&expected]));
    assert_eq!(cluster.finish_all().counters["tasks"], 3);
}

#[test]
fn a_recovered_job_waits_to_be_submitted_or_discarded() {
    let mut first = Cluster::new(resumable(2, 0), 1);
    first.finish(1);
    let mut second = Cluster::recover(first.journal);
    second.join(1, 1, &[]);
    second.wait(5_000);
    assert!(second.job().is_waiting && second.running.is_empty());
    second.send(Event::Discard { job: JOB });
    assert_eq!(
        (second.job().phase, second.job().is_waiting),
        (Phase::Cancelled, false)
    );
    assert!(second.actions.contains(&Action::Forget {
        worker: WorkerId(1),
        job: JOB
    }));
}

#[test]
fn a_job_that_may_have_been_published_is_finished_rather_than_discarded() {
    let mut first = Cluster::new(resumable(1, 0), 1);
    first.finish(1);
    assert!(matches!(first.journal.pop(), Some(Entry::Ended(_))));
    let mut second = Cluster::recover(first.journal);
    second.send(Event::Discard { job: JOB });
    assert_eq!(second.job().outcome, Some(Ok(())));
}

#[test]
fn a_stages_results_can_be_read_after_a_recovery_and_the_final_ones_after_the_end() {
    let results = |cluster: &Cluster, stage| {
        let winners = cluster.scheduler.results(JOB, stage)?;
        Some(Vec::from_iter(
            winners.into_iter().flat_map(|winner| winner.result),
        ))
    };
    let mut cluster = Cluster::new(plan(2, 1), 1);
    cluster.report(1, success(5));
    assert_eq!(results(&cluster, 0), None);
    cluster.report(1, success(6));
    assert_eq!(
        results(&Cluster::recover(cluster.journal.clone()), 0),
        Some(vec![5, 6])
    );
    cluster.report(1, success(7));
    for cluster in [&cluster, &Cluster::recover(cluster.scheduler.snapshot())] {
        assert_eq!(
            (results(cluster, 0), results(cluster, 1)),
            (None, Some(vec![7]))
        );
    }
}

#[test]
fn large_results_are_published_but_not_kept() {
    let mut cluster = Cluster::new(plan(1, 0), 1);
    let result = vec![0; Config::default().kept_result_bytes];
    cluster.report(
        1,
        Outcome::Succeeded(Output {
            result: result.clone(),
            ..Output::default()
        }),
    );
    let mut actions = cluster.actions.iter();
    assert!(
        actions
            .any(|it| matches!(it, Action::Publish { winners, .. } if winners[0].result == result))
    );
    assert_eq!(cluster.scheduler.results(JOB, 0), None);
}

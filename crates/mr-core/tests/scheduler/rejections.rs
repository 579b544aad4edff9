//! Events that come out of order are answered, and change nothing.

use mr_core::*;

use crate::cluster::*;

fn assert_rejected(cluster: &mut Cluster, event: Event, rejection: Rejection) {
    let before = (cluster.scheduler.status(), cluster.scheduler.snapshot());
    assert_eq!(cluster.rejection(event), Some(rejection));
    assert_eq!(
        (cluster.scheduler.status(), cluster.scheduler.snapshot()),
        before
    );
}

#[test]
fn each_event_out_of_order_gets_its_own_answer() {
    let mut cluster = Cluster::new(plan(1, 0), 1);
    let stranger = WorkerId(9);
    let unknown = JobId(9);
    let report = Report {
        attempt: AttemptId(9),
        ..cluster.running[0].1.report(success(0))
    };
    let worker = WorkerId(1);
    for (event, rejection) in [
        (
            Event::Request { worker: stranger },
            Rejection::UnknownWorker(stranger),
        ),
        (
            Event::Cancel { job: unknown },
            Rejection::UnknownJob(unknown),
        ),
        (Event::Discard { job: JOB }, Rejection::NotWaiting(JOB)),
        (
            Event::Published {
                job: JOB,
                result: Ok(()),
            },
            Rejection::NotPublishing(JOB),
        ),
        (
            Event::Report { worker, report },
            Rejection::NotAttempted(AttemptId(9)),
        ),
        (Event::Persisted { sequence: 9 }, Rejection::NotIssued(9)),
    ] {
        assert_rejected(&mut cluster, event, rejection);
    }
    cluster.finish_all();
    assert_rejected(
        &mut cluster,
        Event::Cancel { job: JOB },
        Rejection::NotRunning(JOB),
    );
}

#[test]
fn a_wrong_graph_is_refused_with_its_stage_and_its_fault() {
    let source = |partitions| StagePlan::new("a", 1).with_partitions(partitions);
    let reader = || StagePlan::by_partition("b");
    let shuffle = Edge::shuffle;
    for (stages, fault) in [
        (
            vec![source(2)],
            "stage 0 (a) has partitions that no stage reads",
        ),
        (
            vec![reader()],
            "stage 0 (b) has tasks by partition, but no shuffle",
        ),
        (
            vec![reader().reading(shuffle(0))],
            "stage 0 (b) reads a stage that does not come before it",
        ),
        (
            vec![source(0), reader().reading(shuffle(0))],
            "stage 1 (b) shuffles a stage without partitions",
        ),
        (
            vec![source(2), source(0).reading(shuffle(0))],
            "stage 1 (a) shuffles, so its tasks must be by partition",
        ),
        (
            vec![
                source(2),
                source(3),
                reader().reading(shuffle(0)).reading(shuffle(1)),
            ],
            "stage 2 (b) shuffles stages with different numbers of partitions",
        ),
    ] {
        let mut cluster = Cluster::recover(Vec::new());
        assert_rejected(
            &mut cluster,
            Event::Submit(staged(stages)),
            Rejection::BadPlan(fault.into()),
        );
    }
}

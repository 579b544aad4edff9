//! The journal: what waits for it, and what comes back from it.

use mr_core::*;

use crate::cluster::*;

#[test]
fn finished_tasks_are_not_redone_from_a_journal_or_its_snapshot() {
    let mut first = Cluster::new(
        JobPlan {
            spec: vec![4, 2].into(),
            ..plan(2, 2)
        },
        1,
    );
    let offers = [first.finish(1), first.finish(1)];
    first.finish(1);
    for journal in [first.journal.clone(), first.scheduler.snapshot()] {
        let mut second = Cluster::recover(journal);
        assert_eq!(*second.scheduler.plans().next().unwrap().spec, [4, 2]);
        second.join(1, 1, &offers);
        assert_eq!(second.tasks(), [(1, reduce(1))]);
        assert!(second.running[0].1.attempt > first.running[0].1.attempt);
        assert_eq!(second.finish_all().counters["tasks"], 4);
    }
}

#[test]
fn outputs_that_nobody_offers_are_remade_after_a_grace() {
    let mut first = Cluster::new(plan(1, 1), 1);
    first.finish(1);
    let mut second = Cluster::recover(first.journal);
    second.wait(30_000);
    second.join(2, 1, &[]);
    second.wait(1_750);
    assert_eq!(second.tasks(), []);
    second.wait(250);
    assert_eq!(second.tasks(), [(2, map(0))]);
}

#[test]
fn every_prefix_of_a_journal_leads_to_the_same_end() {
    let mut first = Cluster::new(
        staged([
            StagePlan::new("sample", 1),
            StagePlan::new("map", 3)
                .reading(Edge::broadcast(0))
                .with_partitions(2),
            StagePlan::by_partition("reduce").reading(Edge::shuffle(1)),
        ]),
        2,
    );
    let counters = first.finish_all().counters;
    for length in 2..=first.journal.len() {
        let mut second = Cluster::recover(first.journal[..length].into());
        second.join(3, 1, &[]);
        second.wait(2_000);
        assert_eq!(second.finish_all().counters, counters);
        assert_eq!(
            second.story.contains("publish"),
            length < first.journal.len()
        );
    }
}

#[test]
fn publishing_and_the_end_each_wait_for_the_journal() {
    let mut cluster = Cluster::new(plan(1, 0), 1);
    cluster.prompt = false;
    let acknowledge = |cluster: &mut Cluster| {
        let Some(&Action::Persist { sequence, .. }) = cluster.actions.last() else {
            panic!("it did not wait")
        };
        cluster.send(Event::Persisted { sequence });
        cluster.actions.last().unwrap().clone()
    };
    cluster.finish(1);
    assert!(matches!(acknowledge(&mut cluster), Action::Publish { .. }));
    cluster.send(Event::Cancel { job: JOB });
    cluster.send(Event::Published {
        job: JOB,
        result: Err("it exists".into()),
    });
    assert_eq!(
        (cluster.job().phase, cluster.job().outcome),
        (Phase::Finishing, None)
    );
    assert!(!cluster.story.contains("ended"));
    acknowledge(&mut cluster);
    assert!(cluster.story.contains("ended"));
    assert_eq!(cluster.error(), "could not publish the output: it exists");
}

#[test]
fn retries_are_still_counted_after_a_recovery() {
    let mut first = Cluster::new(plan(2, 0), 1);
    first.kill(1);
    first.join(2, 1, &[]);
    first.finish(2);
    let mut journals = vec![first.journal.clone(), first.scheduler.snapshot()];
    assert_eq!(first.finish_all().retries, 1);
    journals.extend([first.journal.clone(), first.scheduler.snapshot()]);
    for journal in journals {
        assert_eq!(Cluster::recover(journal).job().retries, 1);
    }
}

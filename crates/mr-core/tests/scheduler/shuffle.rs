//! Map outputs that are lost, damaged, unreachable or different the second time.

use mr_core::{FetchFault::*, *};

use crate::cluster::*;

/// Worker 1 holds the only map's output, and every worker runs a reducer.
fn reducing(reducers: u32, workers: u64) -> (Cluster, Offer) {
    let mut cluster = Cluster::new(plan(1, reducers), 1);
    let offer = cluster.finish(1);
    (2..=workers).for_each(|worker| cluster.join(worker, 1, &[]));
    (cluster, offer)
}

#[test]
fn a_killed_workers_maps_rerun_and_count_once() {
    let (mut cluster, _) = reducing(2, 2);
    cluster.kill(1);
    assert_eq!(
        cluster.job().stages[0].tasks,
        TaskCounts {
            idle: 1,
            running: 0,
            completed: 0
        }
    );
    cluster.finish(2);
    assert_eq!(cluster.tasks(), [(2, map(0))]);
    assert_eq!(cluster.finish_all().counters["tasks"], 3);
}

#[test]
fn a_map_that_no_reducer_needs_is_not_rerun() {
    let (mut cluster, _) = reducing(2, 3);
    cluster.finish(1);
    cluster.kill(1);
    assert_eq!(cluster.tasks(), [(2, reduce(1))]);
    assert_eq!(cluster.finish_all().stages[0].tasks.completed, 1);
}

#[test]
fn a_map_only_job_keeps_a_lost_workers_results() {
    let mut cluster = Cluster::new(plan(2, 0), 2);
    cluster.finish(1);
    cluster.kill(1);
    assert_eq!(cluster.finish_all().retries, 0);
}

#[test]
fn a_successors_offer_cancels_the_rerun_only_if_job_and_digest_match() {
    let (mut cluster, offer) = reducing(1, 2);
    cluster.kill(1);
    cluster.join(
        3,
        0,
        &[
            Offer { digest: 9, ..offer },
            Offer {
                job: JobId(9),
                ..offer
            },
            Offer {
                task: map(9),
                ..offer
            },
        ],
    );
    assert_eq!(cluster.tasks(), [(2, map(0))]);
    cluster.join(4, 0, &[offer]);
    assert_eq!(
        *cluster.running[0].1.inputs[0].sources,
        [Source {
            worker: WorkerId(4),
            attempt: offer.attempt
        }]
    );
}

#[test]
fn an_offer_counts_before_the_death_of_its_maker_is_noticed() {
    let (mut cluster, offer) = reducing(1, 1);
    cluster.join(2, 1, &[offer]);
    cluster.kill(1);
    assert_eq!(cluster.tasks(), [(2, reduce(0))]);
}

#[test]
fn a_map_that_changes_restarts_every_reducer_also_after_recovery() {
    let (mut cluster, _) = reducing(3, 3);
    cluster.finish(2);
    cluster.kill(1);
    cluster.report(2, success(7));
    assert!(cluster.noticed(Notice::OutputChanged {
        job: JOB,
        task: map(0)
    }));
    assert_eq!(cluster.tasks(), [(2, reduce(1)), (3, reduce(0))]);
    assert_eq!(
        Cluster::recover(cluster.journal.clone()).job().stages[1]
            .tasks
            .completed,
        0
    );
    assert_eq!(cluster.finish_all().counters["tasks"], 4);
}

#[test]
fn a_hundred_reports_of_one_output_cause_one_rerun_and_no_charge() {
    let mut cluster = Cluster::new(
        JobPlan {
            max_attempts: 1,
            ..plan(1, 100)
        },
        100,
    );
    cluster.finish(1);
    (1..=50).for_each(|worker| cluster.fail_fetch(worker, 0, Damaged));
    cluster.finish(2);
    (51..=100).for_each(|worker| cluster.fail_fetch(worker, 0, Damaged));
    cluster.finish_all();
    assert_eq!(cluster.story.matches("assign map").count(), 2);
}

#[test]
fn an_output_that_is_always_damaged_fails_the_job() {
    let mut cluster = Cluster::new(plan(1, 1), 1);
    for _ in 0..4 {
        cluster.finish(1);
        cluster.fail_fetch(1, 0, Damaged);
    }
    assert_eq!(
        cluster.error(),
        "map 0 failed on attempt 4: its output was missing or damaged when fetched"
    );
}

#[test]
fn reducers_that_wait_on_a_silent_worker_give_their_slots_to_the_map() {
    let (mut cluster, _) = reducing(3, 3);
    cluster.beating.remove(&1);
    cluster.waiting_on = Some(WorkerId(1));
    cluster.wait(2_250);
    assert_eq!(cluster.tasks(), [(1, reduce(0)), (2, map(0))]);
    assert_eq!(cluster.scheduler.status().failures, []);
}

#[test]
fn an_unreachable_holders_outputs_are_remade_elsewhere() {
    let (mut cluster, _) = reducing(2, 2);
    cluster.finish(1);
    cluster.fail_fetch(2, 0, Unreachable);
    assert!(cluster.noticed(Notice::Unreachable {
        job: JOB,
        holder: WorkerId(1),
        from: WorkerId(2)
    }));
    assert_eq!(cluster.tasks(), [(2, map(0))]);
    cluster.finish_all();
}

#[test]
fn a_worker_that_reaches_nobody_is_set_aside_itself() {
    let mut cluster = Cluster::new(plan(2, 1), 3);
    cluster.send(Event::Admit {
        worker: WorkerId(3),
        job: JOB,
        preferred: true,
    });
    cluster.finish(1);
    cluster.finish(2);
    cluster.fail_fetch(3, 0, Unreachable);
    cluster.wait(250);
    cluster.finish(2);
    cluster.fail_fetch(3, 1, Unreachable);
    assert!(cluster.noticed(Notice::SetAside {
        job: JOB,
        worker: WorkerId(3)
    }));
    assert_eq!(cluster.tasks(), [(2, reduce(0))]);
}

#[test]
fn a_damaged_output_is_not_taken_back_when_offered_again() {
    let (mut cluster, offer) = reducing(1, 2);
    cluster.fail_fetch(1, 0, Damaged);
    cluster.join(1, 1, &[offer]);
    assert_eq!(cluster.tasks(), [(2, map(0))]);
}

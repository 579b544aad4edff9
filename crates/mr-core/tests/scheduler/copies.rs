//! The second copies that a job keeps when it loses workers.

use mr_core::*;

use crate::cluster::*;

const COPYING: Notice = Notice::Copying { job: JOB };

/// Answers the copies that have been ordered since the last call, and returns who made each.
fn make_copies(cluster: &mut Cluster) -> Vec<u64> {
    let mut makers = Vec::new();
    for action in std::mem::take(&mut cluster.actions) {
        if let Action::Copy { worker, offer, .. } = action {
            makers.push(worker.0);
            cluster.send(Event::Copied { worker, offer });
        }
    }
    makers
}

/// Workers 1 and 2 have died with an output each, and worker 3 holds one.
fn after_two_losses(workers: u64) -> (Cluster, Offer) {
    let mut cluster = Cluster::new(plan(100, 1), workers);
    let offer = cluster.finish(3);
    for worker in [1, 2] {
        assert!(!cluster.noticed(COPYING));
        cluster.finish(worker);
        cluster.kill(worker);
    }
    (cluster, offer)
}

#[test]
fn after_two_losses_a_third_costs_no_output() {
    let (mut cluster, _) = after_two_losses(4);
    assert_eq!(make_copies(&mut cluster), [4]);
    cluster.kill(3);
    assert_eq!(cluster.job().stages[0].tasks.completed, 1);
}

#[test]
fn two_losses_among_many_workers_are_not_worth_copies() {
    let (cluster, _) = after_two_losses(50);
    assert!(!cluster.noticed(COPYING));
}

#[test]
fn losses_that_keep_the_readers_waiting_are_worth_copies_among_many_workers_too() {
    let mut cluster = Cluster::new(plan(3, 1), 50);
    for worker in 1..=3 {
        cluster.finish(worker);
    }
    cluster.kill(1);
    cluster.kill(2);
    assert!(cluster.noticed(COPYING));
}

#[test]
fn copies_on_silent_workers_are_made_up_for() {
    let (mut cluster, offer) = after_two_losses(7);
    let mut holder = 3;
    for _ in 0..4 {
        let [maker] = make_copies(&mut cluster)[..] else {
            panic!("{}", cluster.story)
        };
        assert!(!cluster.has_released(offer));
        cluster
            .beating
            .remove(&std::mem::replace(&mut holder, maker));
        cluster.wait(2_000);
    }
}

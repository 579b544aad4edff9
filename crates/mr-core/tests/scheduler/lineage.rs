//! Longer graphs: what is released, what is remade, and what a changed output voids.

use mr_core::*;

use crate::cluster::*;

/// A stage of one task that shuffles these stages, and has one partition itself.
fn reading(inputs: &[u32]) -> StagePlan {
    let mut stage = match inputs {
        [] => StagePlan::new("source", 1),
        _ => StagePlan::by_partition("step"),
    };
    stage.inputs = inputs.iter().map(|&input| Edge::shuffle(input)).collect();
    stage.with_partitions(1)
}

fn chain() -> JobPlan {
    staged([
        reading(&[]),
        reading(&[0]),
        reading(&[1]).with_partitions(0),
    ])
}

fn stages_run(cluster: &Cluster) -> Vec<u32> {
    cluster.tasks().iter().map(|(_, task)| task.stage).collect()
}

#[test]
fn an_output_is_released_once_its_readers_winners_are_durable() {
    let mut cluster = Cluster::new(chain(), 1);
    let first = cluster.finish(1);
    cluster.prompt = false;
    let second = cluster.finish(1);
    assert!(!cluster.has_released(first));
    let sequence = cluster.journal.len() as u64 + 2;
    cluster.send(Event::Persisted { sequence });
    assert!(cluster.has_released(first) && !cluster.has_released(second));
}

#[test]
fn an_output_that_is_offered_just_after_its_release_is_released_again() {
    let mut cluster = Cluster::new(chain(), 1);
    let first = cluster.finish(1);
    cluster.finish(1);
    let spare = Offer {
        attempt: AttemptId(99),
        ..first
    };
    cluster.join(2, 1, &[spare]);
    assert!(cluster.has_released(spare));
}

#[test]
fn a_lost_output_is_remade_through_inputs_that_were_released() {
    let mut cluster = Cluster::new(chain(), 1);
    cluster.finish(1);
    cluster.finish(1);
    cluster.kill(1);
    cluster.join(2, 1, &[]);
    for stage in 0..3 {
        assert_eq!(stages_run(&cluster), [stage]);
        cluster.finish(2);
    }
    assert_eq!(cluster.finish_all().counters["tasks"], 3);
}

#[test]
fn results_go_to_their_readers_and_are_never_remade() {
    let stages = [
        StagePlan::new("sample", 2),
        StagePlan::new("use", 1).reading(Edge::broadcast(0)),
    ];
    let mut cluster = Cluster::new(staged(stages), 1);
    cluster.report(1, success(5));
    cluster.report(1, success(6));
    cluster.kill(1);
    cluster.join(2, 1, &[]);
    assert_eq!(*cluster.running[0].1.inputs[0].results, [[5], [6]]);
}

/// Each source reaches one final stage directly and the other through a step, so a change of either
/// voids a stage that needs the other. The sources are slow, and never give the same data twice.
#[test]
fn two_unrepeatable_stages_do_not_void_each_others_readers_for_ever() {
    let [x, y, after_x, after_y, first_final] = std::array::from_fn(|stage| stage as u32);
    let stages = [
        reading(&[]),
        reading(&[]),
        reading(&[x]),
        reading(&[y]),
        reading(&[after_x, y]).with_partitions(0),
        reading(&[after_y, x]).with_partitions(0),
    ];
    let mut cluster = Cluster::new(staged(stages), 0);
    cluster.join(1, 6, &[]);
    let mut digest = 0;
    let mut finish = |cluster: &mut Cluster, stage: u32| {
        cluster
            .running
            .sort_by_key(|(_, it)| it.task.stage != stage);
        digest += 1;
        cluster.report(1, success(digest));
    };
    for stage in [x, y, after_x, after_y, first_final] {
        finish(&mut cluster, stage);
    }
    let source = cluster.running[0].1.inputs[1].sources[0];
    let fault = FetchFault::Damaged;
    cluster.report(
        1,
        Outcome::FetchFailed {
            task: Task::new(x, 0),
            source,
            fault,
        },
    );
    for _ in 0..20 {
        if let Some(latest) = stages_run(&cluster).into_iter().max() {
            finish(&mut cluster, latest);
        }
    }
    assert_eq!(cluster.job().outcome, Some(Ok(())), "{}", cluster.story);
}

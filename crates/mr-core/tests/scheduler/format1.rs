//! Journals of version 0.1.0. The constants are entries as its own types wrote them with postcard.

use mr_core::{journal::format1, *};

use crate::cluster::*;

const EPOCH: &str = "0003";
const SUBMITTED: &str = "0101036f6c64020aac0202010700a846010362616405020402e807";
const SUBMITTED_MAPS_ONLY: &str = "0101036f6c64010100000401c0cf240000e807";
const SAMPLE_WON: &str = "02010080808080806000010001057461736b730100";
const MAP_0_WON: &str = "0201010081808080806001010101057461736b730100";
const MAP_1_WON: &str = "0201010182808080806002010201057461736b730100";
const REDUCE_1_WON: &str = "0201020183808080806003010301057461736b7301014d0103746865";
const SUCCEEDED: &str = "0301036f6c64e807d00f0202010201057461736b730300";
const CANCELLED: &str = "0301036f6c64e807d00f0202010201057461736b73030100";
const TASK_FAILED: &str =
    "0301036f6c64e807d00f0202010201057461736b73030101020104000204626f6f6d01026f68";
const WORKER_LOST: &str = "0301036f6c64e807d00f0202010201057461736b73030101000401";
const HUNG: &str = "0301036f6c64e807d00f0202010201057461736b7303010101010402a846";
const DAMAGED: &str = "0301036f6c64e807d00f0202010201057461736b7303010101000403";
const OVER_LIMIT: &str = "0301036f6c64e807d00f0202010201057461736b73030102036261640506";
const UNPUBLISHED: &str = "0301036f6c64e807d00f0202010201057461736b730301030466756c6c";
const ABORTED: &str = "0301036f6c64e807d00f0202010201057461736b7303010403776879";

fn open(entries: &[&str]) -> Cluster {
    let decode = |hex: &&str| {
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let bytes: Vec<u8> = (0..hex.len()).step_by(2).map(byte).collect();
        let (entry, rest) = postcard::take_from_bytes(&bytes).unwrap();
        assert_eq!(rest, []);
        entry
    };
    Cluster::recover(format1::migrate(entries.iter().map(decode)))
}

#[test]
fn a_running_job_keeps_its_options_and_its_winners_and_goes_on() {
    let mut cluster = open(&[
        EPOCH,
        SUBMITTED,
        SAMPLE_WON,
        MAP_0_WON,
        MAP_1_WON,
        REDUCE_1_WON,
    ]);
    let stages = vec![
        StagePlan::new("sample", 1),
        StagePlan::with_tasks("map", Tasks::Listed(vec![10, 300]))
            .reading(Edge::broadcast(0))
            .with_partitions(2),
        StagePlan::by_partition("reduce").reading(Edge::shuffle(1)),
    ];
    let expected = JobPlan {
        max_attempts: 7,
        backups: false,
        task_timeout: 9_000,
        counter_limits: [("bad".into(), 5)].into(),
        spec: vec![4, 2].into(),
        ..JobPlan::of_stages(JOB, "old", stages)
    };
    assert!(cluster.scheduler.plans().eq([&expected]));
    let summary = PartitionSummary {
        bytes: 77,
        heaviest_key: Some("the".into()),
    };
    assert_eq!(cluster.job().stages[2].partitions, [None, Some(summary)]);

    let offer = |index: u32| Offer {
        job: JOB,
        task: Task::new(1, index),
        attempt: AttemptId(index.into()),
        digest: u64::from(index) + 1,
    };
    cluster.join(1, 1, &[offer(0), offer(1)]);
    assert_eq!(cluster.tasks(), [(1, Task::new(2, 0))]);
    assert_eq!(cluster.running[0].1.attempt.to_string(), "4.0");
    let status = cluster.finish_all();
    assert_eq!((status.started, status.counters["tasks"]), (1_000, 5));
    assert_eq!(cluster.scheduler.results(JOB, 2).unwrap()[1].result, [3]);
}

#[test]
fn a_job_of_maps_alone_has_one_stage() {
    let cluster = open(&[EPOCH, SUBMITTED_MAPS_ONLY, MAP_0_WON]);
    assert!(
        cluster
            .scheduler
            .plans()
            .eq([&JobPlan::new(JOB, "old", 1, 0)])
    );
    assert_eq!(cluster.scheduler.results(JOB, 0).unwrap()[0].result, [1]);
}

#[test]
fn an_ended_job_keeps_its_history() {
    let status = open(&[EPOCH, SUBMITTED, SUCCEEDED]).job();
    assert_eq!(
        (status.name.as_str(), status.phase),
        ("old", Phase::Succeeded)
    );
    assert_eq!(
        (status.started, status.ended, status.counters["tasks"]),
        (1_000, Some(2_000), 3)
    );
    let counts = status
        .stages
        .iter()
        .map(|stage| (stage.tasks.completed, stage.tasks.total()));
    assert!(counts.eq([(2, 2), (1, 2)]));
}

#[test]
fn each_failure_keeps_its_cause() {
    for (entry, error) in [
        (CANCELLED, "the job was cancelled"),
        (TASK_FAILED, "reduce 1 failed on attempt 4: boom\noh"),
        (
            WORKER_LOST,
            "sample 0 failed on attempt 4: its worker was lost while running it",
        ),
        (
            HUNG,
            "map 1 failed on attempt 4: it made no progress for 9000 ms",
        ),
        (
            DAMAGED,
            "map 0 failed on attempt 4: its output was missing or damaged when fetched",
        ),
        (
            OVER_LIMIT,
            "the counter \"bad\" reached 6, over its limit of 5",
        ),
        (UNPUBLISHED, "could not publish the output: full"),
        (ABORTED, "why"),
    ] {
        assert_eq!(open(&[entry]).error(), error);
    }
}

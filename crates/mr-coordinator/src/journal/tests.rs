//! Journals that releases have written still open whole. The folders in `stored` are never written anew.

use std::fs;
use std::path::Path;

use mr_core::{Config, Entry, Phase, Scheduler, Task};
use mr_protocol::{JobSpec, TaskResult};
use tempfile::TempDir;

use super::{EarlierJob, JournalBatch, State};
use crate::error::Error;

fn copy_of(stored: &str) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    let original = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("stored")
        .join(stored);
    for file in fs::read_dir(original).unwrap().flatten() {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    copy
}

fn recover(folder: &TempDir) -> Scheduler {
    Scheduler::recover(
        Config::default(),
        State::open(folder.path()).unwrap().take_entries(false),
    )
}

/// A run with `--state` left this when it was killed after its maps.
#[test]
fn an_unfinished_job_of_format_1_keeps_its_finished_tasks() {
    let copy = copy_of("journal-1");
    let mut state = State::open(copy.path()).unwrap();
    let EarlierJob { spec, status } = state.last_job().unwrap();
    assert_eq!(spec.code.name, "stream");
    assert_eq!(spec.reducers, 3);
    assert_eq!(spec.describe_input(Task::new(0, 1)).unwrap(), "two.txt");
    assert_eq!(spec.naming.compression, Some(mr_data::Compression::Gzip));
    assert_eq!(
        state.blobs().get(spec.side_files[0].blob).unwrap(),
        b"#!/bin/sh\ncat\n"
    );
    let finished: Vec<bool> = status
        .stages
        .iter()
        .map(|stage| stage.is_finished)
        .collect();
    assert_eq!(finished, [true, false]);
    assert_eq!(status.counters["mr.records_in"], 2);

    let scheduler = Scheduler::recover(Config::default(), state.take_entries(true));
    assert!(scheduler.job_status(spec.id).unwrap().is_waiting);
}

/// A standing coordinator left this.
#[test]
fn a_cluster_of_format_1_keeps_its_history_also_once_format_2_follows() {
    let copy = copy_of("journal-1-cluster");
    let history = recover(&copy).status().jobs;
    let phases: Vec<_> = history
        .iter()
        .map(|job| (job.name.as_str(), job.phase))
        .collect();
    let expected = [
        ("wc", Phase::Succeeded),
        ("sort", Phase::Succeeded),
        ("wc", Phase::Failed),
        ("grep", Phase::Cancelled),
        ("sort", Phase::Running),
    ];
    assert_eq!(phases, expected);
    assert_eq!(history[0].counters["mr.records_out"], 3);
    let error = history[2].outcome.clone().unwrap().unwrap_err().to_string();
    assert!(
        error.starts_with("map 0 failed on attempt 1: bad.txt, line 2"),
        "{error}"
    );
    let waiting = JobSpec::decode(&recover(&copy).plans().next().unwrap().spec).unwrap();
    assert_eq!(waiting.stages, ["sample", "map", "reduce"]);

    let mut state = State::open(copy.path()).unwrap();
    let mut published = Vec::new();
    for entry in &state.entries {
        if let Entry::Completed(record) = entry
            && record.job == history[1].id
        {
            let parts = TaskResult::decode(&record.result).unwrap().parts;
            published.extend(parts.into_iter().map(|part| part.name));
        }
    }
    published.sort();
    assert_eq!(published, ["mr-out-0", "mr-out-1"]);

    let batch = JournalBatch {
        entries: vec![Entry::Epoch(9)],
        reserved: None,
    };
    state.journal.append(&batch.encode()).unwrap();
    assert_eq!(recover(&copy).status().jobs, history);
    let snapshot = JournalBatch {
        entries: recover(&copy).snapshot(),
        reserved: None,
    };
    state.journal.compact(&snapshot.encode()).unwrap();
    assert_eq!(recover(&copy).status().jobs, history);
}

#[test]
fn a_later_format_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let mut later = JournalBatch::default().encode();
    later[0] += 1;
    State::open(folder.path())
        .unwrap()
        .journal
        .append(&later)
        .unwrap();
    assert!(matches!(State::open(folder.path()), Err(Error::Newer(_))));
}

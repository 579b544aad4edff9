//! Stops publishing after each of its steps, as a crash would, and goes on from there.

use std::fs;
use std::io::Write;
use std::path::Path;

use tempfile::TempDir;

use super::{publish, staging};
use crate::process_folder::REMOVED;
use crate::{Destination, InputList, Part};

const NAMES: [&str; 2] = ["mr-out-0", "fr/mr-out-1"];

type Step = fn(&Destination, &[Part]);

const GATHER_ONE: Step = |destination, parts| publish::gather(destination, &parts[..1]).unwrap();
const GATHER: Step = |destination, parts| publish::gather(destination, parts).unwrap();
const SET_ASIDE: Step = |destination, _| publish::set_aside(destination).unwrap();
const INSTALL: Step = |destination, _| publish::install(destination).unwrap();
const RETIRE: Step = |destination, _| {
    let staging = &destination.staging;
    fs::rename(staging, staging.with_extension(REMOVED)).unwrap();
};
const REMOVE: Step = |destination, _| staging::remove(&destination.staging).unwrap();

fn stage(out: &Path, job: u64, text: &str) -> (Destination, Vec<Part>) {
    let destination = Destination::prepare(out, job, true, &InputList::default()).unwrap();
    let parts = NAMES.map(|name| {
        let mut writer = destination.create(1, name).unwrap();
        writer.write_all(text.as_bytes()).unwrap();
        writer.finish().unwrap()
    });
    (destination, parts.into())
}

fn crash_after(steps: &[Step], over_old: bool) -> (TempDir, Destination, Vec<Part>) {
    let root = tempfile::tempdir().unwrap();
    let out = root.path().join("out");
    if over_old {
        let (old, parts) = stage(&out, 1, "old");
        old.publish(&parts).unwrap();
    }
    let (destination, parts) = stage(&out, 2, "new");
    for step in steps {
        step(&destination, &parts);
    }
    (root, destination, parts)
}

/// The text of an output, which must be absent or whole and of one job.
fn text(out: &Path) -> Option<String> {
    out.exists().then(|| {
        let [first, second] = NAMES.map(|name| fs::read_to_string(out.join(name)).unwrap());
        assert!(first == second && out.join("_SUCCESS").exists());
        first
    })
}

#[test]
fn publishing_goes_on_from_every_step() {
    let atomic = [GATHER_ONE, GATHER, INSTALL, RETIRE, REMOVE];
    let two_renames = [GATHER, SET_ASIDE, INSTALL, RETIRE, REMOVE];
    for (steps, over_old, may_be_absent) in [
        (atomic, false, true),
        (atomic, true, false),
        (two_renames, true, true),
    ] {
        for done in 0..=steps.len() {
            let (root, destination, parts) = crash_after(&steps[..done], over_old);
            assert!(text(&destination.folder).is_some() || may_be_absent);
            destination.publish(&parts).unwrap();
            assert_eq!(text(&destination.folder).unwrap(), "new");
            assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
        }
    }
}

#[test]
fn a_leader_that_wakes_at_any_step_cannot_bring_the_old_output_back() {
    for steps in [
        &[GATHER, INSTALL][..],
        &[GATHER, INSTALL, RETIRE],
        &[GATHER, SET_ASIDE, INSTALL],
    ] {
        let (_root, destination, parts) = crash_after(steps, true);
        assert!(publish::gather(&destination, &parts).is_err());
        assert!(publish::install(&destination).is_err());
        assert_eq!(text(&destination.folder).unwrap(), "new");
    }
}

#[test]
fn abort_restores_an_output_that_was_set_aside() {
    let (root, destination, _) = crash_after(&[GATHER, SET_ASIDE], true);
    destination.abort().unwrap();
    assert_eq!(text(&destination.folder).unwrap(), "old");
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
}

#[test]
fn a_resumed_job_knows_its_own_output_while_the_staging_is_there() {
    let (_root, destination, parts) = crash_after(&[GATHER, INSTALL], false);
    Destination::prepare(&destination.folder, 2, false, &InputList::default())
        .unwrap()
        .publish(&parts)
        .unwrap();
    assert_eq!(text(&destination.folder).unwrap(), "new");
}

#[test]
fn a_short_part_is_not_published() {
    let (_root, destination, parts) = crash_after(&[], false);
    fs::write(destination.staged(1, NAMES[1]), "ne").unwrap();
    assert!(matches!(
        destination.publish(&parts),
        Err(crate::Error::PartLost { len: 3, .. })
    ));
    assert_eq!(text(&destination.folder), None);
}

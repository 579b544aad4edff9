//! Staging and publishing output.

use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::{fs, thread};

use mr_store::{Destination, Error, Part, list};

use crate::place::Place;

on_both_stores!(
    only_winners_are_published,
    abort_leaves_nothing,
    a_resumed_job_keeps_its_work,
    of_two_jobs_one_wins,
    two_leaders_publish_at_once,
);

pub fn stage(destination: &Destination, attempt: u64, name: &str, bytes: impl AsRef<[u8]>) -> Part {
    let mut writer = destination.create(attempt, name).unwrap();
    writer.write_all(bytes.as_ref()).unwrap();
    writer.finish().unwrap()
}

fn prepare(place: &Place, job: u64, overwrite: bool) -> Destination {
    Destination::prepare(place.path("out"), job, overwrite, &[]).unwrap()
}

fn run(place: &Place, job: u64, text: &str) {
    let destination = prepare(place, job, true);
    destination
        .publish(&[stage(&destination, 1, "mr-out-0", text)])
        .unwrap();
}

fn only_winners_are_published(place: &Place) {
    let mut big = vec![0; 17 << 20];
    blake3::Hasher::new().finalize_xof().fill(&mut big);
    let destination = prepare(place, 1, false);
    let winners = [
        stage(&destination, 1, "mr-out-0", &big),
        stage(&destination, 1, "é x/mr-out-0.gz", ""),
    ];
    stage(&destination, 2, "mr-out-0", "a loser");
    let mut late = destination.create(3, "mr-out-0").unwrap();
    assert!(place.names().iter().all(|name| name.contains("mr-staging")));

    destination.publish(&winners).unwrap();
    late.write_all(b"late").unwrap();
    assert!(late.finish().is_err());
    assert_fails!(destination.create(4, "mr-out-0"), Error::StagingGone { .. });
    destination.publish(&winners).unwrap();
    destination.abort().unwrap();

    assert_eq!(
        place.names(),
        ["out/_SUCCESS", "out/mr-out-0", "out/é x/mr-out-0.gz"]
    );
    assert!(place.read("out/mr-out-0") == big);
    assert!(Destination::prepare(place.path("out"), 2, false, &[]).is_err());
}

fn abort_leaves_nothing(place: &Place) {
    let destination = Destination::prepare(place.path("new/parents/out/"), 1, false, &[]).unwrap();
    let staged = place.names();
    drop(destination.create(1, "mr-out-0").unwrap());
    assert_eq!(place.names(), staged);

    let part = stage(&destination, 2, "mr-out-0", "x");
    assert!(destination.is_visible());
    destination.abort().unwrap();
    assert!(!destination.is_visible());
    assert_fails!(destination.publish(&[part]), Error::StagingGone { .. });
    assert_eq!(place.names(), [""; 0]);

    // The same path and job id, as on another machine's disk.
    Destination::prepare(destination.location(), 1, false, &[]).unwrap();
    assert!(!destination.is_visible());
}

fn a_resumed_job_keeps_its_work(place: &Place) {
    let first = prepare(place, 1, false);
    let journal = postcard::to_stdvec(&(&first, stage(&first, 1, "mr-out-0", "kept"))).unwrap();
    let (recorded, part): (Destination, Part) = postcard::from_bytes(&journal).unwrap();
    assert_eq!(prepare(place, 1, false), recorded);
    recorded.publish(&[part]).unwrap();
    assert_eq!(place.read("out/mr-out-0"), b"kept");
}

/// Publishes each job on a thread of its own, and tells which succeeded.
fn race(jobs: &[(Destination, Vec<Part>); 2]) -> [bool; 2] {
    let outcomes = thread::scope(|scope| {
        jobs.each_ref()
            .map(|(job, parts)| scope.spawn(|| job.publish(parts)))
            .map(|thread| thread.join().unwrap())
    });
    outcomes.map(|outcome| match outcome {
        Err(Error::OutputTaken { .. }) => false,
        other => other.map(|()| true).unwrap(),
    })
}

fn staged_job(place: &Place, job: u64, overwrite: bool) -> (Destination, Vec<Part>) {
    let destination = prepare(place, job, overwrite);
    let parts = ["mr-out-0", "mr-out-1"].map(|name| stage(&destination, 1, name, job.to_string()));
    (destination, parts.into())
}

fn assert_output(place: &Place, job: u64) {
    assert_eq!(
        place.names(),
        ["out/_SUCCESS", "out/mr-out-0", "out/mr-out-1"]
    );
    assert_eq!(
        [place.read("out/mr-out-0"), place.read("out/mr-out-1")],
        [job.to_string().as_bytes(); 2]
    );
}

fn race_jobs(place: &Place, ids: [u64; 2], overwrite: bool) {
    let jobs = ids.map(|job| staged_job(place, job, overwrite));
    let [first, second] = race(&jobs);
    assert_ne!(first, second);
    let loser = &jobs[usize::from(first)];
    assert_fails!(loser.0.publish(&loser.1), Error::OutputTaken { .. });
    loser.0.abort().unwrap();
    assert_output(place, ids[usize::from(second)]);
}

fn race_leaders(place: &Place, id: u64, overwrite: bool) {
    let job = staged_job(place, id, overwrite);
    assert_eq!(race(&[job.clone(), job]), [true; 2]);
    assert_output(place, id);
}

fn of_two_jobs_one_wins(place: &Place) {
    race_jobs(place, [1, 2], false);
}

fn two_leaders_publish_at_once(place: &Place) {
    race_leaders(place, 1, false);
}

#[test]
fn races_to_overwrite_end_the_same_way() {
    let place = Place::local();
    for id in (0..90).step_by(3) {
        race_leaders(&place, id, true);
        race_jobs(&place, [id + 1, id + 2], true);
    }
}

#[test]
fn overwrite_spares_inputs_and_files_of_others() {
    let place = Place::local();
    run(&place, 1, "old");
    let out = place.path("out");
    assert_fails!(
        Destination::prepare(&out, 2, false, &[]),
        Error::OutputExists { .. }
    );
    let inputs = list(&[&place.root]).unwrap();
    assert_fails!(
        Destination::prepare(&out, 2, true, &inputs),
        Error::OutputRefused { .. }
    );

    let destination = prepare(&place, 2, true);
    place.write("out/mr-out-0.bak", "saved while the job ran");
    assert_fails!(destination.publish(&[]), Error::OutputRefused { .. });
    destination.abort().unwrap();
    assert_fails!(
        Destination::prepare(&out, 3, true, &[]),
        Error::OutputRefused { .. }
    );
    assert_eq!(
        place.names(),
        ["out/_SUCCESS", "out/mr-out-0", "out/mr-out-0.bak"]
    );
}

#[test]
fn an_empty_folder_keeps_its_mode_and_a_link_to_it_stays_a_link() {
    let place = Place::local();
    fs::create_dir(place.path("real")).unwrap();
    fs::set_permissions(place.path("real"), PermissionsExt::from_mode(0o700)).unwrap();
    symlink("real", place.path("out")).unwrap();
    run(&place, 1, "x");
    assert!(place.path("out").is_symlink());
    assert_eq!(place.read("real/mr-out-0"), b"x");
    assert_eq!(
        place.path("real").metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );
}

#[test]
fn what_a_rename_cannot_replace_is_refused() {
    let place = Place::local();
    place.write("file", "x");
    for (path, why) in [
        (".".into(), "current folder"),
        ("/dev".into(), "mount point"),
        (place.path("file/"), "a file"),
    ] {
        let prepared = Destination::prepare(path, 1, false, &[]);
        assert_fails!(prepared, Error::OutputRefused { reason, .. } if reason.contains(why));
    }
}

#[test]
fn names_that_escape_are_refused() {
    let place = Place::local();
    let destination = prepare(&place, 1, false);
    for name in [
        "",
        "/x",
        "../x",
        "a/../../x",
        "a//b",
        "a/",
        "_SUCCESS",
        "a\0",
    ] {
        assert_fails!(destination.create(1, name), Error::BadName { .. });
    }
}

#[test]
fn only_a_dead_job_that_cannot_resume_is_swept() {
    let place = Place::local();
    let [dead, live, resumable] = [1, 2, 3].map(|job| prepare(&place, job, false));
    let _alive = live.tie_to_process().unwrap();
    drop(dead.tie_to_process().unwrap());
    prepare(&place, 4, false);
    assert_eq!(
        [dead, live, resumable].map(|job| job.is_visible()),
        [false, true, true]
    );
}

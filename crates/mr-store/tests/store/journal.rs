//! The journal: durability, damage, election and fencing.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use mr_store::{Error, Journal, Record, RecordData, RecordError};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::place::Place;

on_both_stores!(
    a_leader_that_wakes_after_compaction_is_superseded,
    one_of_many_contenders_is_elected,
    a_torn_last_record_is_harmless_but_earlier_damage_is_not,
    removal_touches_nothing_else,
);

fn open(place: &Place) -> (Journal, Vec<RecordData>) {
    Journal::open(&place.root).unwrap()
}

fn batch(text: &str) -> RecordData {
    RecordData::Batch(text.into())
}

fn record(number: u64) -> String {
    format!("journal-{number:016}")
}

fn journal_of(place: &Place, batches: &[&str]) -> Journal {
    let mut journal = open(place).0;
    for batch in batches {
        journal.append(batch.as_bytes()).unwrap();
    }
    journal
}

fn a_leader_that_wakes_after_compaction_is_superseded(place: &Place) {
    let mut frozen = journal_of(place, &["a"]);
    let mut standby = open(place).0;
    let mut leader = journal_of(place, &["takeover"]);
    leader.compact(b"all").unwrap();
    leader.append(b"b").unwrap();
    assert_eq!(place.names(), [record(3), record(4)]);

    assert_fails!(frozen.append(b"stale"), Error::Superseded { .. });
    assert_fails!(frozen.compact(b"stale"), Error::Superseded { .. });
    // As if it had died between writing and noticing.
    place.write(&record(2), "stale");
    let expected = [RecordData::Snapshot("all".into()), batch("b")];
    assert_eq!(standby.read_new().unwrap(), expected);
    assert_eq!(standby.read_new().unwrap(), []);
    assert_eq!(open(place).1, expected);
}

fn one_of_many_contenders_is_elected(place: &Place) {
    for round in 1..=10 {
        let contenders = [(); 4].map(|()| open(place).0);
        let threads =
            contenders.map(|mut journal| std::thread::spawn(move || journal.append(b"me")));
        let losses: Vec<_> = threads
            .into_iter()
            .filter_map(|thread| thread.join().unwrap().err())
            .collect();
        assert!(
            losses.len() == 3
                && losses
                    .iter()
                    .all(|loss| matches!(loss, Error::Superseded { .. })),
            "{losses:?}"
        );
        assert_eq!(open(place).1.len(), round);
    }
}

fn a_torn_last_record_is_harmless_but_earlier_damage_is_not(place: &Place) {
    journal_of(place, &["a", "b"]);
    place.write(&record(2), &place.read(&record(2))[..20]);
    journal_of(place, &["c"]);
    assert_eq!(open(place).1, [batch("a"), batch("c")]);

    let damaged = place.write(&record(1), "garbage");
    assert_fails!(Journal::open(&place.root), Error::Journal { path, problem: RecordError::Damaged } if path == damaged);
}

fn removal_touches_nothing_else(place: &Place) {
    let others = ["blob-notes", "journal-notes", "notes"];
    for name in others {
        place.write(name, "mine");
    }
    let mut frozen = journal_of(place, &["a"]);
    let journal = journal_of(place, &["b"]);
    let blobs = journal.blobs();
    let [script, deleted] = [b"script", b"delete"].map(|bytes| blobs.put(bytes).unwrap());
    assert_eq!(blobs.put(b"script").unwrap(), script);
    assert_eq!(blobs.get(script).unwrap(), b"script");
    blobs.delete(deleted).unwrap();
    assert_fails!(
        blobs.get(deleted),
        Error::Journal {
            problem: RecordError::Missing,
            ..
        }
    );

    journal.remove().unwrap();
    assert_fails!(frozen.append(b"stale"), Error::Superseded { .. });
    assert_eq!(place.names(), others);
}

#[test]
fn a_gap_and_a_newer_format_are_named() {
    let place = Place::local();
    journal_of(&place, &["a", "b", "c"]);
    fs::remove_file(place.path(&record(2))).unwrap();
    assert_fails!(Journal::open(&place.root), Error::Journal { path, problem: RecordError::Missing } if path.ends_with(record(2)));
    place.write(&record(4), b"MRJL\x02\0\0\0");
    assert_fails!(
        Journal::open(&place.root),
        Error::Journal {
            problem: RecordError::NewerFormat(2),
            ..
        }
    );
}

#[test]
fn a_damaged_snapshot_is_not_taken_for_an_empty_journal() {
    let place = Place::local();
    journal_of(&place, &["a"]).compact(b"all").unwrap();
    place.write(&record(2), "garbage");
    assert_fails!(
        Journal::open(&place.root),
        Error::Journal {
            problem: RecordError::Damaged,
            ..
        }
    );
}

#[test]
fn no_cut_or_flipped_bit_goes_unnoticed() {
    let place = Place::local();
    journal_of(&place, &["payload"]);
    let bytes = place.read(&record(1));
    assert_eq!(
        Record::decode(&bytes).unwrap().data(),
        Some(&batch("payload"))
    );
    for bit in 0..bytes.len() * 8 {
        let mut flipped = bytes.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert!(Record::decode(&flipped).is_err() && Record::decode(&bytes[..bit / 8]).is_err());
    }
}

#[test]
fn a_second_run_is_locked_out() {
    let place = Place::local();
    let lock = Journal::lock(place.path("state")).unwrap();
    assert_fails!(Journal::lock(place.path("state")), Error::Locked { .. });
    drop(lock);
    assert!(Journal::lock(place.path("state")).is_ok());
}

#[test]
fn its_files_are_private_in_a_folder_that_is_not() {
    let place = Place::local();
    fs::set_permissions(&place.root, PermissionsExt::from_mode(0o755)).unwrap();
    journal_of(&place, &["TOKEN=x"]).blobs().put(b"x").unwrap();
    let mode = |name: &String| place.path(name).metadata().unwrap().permissions().mode() & 0o777;
    let modes: Vec<_> = place.names().iter().map(mode).collect();
    assert_eq!(modes, [0o600; 2]);
}

#[test]
fn an_idle_record_is_a_sign_of_life_and_no_data() {
    let place = Place::local();
    let mut leader = journal_of(&place, &["a"]);
    let mut standby = open(&place).0;
    leader.append_idle().unwrap();
    assert_eq!(standby.read_new().unwrap(), []);
    assert!(standby.head() == 2 && standby.is_leader_idle());

    leader.append(b"b").unwrap();
    assert_eq!(standby.read_new().unwrap(), [batch("b")]);
    assert!(!standby.is_leader_idle());
    assert_eq!(open(&place).1, [batch("a"), batch("b")]);
}

fn apply(log: &mut Vec<RecordData>, data: RecordData) {
    if matches!(data, RecordData::Snapshot(_)) {
        log.clear();
    }
    log.push(data);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn exactly_the_writers_that_have_read_everything_can_write(steps in prop::collection::vec((0..3usize, 0..4u8), 1..40)) {
        let place = Place::local();
        let mut writers = [(); 3].map(|()| open(&place));
        let mut log = Vec::new();
        for (index, (writer, action)) in steps.into_iter().enumerate() {
            let (journal, seen) = &mut writers[writer];
            let bytes = vec![index as u8];
            let (written, data) = match action {
                0 => (journal.append(&bytes), RecordData::Batch(bytes)),
                1 => (journal.compact(&bytes), RecordData::Snapshot(bytes)),
                _ => {
                    for data in journal.read_new().unwrap() {
                        apply(seen, data);
                    }
                    prop_assert_eq!(&*seen, &log);
                    continue;
                }
            };
            prop_assert_eq!(written.is_ok(), *seen == log);
            if written.is_ok() {
                apply(&mut log, data.clone());
                apply(seen, data);
            }
        }
        prop_assert_eq!(open(&place).1, log);
    }
}

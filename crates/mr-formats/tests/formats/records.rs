//! Typed records, and the shapes of their types.

use std::collections::BTreeMap;

use mr_formats::{BlockSource, Content, Feed, RecordWriter, SampleReader, Splitting};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::files::{one_file, read, read_all, read_splits, readers, splits};

fn file_of<T: Serialize>(records: &[T], per_frame: usize) -> Vec<u8> {
    let mut writer = RecordWriter::default();
    let mut file = Vec::new();
    for frame in records.chunks(per_frame) {
        for record in frame {
            writer.push(record).unwrap();
        }
        writer.flush(&mut file).unwrap();
    }
    writer.finish(&mut file).unwrap();
    file
}

fn read_as<R: DeserializeOwned>(written: &[impl Serialize]) -> Result<Vec<R>, String> {
    let inputs = one_file("typed", file_of(written, usize::MAX), Feed::Records);
    let mut reader = readers(&inputs, Splitting::Auto).unwrap().remove(0);
    reader.next_file().unwrap();
    let block = reader.next_block().unwrap().unwrap();
    let Content::Records(frame) = block.content else {
        panic!("{block:?}");
    };
    let mut records = Vec::new();
    let visited = frame.for_each(block.bytes, |record| {
        records.push(record);
        Ok(())
    });
    visited.map(|()| records).map_err(|error| error.to_string())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Tree {
    Empty,
    Leaf(char, f32),
    Fork {
        children: Vec<Tree>,
        tags: BTreeMap<String, Option<i16>>,
    },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Size {
    width: u32,
    height: u32,
}

#[test]
fn a_type_of_the_same_shape_reads_the_same_values() {
    let tags = BTreeMap::from([("a".into(), None), ("b".into(), Some(-1))]);
    let children = vec![Tree::Leaf('é', 0.5), Tree::Empty];
    let trees = [Tree::Empty, Tree::Fork { children, tags }];
    assert_eq!(read_as::<Tree>(&trees).unwrap(), trees);
    assert_eq!(
        read_as::<(u64, u16)>(&[Size {
            width: 1,
            height: 2
        }])
        .unwrap(),
        [(1, 2)]
    );
    assert_eq!(read_as::<Vec<u8>>(&["ab"]).unwrap(), [b"ab"]);
    assert_eq!(read_as::<String>(&[Vec::<u8>::new()]).unwrap(), [""]);
}

#[test]
fn another_shape_is_refused_wherever_it_first_shows() {
    assert_eq!(
        read_as::<(String, i64)>(&[("a", 7u64)]).unwrap_err(),
        "its records were written as `(String, u64)`, and are not of type `(String, i64)`"
    );
    assert!(read_as::<Option<i64>>(&[None, None, Some(7u64)]).is_err());
    assert!(read_as::<Vec<Option<i8>>>(&[vec![], vec![None], vec![None, Some(200u8)]]).is_err());
    assert!(read_as::<f32>(&[[1u8; 4]]).is_err());
    assert!(read_as::<u16>(&[70_000u32]).is_err());
}

#[test]
fn fields_and_variants_that_have_moved_are_not_mistaken() {
    #[derive(Debug, Deserialize)]
    #[expect(dead_code)]
    struct Swapped {
        height: u32,
        width: u32,
    }
    #[derive(Serialize)]
    enum Written {
        Yes,
        No,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    enum Read {
        No,
        Yes,
    }
    let error = read_as::<Swapped>(&[Size {
        width: 1,
        height: 2,
    }])
    .unwrap_err();
    assert!(error.contains("{ width: u32, height: u32 }") && error.contains("`Swapped`"));
    let answers = read_as::<Read>(&[Written::Yes, Written::No, Written::Yes]).unwrap();
    assert_eq!(answers, [Read::Yes, Read::No, Read::Yes]);
}

#[test]
fn a_file_takes_records_of_one_type() {
    let mut writer = RecordWriter::default();
    writer.push(&1u64).unwrap();
    assert!(
        writer
            .push(&1i64)
            .unwrap_err()
            .0
            .contains("`i64` follows `u64`")
    );
}

/// These bytes are format 2, which every later version must read.
#[test]
fn the_second_format_is_as_documented() {
    let stored = b"\0mr-records\x02\xabmrframe\x08\0\0\0\x01\0\0\0(\0Q\xff\x02\x03\x01\x01\x01\x01\x01a\x8fmrframe\0\0\0\0\0\0\0\0\x1c\xdfD!";
    assert_eq!(
        file_of(&["a"], 1).escape_ascii().to_string(),
        stored.escape_ascii().to_string()
    );
}

#[test]
fn a_file_is_cut_between_frames_and_its_damage_shows_in_any_piece() {
    let records = ["a", "bb", "ccc", "dddd"];
    let stored = file_of(&records, 1);
    for size in [1, 7, 40, 999] {
        let read = |stored: &[u8]| {
            read(
                &one_file("typed", stored, Feed::Records),
                Splitting::Size(size),
            )
        };
        assert_eq!(read(&stored).unwrap(), records);
        for at in 1..stored.len() {
            let mut flipped = stored.clone();
            flipped[at] ^= 1;
            assert!(
                read(&flipped).is_err() && read(&stored[..at]).is_err(),
                "byte {at}, size {size}"
            );
        }
    }
}

#[test]
fn a_large_file_is_shared_among_tasks_and_sampled_throughout() {
    let records = Vec::from_iter((0..300_000).map(|record| format!("{record:06}")));
    let inputs = one_file("typed", file_of(&records, 3000), Feed::Records);
    let found = read_splits(&inputs, Splitting::Auto).unwrap();
    assert!(
        found.len() > 4
            && found.iter().all(|records| !records.is_empty())
            && found.concat() == records
    );
    let sample = read_all(&mut SampleReader::new(
        &inputs,
        &splits(&inputs, Splitting::Auto),
        4,
    ))
    .unwrap();
    assert!(("130".."170").contains(&&*sample[sample.len() / 2]));
}

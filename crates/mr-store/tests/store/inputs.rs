//! Listing and reading input.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use mr_store::{Error, InputFile, list};

use crate::place::Place;

on_both_stores!(
    a_folder_is_its_visible_files_in_order,
    patterns_match_as_in_a_shell,
    any_range_reads_back,
    a_change_before_or_during_a_read_is_an_error,
);

fn listed(place: &Place, typed: &str) -> Vec<String> {
    list(&[place.path(typed)])
        .unwrap()
        .iter()
        .map(|file| place.relative(&file.name))
        .collect()
}

fn a_folder_is_its_visible_files_in_order(place: &Place) {
    for name in [
        "in/b",
        "in/a/é %41#?.txt",
        "in/.hidden",
        "in/_SUCCESS",
        "in/_skipped/x",
        "inner",
    ] {
        place.write(name, name);
    }
    place.write("in/empty", "");
    assert_eq!(
        listed(place, "in"),
        ["in/a/é %41#?.txt", "in/b", "in/empty"]
    );
    assert_eq!(listed(place, "in/"), listed(place, "in"));
    assert_eq!(
        place.read("in/a/é %41#?.txt"),
        "in/a/é %41#?.txt".as_bytes()
    );

    let files = list(&[place.path("in/_SUCCESS"), place.path("in")]).unwrap();
    assert_eq!(
        files.iter().map(|file| file.argument).collect::<Vec<_>>(),
        [0, 1, 1, 1]
    );
    assert!(files.iter().all(InputFile::is_visible));
    assert_fails!(list(&[place.path("none")]), Error::Missing { path } if path == place.path("none"));
}

fn patterns_match_as_in_a_shell(place: &Place) {
    for name in [
        "a.txt",
        "é.txt",
        ".c.txt",
        "[a].txt",
        "d/e/f.txt",
        "d/g.csv",
    ] {
        place.write(name, "x");
    }
    assert_eq!(listed(place, "?.txt"), ["a.txt", "é.txt"]);
    assert_eq!(listed(place, "[a].txt"), ["[a].txt"]);
    assert_eq!(listed(place, "*/g.csv"), ["d/g.csv"]);
    assert_eq!(
        listed(place, "**/*.txt"),
        ["[a].txt", "a.txt", "d/e/f.txt", "é.txt"]
    );
    assert_eq!(listed(place, "d/**"), ["d/e/f.txt", "d/g.csv"]);
    assert_fails!(list(&[place.path("*.gz")]), Error::NoMatch { .. });
}

fn any_range_reads_back(place: &Place) {
    let mut bytes = vec![0; 19 << 20];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    let file = list(&[place.write("big", &bytes)]).unwrap().remove(0);
    let len = file.len;
    for (offset, expected_end) in [
        (0, len),
        (1, 5 << 20),
        (len - 1, 0),
        (len, len),
        (len + 1, u64::MAX),
    ] {
        let mut read = Vec::new();
        file.open(offset, expected_end)
            .unwrap()
            .read_to_end(&mut read)
            .unwrap();
        assert!(read == bytes[offset.min(len) as usize..], "from {offset}");
    }
}

fn a_change_before_or_during_a_read_is_an_error(place: &Place) {
    let file = list(&[place.write("log", vec![b'a'; 1 << 20])])
        .unwrap()
        .remove(0);
    let mut reader = file.open(0, 1).unwrap();
    reader.read_exact(&mut [0]).unwrap();
    place.write("log", vec![b'b'; (1 << 20) + 1]);

    let mut read = Vec::new();
    let during = reader.read_to_end(&mut read).unwrap_err();
    assert!(!read.contains(&b'b'));
    let before = (|| file.open(0, file.len)?.read(&mut [0]))().unwrap_err();
    for error in [during, before] {
        let error = Error::inside(&error).unwrap();
        assert!(
            matches!(error, Error::Changed { path } if *path == file.name) && !error.is_retryable()
        );
    }
    assert!(!file.is_visible());
}

#[test]
fn a_copy_with_the_same_name_length_and_time_is_another_file() {
    let place = Place::local();
    let path = place.write("data", "ours");
    let file = list(&[&path]).unwrap().remove(0);
    let copy = place.write("copy", "hers");
    File::open(&copy)
        .unwrap()
        .set_modified(path.metadata().unwrap().modified().unwrap())
        .unwrap();
    fs::rename(copy, path).unwrap();
    assert!(!file.is_visible());
    assert_fails!(file.open(0, 4), Error::Changed { .. });
}

#[test]
fn links_are_followed_unless_they_loop_or_dangle() {
    let place = Place::local();
    let target = place.write("real/file", "x");
    symlink("real", place.path("link")).unwrap();
    let file = list(&[place.path("link")]).unwrap().remove(0);
    assert_eq!(
        (file.name, file.location),
        (place.path("link/file"), target)
    );

    symlink(".", place.path("real/up")).unwrap();
    symlink("self", place.path("self")).unwrap();
    symlink("nowhere", place.path("dangling")).unwrap();
    assert_fails!(list(&[place.path("real")]), Error::LinkLoop { .. });
    assert_fails!(list(&[place.path("self")]), Error::LinkLoop { .. });
    assert_fails!(list(&[place.path("dangling")]), Error::DanglingLink { .. });
}

#[test]
fn pipes_devices_and_unknown_urls_are_refused() {
    let (pipe, _writer) = std::io::pipe().unwrap();
    let pipe = format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&pipe));
    assert_fails!(list(&[pipe]), Error::NotAFile { kind: "a pipe", .. });
    assert_fails!(
        list(&["/dev/null"]),
        Error::NotAFile {
            kind: "a device",
            ..
        }
    );
    assert_fails!(list(&["hdfs://cluster/data"]), Error::Unsupported { .. });
    #[cfg(not(feature = "s3"))]
    assert_fails!(list(&["s3://bucket/data"]), Error::Unsupported { reason, .. } if reason.contains("`s3`"));
}

#[test]
fn a_name_that_is_not_utf8_crosses_the_wire() {
    let place = Place::local();
    let mut file = list(&[place.write("file", "x")]).unwrap().remove(0);
    file.name = OsStr::from_bytes(b"caf\xe9").into();
    assert_eq!(
        postcard::from_bytes(&postcard::to_stdvec(&file).unwrap()),
        Ok(file)
    );
}

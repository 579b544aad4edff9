//! The working folders of scripts.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use super::{command, run, start, with_input, write_script};
use crate::harness::{Process, Sandbox, names};

/// Starts a job as if on a system that allows no user namespaces.
fn start_without_namespaces(sandbox: &Sandbox, mapper: &str, rest: &str) -> Process {
    write_script(sandbox, "fake/unshare", "#!/bin/sh\nexit 1\n");
    let path = format!(
        "{}:{}",
        sandbox.path("fake").display(),
        std::env::var("PATH").unwrap()
    );
    sandbox.spawn(command(sandbox, &[mapper], rest).env("PATH", path))
}

/// A sandbox with a file and a folder that are far too large to copy. They take no room on the disk.
fn with_large_neighbours() -> Sandbox {
    let sandbox = with_input("a\n");
    for name in ["large.bin", "project/large.bin"] {
        let file = File::options()
            .write(true)
            .open(sandbox.write(name, "large"))
            .unwrap();
        file.set_len(100 << 30).unwrap();
    }
    sandbox.write("project/lib.sh", "word=module");
    write_script(
        &sandbox,
        "project/map.sh",
        "#!/bin/sh\n. project/lib.sh; echo $word\n",
    );
    sandbox
}

#[test]
fn attempts_share_no_file_with_the_user_or_each_other() {
    let lines: String = (100_000..200_000).map(|n| format!("{n}\n")).collect();
    let sandbox = with_input(&lines);
    for name in ["tmp.txt", "data/kept", "sent/kept", "../outside/kept"] {
        sandbox.write(name, "mine\n");
    }
    symlink("../outside", sandbox.path("link")).unwrap();
    let mapper = "set -e; grep -q mine tmp.txt; sort > tmp.txt; cat tmp.txt; rm data/kept link/kept; rm -f sent/*; \
                  mkdir sent/new";
    for options in ["", "--workers 2"] {
        let options = format!("in --split-size 100K --file sent --max-attempts 1 {options}");
        assert!(run(&sandbox, &[mapper], &options) == lines);
        for name in ["tmp.txt", "data/kept", "sent/kept", "link/kept"] {
            assert_eq!(fs::read_to_string(sandbox.path(name)).unwrap(), "mine\n");
        }
    }
}

#[test]
fn what_is_too_large_to_copy_cannot_be_changed() {
    let sandbox = with_large_neighbours();
    let mapper = "echo > large.bin; echo > project/large.bin; rm -rf project/*; touch project/new";
    let options = "in --max-attempts 1";
    start(&sandbox, &[mapper], options).wait();
    start_without_namespaces(&sandbox, mapper, options).fails(1, &["too large to copy"]);
    assert_eq!(
        names(&sandbox.path("project")),
        ["large.bin", "lib.sh", "map.sh"]
    );
    for name in ["large.bin", "project/large.bin"] {
        assert_eq!(sandbox.path(name).metadata().unwrap().len(), 100 << 30);
    }
}

#[test]
fn scripts_and_modules_in_a_large_folder_work() {
    let sandbox = with_large_neighbours();
    assert_eq!(run(&sandbox, &["project/map.sh"], "in"), "module\n");
    start_without_namespaces(&sandbox, "project/map.sh", "in").succeeds();
    assert_eq!(sandbox.output("out"), "module\n");
}

#[test]
fn a_script_that_misses_a_large_file_fails_even_if_it_does_not_notice() {
    let sandbox = with_large_neighbours();
    start_without_namespaces(&sandbox, "test -f large.bin; cat", "in")
        .fails(1, &["large.bin is too large", "absolute path"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn what_is_too_large_to_copy_can_be_read() {
    let sandbox = with_large_neighbours();
    symlink(sandbox.path("project"), sandbox.path("link")).unwrap();
    let mapper = "head -c 5 large.bin; cd link; head -c 5 large.bin";
    assert_eq!(run(&sandbox, &[mapper], "in"), "largelarge\n");
    start(&sandbox, &["touch link/new"], "in --max-attempts 1")
        .fails(1, &["read-only to commands"]);
}

#[test]
fn a_crowd_of_files_is_shown_only_to_scripts_that_may_use_it() {
    let sandbox = with_input("a\n");
    for number in 0..2100 {
        sandbox.write(&format!("{number}.dat"), "");
    }
    assert_eq!(run(&sandbox, &["echo 1.?at"], "in"), "1.?at\n");
    assert_eq!(run(&sandbox, &["echo *.?at | wc -w"], "in").trim(), "2100");
    assert_eq!(run(&sandbox, &["echo ?.dat | wc -w"], "in").trim(), "10");
}

#[test]
fn a_script_finds_modules_above_its_folder() {
    let sandbox = with_input("a\n");
    sandbox.write("../lib/words.sh", "word=above");
    write_script(
        &sandbox,
        "map.sh",
        "#!/bin/sh\n. \"$(dirname \"$PWD\")/lib/words.sh\"; echo $word\n",
    );
    assert_eq!(run(&sandbox, &["./map.sh"], "in"), "above\n");
}

#[test]
fn discarded_files_are_told_of() {
    let sandbox = with_input("a\t1\n");
    for options in ["in", "in --workers 1"] {
        let log = start(&sandbox, &["cat", "awk '{ print > $1 \".txt\" }'"], options)
            .succeeds()
            .stderr();
        assert!(log.contains("discarded") && log.contains("a.txt"), "{log}");
    }
    let log = start(&sandbox, &["cat > tmp; cat tmp; rm tmp"], "in")
        .succeeds()
        .stderr();
    assert!(!log.contains("discarded"), "{log}");
}

#[test]
fn each_attempt_has_an_empty_temporary_folder_of_its_own() {
    let lines: String = (100_000..200_000).map(|n| format!("{n}\n")).collect();
    let sandbox = with_input(&lines);
    let mapper = r#"set -e; [ -z "$(ls "$TMPDIR")" ]; sort > "$TMPDIR/x"; cat "$TMPDIR/x""#;
    let options = "in --split-size 100K --max-attempts 1";
    assert_eq!(run(&sandbox, &[mapper], options), lines);
}

//! A sandbox with eight files, on which `tests/programs/puppet.rs` performs.

use std::fs;
use std::ops::Deref;
use std::process::Command;

use rustix::process::Pid;

use crate::harness::{Process, Sandbox, TRANSPORTS, example, names, sorted, until};

pub struct Stage {
    sandbox: Sandbox,
    pub transport: &'static str,
}

impl Deref for Stage {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

/// Plays a scene over each transport at once.
pub fn over_both(scene: impl Fn(&Stage) + Sync) {
    std::thread::scope(|scope| {
        TRANSPORTS
            .map(|transport| {
                scope.spawn({
                    let scene = &scene;
                    move || scene(&Stage::new(transport))
                })
            })
            .into_iter()
            .for_each(|thread| thread.join().unwrap())
    });
}

fn words() -> impl Iterator<Item = String> {
    ('a'..='z').flat_map(|first| ('a'..='h').map(move |second| format!("{first}{second}")))
}

/// An address on which nothing listens yet, and that no other test will pick.
pub fn spare_address() -> String {
    format!(
        "127.{}.{}.{}:7000",
        fastrand::u8(1..),
        fastrand::u8(..),
        fastrand::u8(1..255)
    )
}

/// The processes that `parent` has started.
pub fn children(parent: &Process) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{}/task", parent.child.id()))
        .into_iter()
        .flatten()
        .flatten();
    let lists: Vec<_> = threads
        .flat_map(|thread| fs::read_to_string(thread.path().join("children")))
        .collect();
    lists
        .concat()
        .split_whitespace()
        .filter_map(|pid| Pid::from_raw(pid.parse().ok()?))
        .collect()
}

/// A process shows as dead once its first thread is, when others may still hold its locks.
pub fn has_exited(pid: Pid) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .count();
    threads < 2
        && fs::read_to_string(format!("/proc/{pid}/stat"))
            .map_or(true, |stat| stat.contains(") Z "))
}

impl Stage {
    pub fn new(transport: &'static str) -> Self {
        let sandbox = Sandbox::new();
        (0..8).for_each(|file| {
            drop(sandbox.write(&format!("in/{file}"), words().collect::<Vec<_>>().join(" ")))
        });
        sandbox.write("../secret", "s".repeat(32));
        sandbox.write("../strings/calls", "");
        Self { sandbox, transport }
    }

    /// The arguments for a job of eight maps and ten reducers.
    pub fn job(&self, options: &str) -> String {
        let output = if options.contains("-o ") {
            ""
        } else {
            "-o out"
        };
        let strings = self.path("../strings");
        format!(
            "run puppet --strings {} in {output} --whole-files --reducers 10 {options}",
            strings.display()
        )
    }

    pub fn puppet(&self, arguments: &str) -> Command {
        self.command(
            example("puppet"),
            &format!("{arguments} --transport {}", self.transport),
        )
    }

    pub fn run(&self, options: &str) -> Process {
        self.spawn(&mut self.puppet(&self.job(options)))
    }

    /// Starts the job for workers to join, and tells where.
    pub fn listen(&self, options: &str) -> (Process, String) {
        let run = self.run(&format!("--listen 127.0.0.1:0 {options}"));
        let address = run.address();
        (run, address)
    }

    /// A worker with one slot. More options may follow the address.
    pub fn worker(&self, address: &str) -> Process {
        self.worker_that("", address)
    }

    pub fn worker_that(&self, vice: &str, address: &str) -> Process {
        self.spawn(
            self.puppet(&format!("worker --slots 1 --coordinator {address}"))
                .env("PUPPET", vice),
        )
    }

    /// Makes tasks wait: `map`, `reduce-3`, or all those of a process.
    pub fn hold(&self, what: impl std::fmt::Display) {
        self.write(&format!("../strings/hold-{what}"), "");
    }

    pub fn release(&self, what: impl std::fmt::Display) {
        fs::remove_file(self.path(&format!("../strings/hold-{what}"))).unwrap();
    }

    /// The process of each call so far whose note starts so, as with `start map` or `end reduce-3`.
    pub fn calls(&self, note: &str) -> Vec<u32> {
        let calls = fs::read_to_string(self.path("../strings/calls")).unwrap();
        let matching = calls
            .split_inclusive('\n')
            .filter(|line| line.starts_with(note) && line.ends_with('\n'));
        matching
            .map(|line| line.trim().rsplit(' ').next().unwrap().parse().unwrap())
            .collect()
    }

    #[track_caller]
    pub fn await_calls(&self, note: &str, count: usize) -> Vec<u32> {
        until(note, || {
            Some(self.calls(note)).filter(|calls| calls.len() >= count)
        })
    }

    /// There were this many calls, and one more for each task that a log says got a backup. A machine
    /// that stalls can make a worker pass for silent, whose work is then duplicated.
    #[track_caller]
    pub fn assert_calls(&self, note: &str, count: usize) {
        let logs = self.path("../logs");
        let read = |name: &String| fs::read_to_string(logs.join(name)).unwrap();
        let said: String = names(&logs).iter().map(read).collect();
        let backups = if said.contains("is silent") {
            said.matches("gets a backup").count()
        } else {
            0
        };
        let calls = self.calls(note).len();
        assert!(
            (count..=count + backups).contains(&calls),
            "{calls} calls of {note:?}, not {count}"
        );
    }

    #[track_caller]
    pub fn assert_answer_in(&self, folder: &str) {
        self.assert_is_answer(&self.output(folder));
    }

    #[track_caller]
    pub fn assert_is_answer(&self, output: &str) {
        assert_eq!(
            sorted(output),
            words().map(|word| word + " 8\n").collect::<String>()
        );
    }

    #[track_caller]
    pub fn assert_answer(&self, mut run: Process) {
        run.succeeds();
        self.assert_answer_in("out");
    }
}

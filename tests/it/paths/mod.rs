//! Paths, permissions and stores, through the command line.

#[cfg(feature = "s3")]
mod proxy;
#[cfg(feature = "s3")]
mod s3;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::sync::Arc;

use mr_transport::Secret;
use mr_transport_quic::QuicTransport;
use rustix::process::Signal;

use crate::harness::{MR, Process, Sandbox, names, until};
use crate::stage::spare_address;

/// Starts `mr` from a shell, after that has run `setup`.
fn mr_after(sandbox: &Sandbox, setup: &str, arguments: &str) -> Process {
    let script = format!("{setup} && exec {MR} {arguments}");
    sandbox.spawn(sandbox.command("sh", "-c").arg(script))
}

#[test]
fn a_folder_without_files_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("in/_temporary/p", "word");
    let log = sandbox.mr("run grep word in -o -").succeeds().stderr();
    assert!(log.contains("input in holds no file to read"));
    assert_eq!(log.matches("warning").count(), 1);
}

#[test]
fn a_wildcard_skips_the_leftovers_that_its_folder_does() {
    let sandbox = Sandbox::new();
    sandbox.write("in/p", "word");
    sandbox.write("in/_temporary/0/p", "word");
    assert_eq!(sandbox.job("wc in/*"), "word 1\n");
}

#[test]
fn a_partition_whose_name_starts_with_an_underscore_is_read() {
    let sandbox = Sandbox::new();
    sandbox.write("in/_day=1/p", "word");
    assert_eq!(sandbox.job("wc in"), "word 1\n");
}

#[test]
fn a_journal_is_private_in_a_folder_that_is_not() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "word");
    let job = "run stream in -o out --mapper cat --env TOKEN=x --state st --listen 127.0.0.1:0";
    let run = mr_after(&sandbox, "umask 022 && mkdir st", job);
    run.says("waiting for workers");
    let files = names(&sandbox.path("st"));
    let records: Vec<_> = files
        .iter()
        .filter(|name| name.starts_with("journal-"))
        .collect();
    assert!(!records.is_empty());
    for name in records {
        let record = sandbox.path("st").join(name).metadata().unwrap();
        assert_eq!(record.mode() & 0o777, 0o600, "{name}");
    }
}

#[test]
#[ignore = "needs root"]
fn output_that_is_replaced_keeps_its_group() {
    const OTHER_GROUP: u32 = 4321;
    let sandbox = Sandbox::new();
    sandbox.write("in", "word");
    sandbox.job("wc in");
    std::os::unix::fs::chown(sandbox.path("out"), None, Some(OTHER_GROUP)).unwrap();
    sandbox.job("wc in");
    assert_eq!(sandbox.path("out").metadata().unwrap().gid(), OTHER_GROUP);
}

/// Where each machine keeps its locks to itself, a live worker elsewhere looks like a dead one.
#[test]
#[ignore = "needs root"]
fn the_scratch_of_another_machine_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "word");
    sandbox.write("../secret", "s".repeat(32));
    let script = format!(
        "hostname elsewhere && exec {MR} worker --coordinator {}",
        spare_address()
    );
    let worker = sandbox.spawn(sandbox.command("unshare", "--uts sh -c").arg(script));
    worker.says("waiting for a coordinator");
    drop(worker);
    let theirs = names(&sandbox.scratch());
    assert_eq!(theirs.len(), 1);
    sandbox.job("wc in");
    assert_eq!(names(&sandbox.scratch()), theirs);
}

#[test]
fn a_worker_advertises_the_port_that_it_is_told_to() {
    let sandbox = Sandbox::new();
    let coordinator = sandbox.mr("coordinator --listen 127.0.0.1:0 --state st");
    let worker = sandbox.mr(&format!(
        "worker --coordinator {} --listen 127.0.0.1:0 --advertise 127.0.0.2:7102",
        coordinator.address()
    ));
    let joined = worker.says(" as ");
    assert!(joined.starts_with("127.0.0.2:7102"), "{joined}");
}

#[test]
fn a_log_that_grows_gives_the_result_for_what_was_listed() {
    let sandbox = Sandbox::new();
    let log = sandbox.write("log", "error 1\nfine\n");
    let mut run = sandbox.mr("run grep error log -o out --listen 127.0.0.1:0");
    run.says("waiting for workers");
    let mut log = File::options().append(true).open(log).unwrap();
    log.write_all(b"error 2\n").unwrap();
    let _worker = sandbox.mr(&format!("worker --coordinator {}", run.address()));
    run.succeeds();
    assert_eq!(sandbox.output("out"), "error 1\n");
}

#[test]
fn the_state_and_scratch_of_any_run_are_not_input() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "word");
    let job = "run wc in -o out --state in/st --dir in/d";
    let mut killed = sandbox.mr(&format!("{job} --listen 127.0.0.1:0"));
    killed.says("waiting for workers");
    killed.signal(Signal::KILL);
    killed.wait();
    let _idle = sandbox.mr(&format!(
        "worker --dir in/d --coordinator {}",
        spare_address()
    ));
    let scratch = until("the worker's scratch", || {
        fs::read_dir(sandbox.path("in/d")).ok()?.next()?.ok()
    });
    fs::write(scratch.path().join("1-0-1.body"), "intermediate").unwrap();

    sandbox.mr("run wc in -o other --state st").succeeds();
    assert_eq!(sandbox.output("other"), "word 1\n");
    sandbox.mr(job).succeeds();
    assert_eq!(sandbox.output("out"), "word 1\n");
}

#[test]
fn parts_follow_the_umask_of_the_user_and_not_of_the_worker() {
    for (users, workers, mode) in [("077", "022", 0o600), ("022", "077", 0o644)] {
        let sandbox = Sandbox::new();
        sandbox.write("in", "word");
        let job = "run wc in -o out --listen 127.0.0.1:0";
        let mut run = mr_after(&sandbox, &format!("umask {users}"), job);
        let work = format!("worker --coordinator {}", run.address());
        let _worker = mr_after(&sandbox, &format!("umask {workers}"), &work);
        run.succeeds();
        let part = sandbox.path("out/mr-out-0").metadata().unwrap();
        assert_eq!(part.permissions().mode() & 0o777, mode);
    }
}

#[test]
#[ignore = "needs root"]
fn a_worker_that_cannot_write_the_folder_writes_through_the_coordinator() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "word");
    let mut run = sandbox.mr("run wc in -o out --listen 127.0.0.1:0");
    let script = format!(
        "mount --bind -o ro \"$PWD\" \"$PWD\" && exec {MR} worker --coordinator {}",
        run.address()
    );
    let _worker = sandbox.spawn(sandbox.command("unshare", "--mount sh -c").arg(script));
    run.succeeds();
    assert_eq!(sandbox.output("out"), "word 1\n");
}

#[test]
fn one_quic_transport_serves_one_job_after_another() {
    let sandbox = Sandbox::new();
    let input = sandbox.write("in", "word");
    let app = mr::App::with_builtin_jobs();
    let transport = Arc::new(QuicTransport::new(&Secret::random()));
    for output in ["first", "second"] {
        let address = spare_address();
        let worker = std::thread::spawn({
            let app = app.clone();
            let transport = transport.clone();
            let address = address.clone();
            move || app.work(transport, &address, "127.0.0.1:0")
        });
        let run = app.start("wc").input(&input).output(sandbox.path(output));
        let run = run.listen_with(transport.clone(), &address);
        let job = std::thread::spawn(move || run.run());
        until("the job's end", || job.is_finished().then_some(()));
        job.join().unwrap().unwrap();
        worker.join().unwrap().unwrap();
        assert_eq!(sandbox.output(output), "word 1\n");
    }
    assert_eq!(names(&sandbox.path("")), ["first", "in", "second"]);
}

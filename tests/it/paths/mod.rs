//! Paths, permissions and stores, through the command line.

#[cfg(feature = "s3")]
mod proxy;
#[cfg(feature = "s3")]
mod s3;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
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

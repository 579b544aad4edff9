//! What keeps a job of scripts from being resumed, and what does not.

use std::fs;

use rustix::process::Signal;

use super::{command, with_input, write_script};
use crate::harness::{Process, Sandbox, names, until};

const SECRET: &str = "an-inherited-value";

fn start(sandbox: &Sandbox, variables: &[(&str, &str)]) -> Process {
    let mut command = command(sandbox, &["./map.sh"], "in --state state");
    sandbox.spawn(command.env("X", SECRET).envs(variables.iter().copied()))
}

/// A sandbox whose job was killed in its mapper. If it is started again, it can finish.
fn with_killed_job() -> Sandbox {
    let sandbox = with_input("a\n");
    write_script(
        &sandbox,
        "map.sh",
        "#!/bin/sh\nmkdir $WORK/started && sleep 600\n. lib/first.sh\n",
    );
    sandbox.write("lib/first.sh", ". lib/second.sh");
    sandbox.write("lib/second.sh", "cat words.txt");
    sandbox.write("lib/unused.sh", "");
    sandbox.write("words.txt", "word\n");
    let mut job = start(&sandbox, &[("TERM", "xterm"), ("SSH_TTY", "/dev/pts/1")]);
    until("the mapper", || {
        sandbox.path("started").exists().then_some(())
    });
    job.signal(Signal::KILL);
    job.wait();
    sandbox
}

#[test]
fn a_changed_variable_is_named_but_a_new_login_resumes() {
    let sandbox = with_killed_job();
    for name in names(&sandbox.path("state")) {
        let stored = fs::read(sandbox.path("state").join(name)).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&stored).contains(SECRET));
    }
    start(&sandbox, &[("X", "b")]).fails(1, &["the variable X"]);
    start(&sandbox, &[("NEW", "b")]).fails(1, &["the variable NEW"]);

    sandbox.write("lib/unused.sh", "edited");
    let path = format!("{0}:{0}", std::env::var("PATH").unwrap());
    let mut login = vec![("PATH", path.as_str())];
    let names =
        "TERM SSH_CONNECTION DISPLAY SHLVL OLDPWD TMUX XDG_SESSION_ID SLURM_JOB_ID GITHUB_RUN_ID";
    login.extend(names.split(' ').map(|name| (name, "7")));
    start(&sandbox, &login).succeeds();
    assert_eq!(sandbox.output("out"), "word\n");
}

#[test]
fn an_edited_script_module_or_data_file_is_named() {
    let sandbox = with_killed_job();
    for name in ["map.sh", "lib/second.sh", "words.txt"] {
        let original = fs::read_to_string(sandbox.path(name)).unwrap();
        sandbox.write(name, format!("{original}\n"));
        start(&sandbox, &[]).fails(1, &[name]);
        sandbox.write(name, original);
    }
}

#[test]
fn an_edited_program_on_the_path_or_file_elsewhere_is_named() {
    let sandbox = with_input("a\nb\n");
    let settings = sandbox.write("../elsewhere/settings.txt", "a\n");
    write_script(&sandbox, "../tools/my-tool", "#!/bin/sh\ngrep -f $1\n");
    let tools = sandbox.path("../tools");
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    let mapper = format!("my-tool {} || exit 3", settings.display());
    let start = || {
        let options = "in --state state --split-lines 1 --slots 1 --max-attempts 1";
        sandbox.spawn(command(&sandbox, &[&mapper], options).env("PATH", &path))
    };
    start().fails(1, &["finished tasks are kept"]);
    for file in [settings, tools.join("my-tool")] {
        let original = fs::read_to_string(&file).unwrap();
        fs::write(&file, format!("{original}\n")).unwrap();
        start().fails(
            1,
            &[
                "a difference in",
                file.file_name().unwrap().to_str().unwrap(),
            ],
        );
        fs::write(&file, original).unwrap();
    }
}

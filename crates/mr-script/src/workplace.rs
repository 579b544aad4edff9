//! The working folder and the environment of an attempt's scripts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::process::Command;

use mr_job::{Context, FileInfo, TaskInfo};

use crate::failure::SHELL_NAME;
use crate::folder::WorkingFolder;
use crate::format::{LineFormat, Role};
use crate::group::gated_shell;
use crate::options::StreamOptions;

pub(crate) struct Workplace<'a> {
    pub(crate) context: &'a Context,
    pub(crate) folder: &'a WorkingFolder,
    pub(crate) ignores_exit_status: bool,
    environment: BTreeMap<String, OsString>,
}

impl<'a> Workplace<'a> {
    /// `task` is [`Role::Mapper`] for a map task, and [`Role::Reducer`] for a reduce task.
    pub(crate) fn new(
        context: &'a Context,
        task: Role,
        options: &StreamOptions,
        format: &impl LineFormat,
        folder: &'a WorkingFolder,
    ) -> Self {
        let mut environment = format.environment(task, folder.path());
        environment.insert("TMPDIR".into(), folder.temporary().into());
        for (name, value) in &options.env {
            environment.insert(name.clone(), value.into());
        }
        add_task_variables(context.task(), task != Role::Reducer, &mut environment);

        // A script can be named without `./`.
        let path = environment
            .entry("PATH".into())
            .or_insert_with(|| std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into()));
        path.push(":");
        path.push(folder.path());
        Self {
            context,
            folder,
            ignores_exit_status: format.ignores_exit_status(),
            environment,
        }
    }

    /// The shell that runs `command` here. A file's name reaches it in the environment alone.
    pub(crate) fn shell(&self, command: &str, input: Option<&FileInfo>) -> Command {
        let mut shell = gated_shell(command, SHELL_NAME);
        shell
            .current_dir(self.folder.path())
            .envs(&self.environment);
        // A script that runs `mr` must not find itself taken for a worker.
        shell.env_remove("MR_CHILD_WORKER");
        if let Some(file) = input {
            shell.env("mapreduce_map_input_file", &file.name);
            shell.env("map_input_file", &file.name);
            shell.env("MR_INPUT_TAG", &file.tag);
        }
        shell
    }
}

/// Adds what Hadoop tells a task, each under its present name and its old one.
fn add_task_variables(task: &TaskInfo, is_map: bool, environment: &mut BTreeMap<String, OsString>) {
    let mut add = |name: &str, old_name: &str, value: String| {
        environment.insert(name.into(), value.clone().into());
        environment.insert(old_name.into(), value.into());
    };
    let job_id = format!("{}_0001", task.job);
    let task_id = format!(
        "{job_id}_{}_{:06}",
        if is_map { 'm' } else { 'r' },
        task.index
    );
    let attempt_id = format!("{task_id}_{}", task.attempt);
    add("mapreduce_job_id", "mapred_job_id", format!("job_{job_id}"));
    add(
        "mapreduce_job_reduces",
        "mapred_reduce_tasks",
        task.reducers.to_string(),
    );
    add(
        "mapreduce_task_id",
        "mapred_tip_id",
        format!("task_{task_id}"),
    );
    add(
        "mapreduce_task_attempt_id",
        "mapred_task_id",
        format!("attempt_{attempt_id}"),
    );
    add(
        "mapreduce_task_ismap",
        "mapred_task_is_map",
        is_map.to_string(),
    );
    add(
        "mapreduce_task_partition",
        "mapred_task_partition",
        task.index.to_string(),
    );
}

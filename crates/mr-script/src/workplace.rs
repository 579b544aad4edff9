//! The working folder and the environment of an attempt's scripts.

use std::ffi::OsString;
use std::process::Command;

use super::StreamOptions;
use super::failure::SHELL;
use super::folders::{Folder, Folders};
use super::group::gated_shell;
use mr_job::{Context, FileInfo, Result, anyhow};

pub(super) struct Workplace<'a> {
    pub(super) context: &'a Context,
    pub(super) folder: Folder,
    environment: Vec<(String, OsString)>,
}

impl<'a> Workplace<'a> {
    pub(super) fn new(
        context: &'a Context,
        options: &StreamOptions,
        folders: &Folders,
        is_map: bool,
    ) -> Result<Self> {
        let folder = folders
            .take(context.task(), options)
            .map_err(|error| anyhow!("cannot make a working folder for the scripts: {error}"))?;
        let task = context.task();
        let job = format!("{}_0001", task.job);
        let id = format!("{job}_{}_{:06}", if is_map { 'm' } else { 'r' }, task.index);
        // Hadoop gives each its present name and its old one.
        let facts = [
            (["mapreduce_job_id", "mapred_job_id"], format!("job_{job}")),
            (
                ["mapreduce_job_reduces", "mapred_reduce_tasks"],
                task.reducers.to_string(),
            ),
            (["mapreduce_task_id", "mapred_tip_id"], format!("task_{id}")),
            (
                ["mapreduce_task_attempt_id", "mapred_task_id"],
                format!("attempt_{id}_{}", task.attempt),
            ),
            (
                ["mapreduce_task_ismap", "mapred_task_is_map"],
                is_map.to_string(),
            ),
            (
                ["mapreduce_task_partition", "mapred_task_partition"],
                task.index.to_string(),
            ),
        ];
        let facts = facts
            .into_iter()
            .flat_map(|(names, value)| names.map(|name| (name.into(), value.clone())));
        let mut environment: Vec<_> = options
            .env
            .iter()
            .cloned()
            .chain(facts)
            .map(|(name, value)| (name, value.into()))
            .collect();

        // A script can be named without `./`.
        let given = options
            .env
            .iter()
            .rfind(|(name, _)| name == "PATH")
            .map(|(_, path)| path.into());
        let mut path = given
            .or_else(|| std::env::var_os("PATH"))
            .unwrap_or("/usr/bin:/bin".into());
        path.extend([":".as_ref(), folder.path.as_os_str()]);
        environment.push(("PATH".into(), path));
        Ok(Self {
            context,
            folder,
            environment,
        })
    }

    /// The shell that runs `command` here. A file's name reaches it in the environment alone.
    pub(super) fn shell(&self, command: &str, input: Option<&FileInfo>) -> Command {
        let mut shell = gated_shell(command, SHELL);
        shell
            .current_dir(&self.folder.path)
            .envs(self.environment.iter().cloned());
        // A script that runs `mr` must not find itself taken for a worker.
        shell.env_remove("MR_CHILD_WORKER");
        if let Some(FileInfo { name, tag }) = input {
            shell.envs([
                ("mapreduce_map_input_file", name),
                ("map_input_file", name),
                ("MR_INPUT_TAG", tag),
            ]);
        }
        shell
    }
}

//! The working folder and the environment of an attempt's scripts.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use tempfile::TempDir;

use super::StreamOptions;
use super::failure::SHELL;
use super::options::words;
use crate::{Context, FileInfo, Result, anyhow};

/// What the names of attempts' folders start with. They lie among the side files.
const PREFIX: &str = ".mr-attempt-";

pub(super) struct Workplace<'a> {
    pub(super) context: &'a Context,
    folder: PathBuf,
    environment: Vec<(String, OsString)>,
    _root: TempDir,
}

impl<'a> Workplace<'a> {
    pub(super) fn new(context: &'a Context, options: &StreamOptions, is_map: bool) -> Result<Self> {
        let (root, folder) = furnish(context, options)
            .map_err(|error| anyhow!("cannot make a working folder for the scripts: {error}"))?;
        let task = context.task();
        let job = format!("{}_0001", task.job);
        let id = format!("{job}_{}_{:06}", if is_map { 'm' } else { 'r' }, task.index);
        // Hadoop gives each its present name and its old one.
        let facts = [
            (["mapreduce_job_id", "mapred_job_id"], format!("job_{job}")),
            (["mapreduce_job_reduces", "mapred_reduce_tasks"], task.reducers.to_string()),
            (["mapreduce_task_id", "mapred_tip_id"], format!("task_{id}")),
            (["mapreduce_task_attempt_id", "mapred_task_id"], format!("attempt_{id}_{}", task.attempt)),
            (["mapreduce_task_ismap", "mapred_task_is_map"], is_map.to_string()),
            (["mapreduce_task_partition", "mapred_task_partition"], task.index.to_string()),
        ];
        let facts =
            facts.into_iter().flat_map(|(names, value)| names.map(|name| (name.into(), value.clone())));
        let mut environment: Vec<_> =
            options.env.iter().cloned().chain(facts).map(|(name, value)| (name, value.into())).collect();

        // A script can be named without `./`.
        let given = options.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.into());
        let mut path = given.or_else(|| std::env::var_os("PATH")).unwrap_or("/usr/bin:/bin".into());
        path.extend([":".as_ref(), folder.as_os_str()]);
        environment.push(("PATH".into(), path));
        Ok(Self { context, folder, environment, _root: root })
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// The shell that runs `command` here. A file's name reaches it in the environment alone.
    pub(super) fn shell(&self, command: &str, input: Option<&FileInfo>) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command, SHELL]).current_dir(&self.folder).envs(self.environment.iter().cloned());
        // A script that runs `mr` must not find itself taken for a worker.
        shell.env_remove("MR_CHILD_WORKER");
        if let Some(FileInfo { name, tag }) = input {
            shell.envs([("mapreduce_map_input_file", name), ("map_input_file", name), ("MR_INPUT_TAG", tag)]);
        }
        shell
    }
}

/// Makes a folder with links to the side files and, on the user's own machine, to what the user's
/// folder holds. So relative paths work, and yet no two attempts share a file that they create.
fn furnish(context: &Context, options: &StreamOptions) -> io::Result<(TempDir, PathBuf)> {
    let side_files = std::path::absolute(&context.task().folder)?;
    let root = TempDir::with_prefix_in(PREFIX, &side_files)?;
    let climb = options.commands().flat_map(words).map(|word| word.matches("../").count()).max();
    let origins = context.task().origin.iter().flat_map(|origin| origin.ancestors());
    let origins: Vec<_> = origins.take(1 + climb.unwrap_or(0)).collect();

    let mut folder = root.path().to_owned();
    folder.extend(origins.iter().rev().skip(1).filter_map(|origin| origin.file_name()));
    fs::create_dir_all(&folder)?;
    link_all(&side_files, &folder)?;
    for (origin, mirror) in origins.iter().zip(folder.ancestors()) {
        match link_all(origin, mirror) {
            // A job needs no right to list the folder that it was started in.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
            linked => linked?,
        }
    }
    Ok((root, folder))
}

/// Names that `to` has already are left as they are.
fn link_all(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if !name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && let Err(error) = symlink(from.join(&name), to.join(&name))
            && error.kind() != io::ErrorKind::AlreadyExists
        {
            return Err(error);
        }
    }
    Ok(())
}

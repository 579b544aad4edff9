//! An output that lasts for as long as the program has a use for it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mr_worker::TemporaryFolder;

use super::builder::Run;
use super::options::Options;
use super::summary::Summary;
use crate::error::{RunError, cannot};

/// The name of the output in its folder, and so the name that it has as side data.
const NAME: &str = "checkpoint";

/// A job's output, kept for later runs of this program. Pass a reference to [`Run::input`],
/// [`Run::tagged_input`], [`Run::file`] or [`read_records`](crate::read_records).
///
/// Its files are removed when it and all of its clones have been dropped.
#[derive(Clone, Debug)]
#[must_use = "a checkpoint's files are removed when it is dropped"]
pub struct Checkpoint {
    summary: Summary,
    _folder: Arc<TemporaryFolder>,
}

impl Checkpoint {
    /// The counters and the time of the run that made it.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The folder that has its files.
    pub fn path(&self) -> &Path {
        &self.summary.output
    }
}

impl AsRef<Path> for Checkpoint {
    fn as_ref(&self) -> &Path {
        self.path()
    }
}

/// This makes a reference to it convert into a `PathBuf`.
impl AsRef<OsStr> for Checkpoint {
    fn as_ref(&self) -> &OsStr {
        self.path().as_os_str()
    }
}

impl Run {
    /// Runs the job, and keeps its output until the [`Checkpoint`] is dropped.
    ///
    /// Each checkpoint gets a folder of its own within the one that [`output`](Self::output) names,
    /// or else among the scratch files. On a cluster `output` is required, and must be a folder that
    /// the coordinator sees. What a killed program left there is removed by the next checkpoint.
    ///
    /// ```
    /// use mr::{Run, jobs::{Sort, WordCount}};
    ///
    /// let folder = tempfile::tempdir()?;
    /// std::fs::write(folder.path().join("in.txt"), "to be or not to be")?;
    ///
    /// let counts = Run::new(WordCount).input(folder.path().join("in.txt")).checkpoint()?;
    /// assert_eq!(counts.summary().counter("mr.records_out"), 4);
    /// Run::new(Sort).input(&counts).output(folder.path().join("sorted")).run()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn checkpoint(self) -> Result<Checkpoint, RunError> {
        // A worker must not make a folder, since it exits without dropping anything.
        self.app.work_if_asked();
        let folder = make_folder(&self.options)?;
        let summary = self.output(folder.path().join(NAME)).run()?;
        Ok(Checkpoint {
            summary,
            _folder: Arc::new(folder),
        })
    }
}

pub(super) fn make_folder(options: &Options) -> Result<TemporaryFolder, RunError> {
    check(options)?;
    let dir: PathBuf = match &options.output {
        Some(named) => named.clone(),
        None => options.resources.dir(),
    };
    let make = || {
        mr_worker::sweep(&dir)?;
        match options.output {
            // The coordinator may run as another user.
            Some(_) => TemporaryFolder::shared(&dir),
            None => TemporaryFolder::new(&dir),
        }
    };
    make().map_err(cannot(format!("make a folder in {}", dir.display())))
}

fn check(options: &Options) -> Result<(), RunError> {
    let is_url = options.output().to_string_lossy().contains("://");
    let refusal = if options.state.is_some() {
        "a checkpoint ends with its program, so `checkpoint` does not go with `state`; leave that \
         out, or `run` the job with an `output`"
    } else if options.is_on_cluster() && options.output.is_none() {
        "on a cluster, the coordinator must see a checkpoint's files; name a folder that it shares \
         with this program by `output`"
    } else if is_url || options.is_to_stdout() {
        "a checkpoint is kept on a disk, so its `output` must be a folder's path, and neither a URL \
         nor `-`"
    } else {
        return Ok(());
    };
    Err(RunError::Usage(refusal.into()))
}

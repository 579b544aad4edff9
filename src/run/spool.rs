//! Files that stand in for pipes. A task may run twice, and a pipe can be read or written only once.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use mr_data::formats::SKIPPED_FOLDER;
use mr_formats::HEADER_FOLDER;
use mr_protocol::{Error::Refused, FetchError, HeldOutput};
use mr_worker::TemporaryFolder;

use super::options::Options;
use crate::error::{RunError, cannot};
use crate::node::blocking;

/// The name of the output in the spool's folder.
const OUTPUT: &str = "out";

#[derive(Default)]
pub(super) struct Spool {
    folder: Option<TemporaryFolder>,
    /// What the user typed for each file here.
    names: HashMap<PathBuf, PathBuf>,
    /// Where the output is here, if the user named no folder for it.
    output: Option<PathBuf>,
    is_printed: bool,
}

fn is_pipe(path: &Path) -> bool {
    let is_stream =
        |kind: fs::FileType| kind.is_fifo() || kind.is_char_device() || kind.is_socket();
    path.as_os_str() == "-"
        || fs::metadata(path).is_ok_and(|metadata| is_stream(metadata.file_type()))
}

impl Spool {
    /// Saves what the pipes among the inputs hold, and puts files in the place of pipes in `options`.
    pub(super) async fn fill(options: &mut Options) -> Result<Self, RunError> {
        let dir = options.resources.dir();
        // A cluster's output needs a place here only when it is fetched.
        let stages_output = options.is_to_stdout() && !options.is_on_cluster();
        let mut spool = Self {
            is_printed: options.is_to_stdout() && !options.is_collected,
            ..Self::default()
        };
        let paths = options
            .inputs
            .iter_mut()
            .chain(options.tagged.iter_mut().map(|(_, path)| path));
        let pipes: Vec<_> = paths.filter(|path| is_pipe(path)).collect();
        if pipes.is_empty() && !stages_output {
            return Ok(spool);
        } else if options.state.is_some() {
            return Err(RunError::Usage(
                "a job cannot be resumed from a pipe; save it to a file, or leave out `--state`"
                    .into(),
            ));
        } else if options.is_detached {
            return Err(RunError::Usage(
                "a job that outlives this process cannot read a pipe; save it to a file".into(),
            ));
        }
        let folder = spool.folder(&dir)?;
        for (index, path) in pipes.into_iter().enumerate() {
            let copy = folder.join(index.to_string());
            let pipe = std::mem::replace(path, copy.clone());
            spool.names.insert(copy.clone(), pipe.clone());
            let action = format!("save {} in {}", pipe.display(), dir.display());
            let save = move || {
                if pipe.as_os_str() == "-" {
                    return io::copy(&mut io::stdin().lock(), &mut File::create(copy)?);
                }
                io::copy(&mut File::open(pipe)?, &mut File::create(copy)?)
            };
            blocking(save).await.map_err(cannot(action))?;
        }
        if stages_output {
            spool.output = Some(folder.join(OUTPUT));
            options.output = spool.output.clone();
        }
        Ok(spool)
    }

    /// The spool's folder, which is made in `dir` when it is first needed.
    fn folder(&mut self, dir: &Path) -> Result<PathBuf, RunError> {
        let folder = match self.folder.take() {
            Some(folder) => folder,
            None => TemporaryFolder::new(dir)
                .map_err(cannot(format!("make a folder in {}", dir.display())))?,
        };
        Ok(self.folder.insert(folder).path().to_owned())
    }

    pub(super) fn names(&self) -> HashMap<PathBuf, PathBuf> {
        self.names.clone()
    }

    pub(super) fn output(&self) -> Option<&Path> {
        self.output.as_deref()
    }

    /// Brings the output here from the coordinator. None of it is used before all of it has come,
    /// and the coordinator never waits for a slow reader.
    pub(super) async fn fetch(
        &mut self,
        held: HeldOutput,
        options: &Options,
    ) -> Result<(), RunError> {
        let dir = options.resources.dir();
        // This machine may have no worker to remove the spool of a run that was killed.
        let swept = dir.clone();
        let _ = blocking(move || mr_worker::sweep(&swept)).await;
        let output = match self.folder(&dir) {
            Ok(folder) => folder.join(OUTPUT),
            Err(error) => {
                held.discard().await;
                return Err(error);
            }
        };
        match held.fetch(self.output.insert(output)).await {
            Ok(()) => Ok(()),
            Err(FetchError::Disk(error)) => Err(cannot(format!(
                "save the output in {}",
                dir.display()
            ))(error)),
            Err(FetchError::Coordinator(error)) => Err(Refused(format!(
                "the coordinator that held the job's output did not send it: {error}; run the job \
                 again, or write to a folder, which outlasts a coordinator"
            ))
            .into()),
        }
    }

    /// Copies the finished output to standard output if it belongs there, and tells where it is.
    pub(super) async fn deliver(&self, destination: PathBuf) -> Result<PathBuf, RunError> {
        let Some(output) = self.output.clone() else {
            return Ok(destination);
        };
        let is_printed = self.is_printed;
        let printed = blocking(move || {
            if is_printed {
                print(&output)?;
            }
            warn_of_skipped(&output);
            Ok::<_, io::Error>(())
        });
        match printed.await {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(cannot("write to standard output")(error))
            }
            _ => Ok("-".into()),
        }
    }
}

fn print(output: &Path) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    // Each task has written the table's header, if it has one.
    let headers = fs::read_dir(output.join(HEADER_FOLDER)).ok();
    if let Some(header) = headers.and_then(|mut files| files.next()) {
        io::copy(&mut File::open(header?.path())?, &mut stdout)?;
    }
    for file in mr_store::list(&[output])? {
        io::copy(&mut File::open(file.location)?, &mut stdout)?;
    }
    stdout.flush()
}

/// The lists of skipped rows go with the spool, so they are logged.
fn warn_of_skipped(output: &Path) {
    let Ok(lists) = fs::read_dir(output.join(SKIPPED_FOLDER)) else {
        return;
    };
    for list in lists.flatten() {
        for row in fs::read_to_string(list.path()).unwrap_or_default().lines() {
            tracing::warn!("skipped {row}");
        }
    }
}

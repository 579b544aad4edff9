//! Files that stand in for pipes. A task may run twice, and a pipe can be read or written only once.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use mr_worker::Folder;

use mr_formats::HEADER_FOLDER;

use super::options::Options;
use crate::error::{RunError, cannot};
use crate::node::blocking;

#[derive(Default)]
pub(super) struct Spool {
    folder: Option<Folder>,
    /// What the user typed for each file here.
    names: HashMap<PathBuf, PathBuf>,
    is_to_stdout: bool,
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
        let (dir, is_to_stdout) = (options.resources.dir(), options.is_to_stdout());
        let paths = options
            .inputs
            .iter_mut()
            .chain(options.tagged.iter_mut().map(|(_, path)| path));
        let pipes: Vec<_> = paths.filter(|path| is_pipe(path)).collect();
        if pipes.is_empty() && !is_to_stdout {
            return Ok(Self::default());
        } else if options.is_detached || options.state.is_some() {
            return Err(RunError::Usage(
                "a job that outlives this process cannot read a pipe; save it to a file".into(),
            ));
        }
        let folder =
            Folder::new(&dir).map_err(cannot(format!("make a folder in {}", dir.display())))?;
        let mut names = HashMap::new();
        for (index, path) in pipes.into_iter().enumerate() {
            let copy = folder.path().join(index.to_string());
            let pipe = std::mem::replace(path, copy.clone());
            names.insert(copy.clone(), pipe.clone());
            let action = format!("save {} in {}", pipe.display(), dir.display());
            let save = move || match pipe.as_os_str() == "-" {
                true => io::copy(&mut io::stdin().lock(), &mut File::create(copy)?),
                false => io::copy(&mut File::open(pipe)?, &mut File::create(copy)?),
            };
            blocking(save).await.map_err(cannot(action))?;
        }
        if is_to_stdout {
            options.output = Some(folder.path().join("out"));
        }
        Ok(Self {
            folder: Some(folder),
            names,
            is_to_stdout,
        })
    }

    pub(super) fn names(&self) -> HashMap<PathBuf, PathBuf> {
        self.names.clone()
    }

    /// Copies the finished output to standard output if it belongs there, and tells where it is.
    pub(super) async fn deliver(self, output: PathBuf) -> Result<PathBuf, RunError> {
        if !self.is_to_stdout {
            return Ok(output);
        }
        let print = move || {
            let mut stdout = io::stdout().lock();
            // Each task has written the table's header, if it has one.
            let headers = fs::read_dir(output.join(HEADER_FOLDER)).ok();
            if let Some(header) = headers.and_then(|mut files| files.next()) {
                io::copy(&mut File::open(header?.path())?, &mut stdout)?;
            }
            for file in mr_store::list(&[&output])? {
                io::copy(&mut File::open(file.location)?, &mut stdout)?;
            }
            stdout.flush()?;
            let skipped = fs::read_dir(output.join("_skipped"))
                .into_iter()
                .flatten()
                .flatten();
            skipped
                .flat_map(|list| fs::read_to_string(list.path()))
                .for_each(|list| list.lines().for_each(|row| tracing::warn!("skipped {row}")));
            Ok::<_, io::Error>(())
        };
        let printed = blocking(print).await;
        drop(self.folder);
        match printed {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(cannot("write to standard output")(error))
            }
            _ => Ok("-".into()),
        }
    }
}

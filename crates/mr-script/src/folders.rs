//! Working folders, which hold links to the side files and, on the user's own machine, to what the
//! user's folder holds. So relative paths work, and yet no attempt sees a file that another created.

use std::ffi::OsString;
use std::fs::{self, FileType};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

use super::StreamOptions;
use super::options::words;
use mr_job::TaskInfo;

/// What their names start with. They lie among the side files, and go when those do.
const PREFIX: &str = ".mr-attempt-";

/// The folders that are free and still as they were made. The user's may need thousands of links.
#[derive(Default)]
pub(super) struct Folders(Mutex<Vec<Folder>>);

pub(super) struct Folder {
    /// Where scripts start: below `root` by as many levels as their commands climb with `../`.
    pub(super) path: PathBuf,
    root: TempDir,
    contents: Vec<(OsString, FileType)>,
}

impl Folders {
    /// A folder for this attempt alone.
    pub(super) fn take(&self, task: &TaskInfo, options: &StreamOptions) -> io::Result<Folder> {
        let side_files = std::path::absolute(&task.folder)?;
        // A program may run one job value more than once.
        if let Some(folder) = self
            .free()
            .pop()
            .filter(|folder| folder.path.starts_with(&side_files))
        {
            return Ok(folder);
        }
        let root = TempDir::with_prefix_in(PREFIX, &side_files)?;
        let climb = options
            .commands()
            .flat_map(words)
            .map(|word| word.matches("../").count())
            .max();
        let origins = task.origin.iter().flat_map(|origin| origin.ancestors());
        let origins: Vec<_> = origins.take(1 + climb.unwrap_or(0)).collect();

        let mut path = root.path().to_owned();
        path.extend(
            origins
                .iter()
                .rev()
                .skip(1)
                .filter_map(|origin| origin.file_name()),
        );
        fs::create_dir_all(&path)?;
        link_all(&side_files, &path)?;
        for (origin, mirror) in origins.iter().zip(path.ancestors()) {
            match link_all(origin, mirror) {
                // A job needs no right to list the folder that it was started in.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
                linked => linked?,
            }
        }
        Ok(Folder {
            path,
            contents: contents(root.path())?,
            root,
        })
    }

    /// Keeps the folder for a later attempt, unless a script has changed it.
    pub(super) fn give_back(&self, folder: Folder) {
        if contents(folder.root.path()).is_ok_and(|contents| contents == folder.contents) {
            self.free().push(folder);
        }
    }

    fn free(&self) -> MutexGuard<'_, Vec<Folder>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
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

/// The name and kind of all that is in a folder, at any depth.
fn contents(folder: &Path) -> io::Result<Vec<(OsString, FileType)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        found.push((entry.file_name(), entry.file_type()?));
        if entry.file_type()?.is_dir() {
            found.extend(contents(&entry.path())?);
        }
    }
    Ok(found)
}

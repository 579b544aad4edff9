//! `-file`, `-files` and `-archives`, laid out as tasks should find them and then sent as side files.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use tempfile::TempDir;

use super::{local_path_of, usage};
use crate::RunError;
use crate::error::cannot;

pub(super) struct Cache {
    folder: TempDir,
    /// Where each entry came from, and its name.
    entries: Vec<(PathBuf, String)>,
}

impl Cache {
    /// Each is a path or URI, and may end in `#NAME`.
    pub(super) fn new(files: &[&str], archives: &[&str]) -> Result<Self, RunError> {
        let folder =
            TempDir::with_prefix("mr-hadoop-").map_err(cannot("make a temporary folder"))?;
        let mut cache = Self {
            folder,
            entries: Vec::new(),
        };
        files.iter().try_for_each(|uri| cache.add(uri, copy))?;
        archives.iter().try_for_each(|uri| cache.add(uri, unpack))?;
        Ok(cache)
    }

    fn add(
        &mut self,
        uri: &str,
        place: fn(&Path, &Path) -> io::Result<()>,
    ) -> Result<(), RunError> {
        let (path, name) = uri
            .split_once('#')
            .map_or((uri, None), |(path, name)| (path, Some(name)));
        let path = local_path_of(path)?;
        let name = name
            .or_else(|| path.file_name()?.to_str())
            .unwrap_or_default()
            .to_owned();
        if Path::new(&name)
            .file_name()
            .is_none_or(|last| last != name.as_str())
        {
            return Err(usage(format!(
                "{uri} must end in a plain name, or in `#NAME`"
            )));
        }
        match self.entries.iter().find(|(_, other)| *other == name) {
            Some((other, _)) if *other == path => return Ok(()),
            Some((other, _)) => {
                return Err(usage(format!(
                    "{} and {uri} have one name",
                    other.display()
                )));
            }
            None => place(&path, &self.folder.path().join(&name))
                .map_err(cannot(format!("read {uri}")))?,
        }
        self.entries.push((path, name));
        Ok(())
    }

    /// The name of the entry that has this name, or that came from this path.
    pub(super) fn name_of(&self, path: &Path) -> Option<&str> {
        let entry = self
            .entries
            .iter()
            .find(|(_, name)| path == Path::new(name));
        entry
            .or_else(|| self.entries.iter().find(|(source, _)| source == path))
            .map(|(_, name)| &**name)
    }

    pub(super) fn paths(&self) -> Vec<PathBuf> {
        self.entries
            .iter()
            .map(|(_, name)| self.folder.path().join(name))
            .collect()
    }
}

/// Hadoop makes what it delivers executable.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        return symlink(from.canonicalize()?, to);
    }
    fs::copy(from, to)?;
    fs::set_permissions(to, Permissions::from_mode(0o700))
}

fn unpack(from: &Path, to: &Path) -> io::Result<()> {
    let (file, name) = (File::open(from)?, from.to_string_lossy().to_lowercase());
    match name.rsplit('.').next() {
        Some("zip" | "jar") => zip::ZipArchive::new(file)?.extract(to)?,
        Some("tar") => tar::Archive::new(file).unpack(to)?,
        Some("tgz" | "gz") => tar::Archive::new(MultiGzDecoder::new(file)).unpack(to)?,
        _ => {
            return Err(io::Error::other(
                "an archive ends in .zip, .jar, .tar, .tar.gz or .tgz",
            ));
        }
    }
    make_executable(to)
}

fn make_executable(path: &Path) -> io::Result<()> {
    if path.is_symlink() {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(0o700))?;
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| make_executable(&entry?.path()))
    } else {
        Ok(())
    }
}

//! `-file`, `-files` and `-archives`, laid out as tasks should find them and then sent as side files.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use mr_store::{ProcessFolder, SCRATCH_PREFIX};

use crate::error::Error;
use crate::paths::local_path_of;

/// A temporary folder that holds the files and the unpacked archives.
pub(crate) struct Cache {
    folder: ProcessFolder,
    entries: Vec<CacheEntry>,
}

struct CacheEntry {
    source: PathBuf,
    /// What tasks find it under.
    name: String,
}

impl Cache {
    /// Each file and archive is a path or URI, and may end in `#NAME`.
    pub(crate) fn new(files: &[&str], archives: &[&str]) -> Result<Self, Error> {
        // Such a folder is never read as input, and is swept if this process is killed.
        let folder =
            ProcessFolder::make(&std::env::temp_dir(), SCRATCH_PREFIX, 0o700).map_err(|cause| {
                Error::System {
                    action: "make a temporary folder".into(),
                    cause,
                }
            })?;
        let mut cache = Self {
            folder,
            entries: Vec::new(),
        };
        for uri in files {
            cache.add(uri, copy)?;
        }
        for uri in archives {
            cache.add(uri, unpack)?;
        }
        Ok(cache)
    }

    fn add(&mut self, uri: &str, place: fn(&Path, &Path) -> io::Result<()>) -> Result<(), Error> {
        let entry = CacheEntry::parse(uri)?;
        if let Some(other) = self.entries.iter().find(|other| other.name == entry.name) {
            if other.source == entry.source {
                return Ok(());
            }
            let other = other.source.display();
            return Err(Error::usage(format!("{other} and {uri} have one name")));
        }
        fs::create_dir_all(self.files_folder())
            .and_then(|()| place(&entry.source, &self.path_of(&entry)))
            .map_err(|cause| Error::System {
                action: format!("read {uri}"),
                cause,
            })?;
        self.entries.push(entry);
        Ok(())
    }

    /// The name of the entry that has this name, or else that came from this path.
    pub(crate) fn name_of(&self, path: &Path) -> Option<&str> {
        let by_name = self
            .entries
            .iter()
            .find(|entry| path == Path::new(&entry.name));
        let by_source = self.entries.iter().find(|entry| entry.source == path);
        by_name.or(by_source).map(|entry| entry.name.as_str())
    }

    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        self.entries
            .iter()
            .map(|entry| self.path_of(entry))
            .collect()
    }

    fn files_folder(&self) -> PathBuf {
        self.folder.path().join("files")
    }

    fn path_of(&self, entry: &CacheEntry) -> PathBuf {
        self.files_folder().join(&entry.name)
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        let _ = self.folder.remove();
    }
}

impl CacheEntry {
    fn parse(uri: &str) -> Result<Self, Error> {
        let (source, fragment) = match uri.split_once('#') {
            Some((source, name)) => (source, Some(name)),
            None => (uri, None),
        };
        let source = local_path_of(source)?;
        let name = fragment
            .or_else(|| source.file_name()?.to_str())
            .unwrap_or_default()
            .to_owned();
        if Path::new(&name).file_name() != Some(name.as_ref()) {
            return Err(Error::usage(format!(
                "{uri} must end in a plain name, or in `#NAME`"
            )));
        }
        Ok(Self { source, name })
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
    let file = File::open(from)?;
    let name = from.to_string_lossy().to_lowercase();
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
        for entry in fs::read_dir(path)? {
            make_executable(&entry?.path())?;
        }
    }
    Ok(())
}

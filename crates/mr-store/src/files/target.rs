//! Decides whether a job may put its output in a folder.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use super::LocalFiles;
use super::access::Access;
use super::folders::{entries, make_all, parent};
use super::reader::version;
use crate::destination::{OutputStamp, SUCCESS, is_litter};
use crate::error::Context;
use crate::store::InputStore;
use crate::{Error, InputList, Result};

const PART_PREFIXES: [&str; 2] = ["mr-out-", "part-"];
const FORMAT_EXTENSIONS: [&str; 4] = [".parquet", ".csv", ".tsv", ".jsonl"];
const COMPRESSION_EXTENSIONS: [&str; 7] =
    [".gz", ".zst", ".bz2", ".xz", ".deflate", ".lz4", ".snappy"];

/// The stamp of the output in `folder`, if one is there.
pub(super) fn stamp_of(folder: &Path) -> Result<Option<OutputStamp>> {
    let path = folder.join(SUCCESS);
    let metadata = fs::symlink_metadata(&path).if_found("read", &path)?;
    Ok(metadata.filter(Metadata::is_file).map(|file| OutputStamp {
        inode: file.ino(),
        modified_seconds: file.mtime(),
        modified_nanoseconds: file.mtime_nsec(),
    }))
}

/// The output's absolute path without links, and how many parents had to be made for it.
pub(super) fn locate(path: &Path) -> Result<(PathBuf, usize)> {
    // Collecting the components drops a trailing slash, which would hide a link or a file.
    let absolute: PathBuf = path::absolute(path)
        .context("find", path)?
        .components()
        .collect();
    if let Some(folder) = LocalFiles.resolve(&absolute)? {
        check_movable(&folder)?;
        return Ok((folder, 0));
    }
    let name = absolute
        .file_name()
        .ok_or_else(|| refuse(path, "it ends in `..`; name a folder"))?;
    let made = make_all(parent(&absolute))?;
    let above = fs::canonicalize(parent(&absolute)).context("find", path)?;
    Ok((above.join(name), made))
}

fn check_movable(folder: &Path) -> Result<()> {
    if !folder.is_dir() {
        let reason = "it is a file, and output is a folder; choose another name";
        return Err(refuse(folder, reason));
    }
    let obstacle = if std::env::current_dir().is_ok_and(|current| current == folder) {
        "the current folder"
    } else if is_mount_point(folder)? {
        "a mount point"
    } else {
        return Ok(());
    };
    let inside = folder.join("out");
    let advice = format!("name a new folder inside it, such as {}", inside.display());
    Err(refuse(
        folder,
        format!("it is {obstacle}, which cannot be replaced in one step; {advice}"),
    ))
}

fn is_mount_point(folder: &Path) -> Result<bool> {
    // A bind mount can have its parent's device.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
        let status = statx(CWD, folder, AtFlags::empty(), StatxFlags::empty());
        if status.is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)) {
            return Ok(true);
        }
    }
    let device = |path| {
        fs::metadata(path)
            .map(|metadata| metadata.dev())
            .context("read", path)
    };
    Ok(device(folder)? != device(parent(folder))?)
}

/// A job's output that publishing would replace.
pub(super) struct EarlierOutput {
    pub stamp: OutputStamp,
    /// The access that all of its files give.
    pub file_access: Access,
}

/// Fails unless the job may publish to `folder`. Gives the output there, if it is not vacant.
pub(super) fn check(
    folder: &Path,
    overwrite: bool,
    inputs: &InputList,
) -> Result<Option<EarlierOutput>> {
    if litter_of_vacant(folder)?.is_some() {
        return Ok(None);
    }
    let Some(stamp) = stamp_of(folder)? else {
        return Err(foreign(folder, "it is not empty and has no _SUCCESS"));
    };
    if !overwrite {
        return Err(Error::OutputExists {
            path: folder.into(),
        });
    }
    let success = folder.join(SUCCESS);
    let mut survey = Survey {
        output: folder,
        file_access: Access::of(&success).context("read", &success)?,
        versions: HashSet::new(),
    };
    survey.visit(folder)?;
    // Versions are compared and not paths, which a bind mount or another spelling would evade.
    let is_replaced = |digest| survey.versions.contains(&digest);
    if let Some(input) = inputs.iter().find(|it| is_replaced(it.version.digest)) {
        let name = input.name.display();
        let reason = format!("it holds the job's own input {name}; name another folder");
        return Err(refuse(folder, reason));
    }
    Ok(Some(EarlierOutput {
        stamp,
        file_access: survey.file_access,
    }))
}

/// The litter in a folder, unless the folder holds anything else.
pub(super) fn litter_of_vacant(folder: &Path) -> Result<Option<Vec<PathBuf>>> {
    let litter = entries(folder, |entry| {
        let has_litter_name = entry.file_name().to_str().is_some_and(is_litter);
        Ok((has_litter_name && !entry.path().is_dir()).then(|| entry.path()))
    })?;
    Ok(litter.into_iter().collect())
}

/// Goes through an earlier output, and fails at the first file that no job wrote.
struct Survey<'a> {
    output: &'a Path,
    file_access: Access,
    /// The digest of each file's version.
    versions: HashSet<[u8; 8]>,
}

impl Survey<'_> {
    fn visit(&mut self, folder: &Path) -> Result<()> {
        for name in entries(folder, |entry| Ok(entry.file_name()))? {
            let path = folder.join(&name);
            let name = name.to_string_lossy();
            // Litter comes and goes.
            let Some(metadata) = fs::symlink_metadata(&path).if_found("read", &path)? else {
                continue;
            };
            let is_of_a_job = is_part_name(&name) || name == SUCCESS && folder == self.output;
            if metadata.is_dir() {
                self.file_access.limit_to_folder(&metadata);
                self.visit(&path)?;
            } else if metadata.is_file() && is_of_a_job {
                self.file_access.limit_to_file(&metadata);
                self.versions.insert(version(&metadata).digest);
            } else if !is_litter(&name) {
                let sign = format!("it holds {}", path.display());
                return Err(foreign(self.output, &sign));
            }
        }
        Ok(())
    }
}

/// Whether a job may have written a file of this name, such as `mr-out-07.csv.gz`. A task that
/// writes several files to one folder numbers them, as in `mr-out-07-2.parquet`, and tasks that
/// share a number add their places after `_`.
fn is_part_name(name: &str) -> bool {
    let mut stem = name;
    for extensions in [&COMPRESSION_EXTENSIONS[..], &FORMAT_EXTENSIONS] {
        let stripped = extensions.iter().find_map(|it| stem.strip_suffix(it));
        stem = stripped.unwrap_or(stem);
    }
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    PART_PREFIXES
        .iter()
        .find_map(|prefix| stem.strip_prefix(prefix))
        .is_some_and(|numbers| numbers.split(['-', '_']).all(is_number))
}

fn foreign(folder: &Path, sign: &str) -> Error {
    let advice = "even --overwrite replaces only an earlier job's output, so move that away or name another folder";
    refuse(folder, format!("{sign}; {advice}"))
}

fn refuse(path: &Path, reason: impl Into<String>) -> Error {
    Error::OutputRefused {
        path: path.into(),
        reason: reason.into(),
    }
}

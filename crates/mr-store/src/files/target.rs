//! Decides whether a job may put its output in a folder.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::inputs::version;
use super::{Files, make_all, parent};
use crate::destination::SUCCESS;
use crate::error::Context;
use crate::store::Inputs;
use crate::{Error, InputFile, Result};

/// Tells one output from another by its `_SUCCESS`, which has to stay empty. Inode numbers are
/// reused and clocks can be coarse, so it takes both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    inode: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub(super) fn of(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(SUCCESS);
        let metadata = fs::symlink_metadata(&path)
            .if_found("read", &path)?
            .filter(Metadata::is_file);
        Ok(metadata.map(|file| Self {
            inode: file.ino(),
            modified: (file.mtime(), file.mtime_nsec()),
        }))
    }
}

/// The output's absolute path without links, and how many parents had to be made for it.
pub(super) fn locate(path: &Path) -> Result<(PathBuf, usize)> {
    // Collecting the components drops a trailing slash, which would hide a link or a file.
    let absolute: PathBuf = path::absolute(path)
        .context("find", path)?
        .components()
        .collect();
    if let Some(folder) = Files.resolve(&absolute)? {
        check_movable(&folder)?;
        return Ok((folder, 0));
    }
    let name = absolute
        .file_name()
        .ok_or_else(|| refuse(path, "it ends in `..`; name a folder"))?;
    let made = make_all(parent(&absolute))?;
    Ok((
        fs::canonicalize(parent(&absolute))
            .context("find", path)?
            .join(name),
        made,
    ))
}

fn check_movable(folder: &Path) -> Result<()> {
    let obstacle = if !folder.is_dir() {
        return Err(refuse(
            folder,
            "it is a file, and output is a folder; choose another name",
        ));
    } else if std::env::current_dir().is_ok_and(|current| current == folder) {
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

/// The earlier output that publishing would replace, if the folder is not vacant.
pub(super) fn check(folder: &Path, overwrite: bool, inputs: &[InputFile]) -> Result<Option<Stamp>> {
    if Files.children(folder)?.is_empty() {
        return Ok(None);
    }
    let stamp =
        Stamp::of(folder)?.ok_or_else(|| foreign(folder, "it is not empty and has no _SUCCESS"))?;
    if !overwrite {
        return Err(Error::OutputExists {
            path: folder.into(),
        });
    }
    check_contents(folder, folder, inputs)?;
    Ok(Some(stamp))
}

fn check_contents(output: &Path, folder: &Path, inputs: &[InputFile]) -> Result<()> {
    for child in Files.children(folder)? {
        let path = folder.join(&child.name);
        let metadata = fs::symlink_metadata(&path).context("read", &path)?;
        let is_ours = child.name.to_str().is_some_and(is_part_name) || path == output.join(SUCCESS);
        if metadata.is_dir() && !Files.children(&path)?.is_empty() {
            check_contents(output, &path, inputs)?;
        } else if !(metadata.is_file() && is_ours) {
            return Err(foreign(output, &format!("it holds {}", path.display())));
        }
        // By version rather than by path, which a bind mount or another spelling would evade.
        let version = version(&metadata);
        if let Some(input) = inputs.iter().find(|input| input.version == version) {
            let name = input.name.display();
            return Err(refuse(
                output,
                format!("it holds the job's own input {name}; name another folder"),
            ));
        }
    }
    Ok(())
}

fn is_part_name(name: &str) -> bool {
    let stem = [".gz", ".zst", ".bz2"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name);
    let number = ["mr-out-", "part-"]
        .iter()
        .find_map(|prefix| stem.strip_prefix(prefix));
    number.is_some_and(|number| {
        !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())
    })
}

fn foreign(folder: &Path, sign: &str) -> Error {
    let advice = "even --overwrite replaces only an earlier job's output, so name another folder";
    refuse(folder, format!("{sign}; {advice}"))
}

fn refuse(path: &Path, reason: impl Into<String>) -> Error {
    Error::OutputRefused {
        path: path.into(),
        reason: reason.into(),
    }
}

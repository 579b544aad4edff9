//! Small files that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use super::LocalFiles;
use super::folders::{entries, make_all, parent, sync_folder};
use crate::error::Context;
use crate::store::{DRAFT_SUFFIX, Objects, Readers};
use crate::{Error, Lock, Result};

impl Objects for LocalFiles {
    fn make_folder(&self, folder: &Path) -> Result<PathBuf> {
        let folder = path::absolute(folder).context("find", folder)?;
        if make_all(&folder)? > 0 {
            // It will hold copies of side files, which may be private. Not every file system has modes.
            let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        }
        Ok(folder)
    }

    fn lock(&self, folder: &Path) -> Result<Lock> {
        // Locking the folder itself leaves no file behind.
        let lock = File::open(folder)
            .and_then(Lock::try_new)
            .context("lock", folder)?;
        lock.ok_or_else(|| Error::Locked {
            path: folder.into(),
        })
    }

    fn get(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        fs::read(path).if_found("read", path)
    }

    fn put_new(&self, path: &Path, bytes: &[u8], readers: Readers) -> Result<bool> {
        // A draft's name extends the final one, so that what a crash leaves can be recognised.
        let mut draft = tempfile::Builder::new()
            .prefix(path.file_name().unwrap_or_default())
            .suffix(DRAFT_SUFFIX)
            .permissions(Permissions::from_mode(0o600))
            .tempfile_in(parent(path))
            .context("create", path)?;
        let file = draft.as_file_mut();
        if let Readers::AnyoneInItsFolder = readers {
            // Not every file system has modes.
            let _ = file.set_permissions(Permissions::from_mode(0o644));
        }
        file.write_all(bytes)
            .and_then(|()| file.sync_all())
            .context("write", path)?;
        let created = match draft.persist_noclobber(path) {
            Ok(_) => true,
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => false,
            Err(failure) => return Err(failure.error).context("create", path),
        };
        // The folder is synced also if the file existed, since that may be the caller's own, from a try that failed at this step.
        sync_folder(parent(path))?;
        Ok(created)
    }

    fn put_blob(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.put_new(path, bytes, Readers::Owner).map(drop)
    }

    fn names(&self, folder: &Path, prefix: &str, after: &str) -> Result<Vec<String>> {
        let names = entries(folder, |entry| Ok(entry.file_name()))?;
        Ok(names
            .into_iter()
            .filter_map(|name| name.into_string().ok())
            .filter(|name| name.starts_with(prefix) && name.as_str() > after)
            .collect())
    }

    fn delete(&self, paths: &[PathBuf]) -> Result<()> {
        for path in paths {
            fs::remove_file(path).if_found("delete", path)?;
        }
        Ok(())
    }
}

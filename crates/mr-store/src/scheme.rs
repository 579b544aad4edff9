//! Finds the kind of storage that a path names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::files::LocalFiles;
use crate::store::Store;
use crate::{Error, Result};

/// The store that serves `path`, and the path as that store takes it.
pub(crate) fn store_of(path: &Path) -> Result<(&'static dyn Store, &Path)> {
    let bytes = path.as_os_str().as_bytes();
    let scheme_len = bytes
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric())
        .count();
    let (scheme, rest) = bytes.split_at(scheme_len);
    let Some(rest) = rest.strip_prefix(b"://") else {
        return Ok((&LocalFiles, path));
    };
    let reason = match scheme {
        b"file" if rest.starts_with(b"/") => {
            return Ok((&LocalFiles, Path::new(OsStr::from_bytes(rest))));
        }
        #[cfg(feature = "s3")]
        b"s3" => return Ok((&crate::s3::S3, path)),
        #[cfg(not(feature = "s3"))]
        b"s3" => "this build has no s3:// support; build it with the cargo feature `s3`",
        _ => "only local paths, file:/// and s3:// are supported",
    };
    Err(Error::Unsupported {
        path: path.into(),
        reason: reason.into(),
    })
}

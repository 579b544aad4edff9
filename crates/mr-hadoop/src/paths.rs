//! The paths that Hadoop's URIs stand for.

use std::path::PathBuf;

use crate::error::Error;

/// The path or `s3://` URL for a URI. Like Hadoop, this does not decode `%20` and its like.
pub(crate) fn path_of(uri: &str) -> String {
    if let Some(rest) = uri.strip_prefix("s3a://") {
        return format!("s3://{rest}");
    }
    let below_root = ["file://localhost/", "file:///", "file:/"]
        .iter()
        .find_map(|start| uri.strip_prefix(start));
    match below_root {
        Some(rest) if !rest.starts_with('/') => format!("/{rest}"),
        _ => uri.to_owned(),
    }
}

pub(crate) fn is_local(path: &str) -> bool {
    !path.is_empty() && !path.contains("://")
}

/// The path for a URI, where only this machine's files will do.
pub(crate) fn local_path_of(uri: &str) -> Result<PathBuf, Error> {
    let path = path_of(uri);
    if !is_local(&path) {
        return Err(Error::usage(format!(
            "{uri:?} is neither a local path nor a file:/// URI"
        )));
    }
    Ok(path.into())
}

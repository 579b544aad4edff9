//! The verbs of `hadoop fs` that change files.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::show::{children, is_real_folder};

pub(super) fn touch(path: &Path) -> io::Result<()> {
    let file = File::options().append(true).create(true).open(path)?;
    if file.metadata()?.len() > 0 {
        return Err(io::Error::other("Not a zero-length file"));
    }
    Ok(())
}

pub(super) fn remove(path: &Path, is_recursive: bool) -> io::Result<()> {
    if !is_recursive || !is_real_folder(path) {
        fs::remove_file(path)
    } else if std::env::current_dir()?.starts_with(path.canonicalize()?) {
        Err(io::Error::other("it holds the working folder"))
    } else {
        fs::remove_dir_all(path)
    }
}

pub(super) fn copy(from: &Path, to: &Path, may_replace: bool) -> io::Result<()> {
    let source = from.canonicalize()?;
    let parent = to.parent().unwrap_or(to);
    if to.exists() && !may_replace {
        return Err(io::Error::other(format!("{}: File exists", to.display())));
    }
    let is_in_source = |path: &Path| {
        path.canonicalize()
            .is_ok_and(|path| path.starts_with(&source))
    };
    if is_in_source(to) || is_in_source(parent) {
        return Err(io::Error::other("it cannot be copied into itself"));
    }
    if from.is_dir() {
        let children = children(from)?;
        fs::create_dir_all(to)?;
        for child in children {
            copy(
                &child,
                &to.join(child.file_name().unwrap_or_default()),
                may_replace,
            )?;
        }
    } else {
        fs::create_dir_all(parent)?;
        fs::copy(from, to)?;
    }
    Ok(())
}

//! The verbs of `hadoop fs` that print.

use std::fs::{self, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

/// What a folder holds, in order.
pub(super) fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        paths.push(entry?.path());
    }
    paths.sort();
    Ok(paths)
}

/// Links to folders are not followed, since they may form a loop.
pub(super) fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && !path.is_symlink()
}

pub(super) fn print(mut contents: impl Read, out: &mut impl Write) -> io::Result<()> {
    io::copy(&mut contents, out)?;
    out.flush()
}

pub(super) fn list(
    path: &Path,
    scheme: &str,
    is_recursive: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    if !path.is_dir() {
        return list_one(path, scheme, out);
    }
    let children = children(path)?;
    if !is_recursive {
        writeln!(out, "Found {} items", children.len())?;
    }
    for child in children {
        list_one(&child, scheme, out)?;
        if is_recursive && is_real_folder(&child) {
            list(&child, scheme, is_recursive, out)?;
        }
    }
    Ok(())
}

fn list_one(path: &Path, scheme: &str, out: &mut impl Write) -> io::Result<()> {
    let metadata = path.metadata().or_else(|_| path.symlink_metadata())?;
    let time = humantime::format_rfc3339_seconds(metadata.modified()?.max(UNIX_EPOCH)).to_string();
    let minute = time[.."2000-01-01T00:00".len()].replace('T', " ");
    writeln!(
        out,
        "{}   1 {} {} {:10} {minute} {scheme}{}",
        permissions(&metadata),
        metadata.uid(),
        metadata.gid(),
        metadata.len(),
        path.display()
    )
}

/// Such as `drwxr-xr-x`.
fn permissions(metadata: &Metadata) -> String {
    let mut text = String::from(if metadata.is_dir() { "d" } else { "-" });
    for (index, letter) in "rwxrwxrwx".chars().enumerate() {
        let is_set = metadata.mode() & (0o400 >> index) != 0;
        text.push(if is_set { letter } else { '-' });
    }
    text
}

pub(super) fn disk_usage(
    path: &Path,
    scheme: &str,
    is_summed: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let paths = if path.is_dir() && !is_summed {
        children(path)?
    } else {
        vec![path.to_owned()]
    };
    for path in paths {
        let size = size(&path)?;
        writeln!(out, "{size}  {size}  {scheme}{}", path.display())?;
    }
    Ok(())
}

fn size(path: &Path) -> io::Result<u64> {
    if is_real_folder(path) {
        children(path)?.iter().map(|child| size(child)).sum()
    } else {
        Ok(path.metadata()?.len())
    }
}

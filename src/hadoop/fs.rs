//! `hadoop fs`, for the verbs that tools such as mrjob use, on this machine's files.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{local_path_of, usage};
use crate::RunError;

/// Each verb and its flags.
const VERBS: [(&str, &[&str]); 11] = [
    ("cat", &[]),
    ("copyFromLocal", &["-f"]),
    ("copyToLocal", &["-f"]),
    ("du", &["-s"]),
    ("get", &["-f"]),
    ("ls", &["-R"]),
    ("mkdir", &["-p"]),
    ("put", &["-f"]),
    ("rm", &["-f", "-r", "-R", "-skipTrash"]),
    ("test", &["-d", "-e", "-f"]),
    ("touchz", &[]),
];

pub(super) fn run(verb: &str, words: &[&str]) -> Result<(), RunError> {
    let Some(&(verb, known)) = VERBS
        .iter()
        .find(|(name, _)| verb.strip_prefix('-') == Some(name))
    else {
        let verbs = VERBS.map(|(name, _)| name).join(" -");
        return Err(usage(format!(
            "`fs {verb}` is not supported, only -{verbs}"
        )));
    };
    let (flags, mut operands) = words.split_at(
        words
            .iter()
            .take_while(|word| word.starts_with('-'))
            .count(),
    );
    if let Some(flag) = flags.iter().find(|flag| !known.contains(flag)) {
        return Err(usage(format!("`fs -{verb} {flag}` is not supported")));
    }
    let (has, mut target) = (|flag| flags.contains(&flag), PathBuf::from("."));
    if let ("put" | "get" | "copyFromLocal" | "copyToLocal", [sources @ .., last]) =
        (verb, operands)
        && !sources.is_empty()
    {
        (operands, target) = (sources, local_path_of(last)?);
    }
    if operands.is_empty() {
        return Err(usage(format!("`fs -{verb}` needs a path")));
    }
    let act = |path: &Path, scheme: &str| match verb {
        "cat" => io::copy(&mut File::open(path)?, &mut io::stdout()).map(drop),
        "du" if has("-s") || !path.is_dir() => print_size(path, scheme),
        "du" => children(path)?
            .iter()
            .try_for_each(|child| print_size(child, scheme)),
        "ls" => list(path, scheme, has("-R")),
        "mkdir" if has("-p") => fs::create_dir_all(path),
        "mkdir" => fs::create_dir(path),
        "rm" => remove(path, has("-r") || has("-R")),
        "test" if !path.exists() || has("-d") && !path.is_dir() || has("-f") && !path.is_file() => {
            Err(ErrorKind::NotFound.into())
        }
        "test" => Ok(()),
        "touchz" => match File::options()
            .append(true)
            .create(true)
            .open(path)?
            .metadata()?
            .len()
        {
            0 => Ok(()),
            _ => Err(io::Error::other("Not a zero-length file")),
        },
        _ if target.is_dir() => copy(
            path,
            &target.join(path.file_name().unwrap_or_default()),
            has("-f"),
        ),
        _ => copy(path, &target, has("-f")),
    };
    let mut complaints = Vec::new();
    for operand in operands {
        let (path, scheme) = (
            local_path_of(operand)?,
            if operand.starts_with("file:") {
                "file://"
            } else {
                ""
            },
        );
        let paths = if matches!(verb, "mkdir" | "touchz") {
            vec![path]
        } else {
            expand(path)
        };
        match paths.iter().try_for_each(|path| act(path, scheme)) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            Err(error) if error.kind() == ErrorKind::NotFound && verb == "rm" && has("-f") => {}
            Err(_) if verb == "test" => complaints.push(String::new()),
            Err(error) => complaints.push(format!("{verb}: `{operand}': {error}\n")),
            Ok(()) => {}
        }
    }
    if !complaints.is_empty() {
        // Tools match these words from the first byte, so they cannot go out as one of our errors.
        complaints.iter().for_each(|line| {
            crate::view::terminal::say(&crate::view::text::printable(line.trim_end()))
        });
        std::process::exit(1);
    }
    Ok(())
}

/// A pattern's matches. A path that exists or matches nothing stands for itself.
fn expand(path: PathBuf) -> Vec<PathBuf> {
    let matches: Vec<_> = glob::glob(&path.to_string_lossy())
        .into_iter()
        .flatten()
        .flatten()
        .collect();
    if matches.is_empty() || path.exists() {
        vec![path]
    } else {
        matches
    }
}

fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Links to folders are not followed, since they may form a loop.
fn is_folder(path: &Path) -> bool {
    path.is_dir() && !path.is_symlink()
}

fn list(path: &Path, scheme: &str, is_recursive: bool) -> io::Result<()> {
    let (mut out, paths) = (
        io::stdout(),
        if path.is_dir() {
            children(path)?
        } else {
            vec![path.into()]
        },
    );
    if path.is_dir() && !is_recursive {
        writeln!(out, "Found {} items", paths.len())?;
    }
    for path in paths {
        let facts = path.metadata().or_else(|_| path.symlink_metadata())?;
        let mode = u32::from(facts.is_dir()) << 9 | facts.mode() & 0o777;
        let letter = |(letter, bit): (char, u32)| if mode >> bit & 1 == 1 { letter } else { '-' };
        let mode: String = "drwxrwxrwx"
            .chars()
            .zip((0..10).rev())
            .map(letter)
            .collect();
        let time = humantime::format_rfc3339_seconds(facts.modified()?.max(std::time::UNIX_EPOCH));
        let (time, name) = (time.to_string()[..16].replace('T', " "), path.display());
        writeln!(
            out,
            "{mode}   1 {} {} {:10} {time} {scheme}{name}",
            facts.uid(),
            facts.gid(),
            facts.len()
        )?;
        if is_recursive && is_folder(&path) {
            list(&path, scheme, true)?;
        }
    }
    Ok(())
}

fn print_size(path: &Path, scheme: &str) -> io::Result<()> {
    let size = size(path)?;
    writeln!(io::stdout(), "{size}  {size}  {scheme}{}", path.display())
}

fn size(path: &Path) -> io::Result<u64> {
    if is_folder(path) {
        children(path)?.iter().map(|child| size(child)).sum()
    } else {
        Ok(path.metadata()?.len())
    }
}

fn remove(path: &Path, is_recursive: bool) -> io::Result<()> {
    if !is_recursive || !is_folder(path) {
        fs::remove_file(path)
    } else if std::env::current_dir()?.starts_with(path.canonicalize()?) {
        Err(io::Error::other("it holds the working folder"))
    } else {
        fs::remove_dir_all(path)
    }
}

fn copy(from: &Path, to: &Path, may_replace: bool) -> io::Result<()> {
    let (source, parent) = (from.canonicalize()?, to.parent().unwrap_or(to));
    if to.exists() && !may_replace {
        return Err(io::Error::other(format!("{}: File exists", to.display())));
    }
    if [to, parent]
        .iter()
        .filter_map(|path| path.canonicalize().ok())
        .any(|path| path.starts_with(&source))
    {
        return Err(io::Error::other("it cannot be copied into itself"));
    }
    if !from.is_dir() {
        return fs::create_dir_all(parent)
            .and_then(|()| fs::copy(from, to))
            .map(drop);
    }
    let children = children(from)?;
    fs::create_dir_all(to)?;
    children.iter().try_for_each(|child| {
        copy(
            child,
            &to.join(child.file_name().unwrap_or_default()),
            may_replace,
        )
    })
}

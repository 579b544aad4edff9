//! `hadoop fs`, on this machine's files.

mod change;
mod show;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::paths::local_path_of;
use crate::pattern;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Cat,
    Copy,
    DiskUsage,
    List,
    MakeFolder,
    Merge,
    Remove,
    Test,
    Text,
    Touch,
}

/// One name of a verb.
struct Spelling {
    name: &'static str,
    verb: Verb,
    /// The flags that may follow it.
    flags: &'static [&'static str],
}

const fn spelling(name: &'static str, verb: Verb, flags: &'static [&'static str]) -> Spelling {
    Spelling { name, verb, flags }
}

const SPELLINGS: &[Spelling] = &[
    spelling("-cat", Verb::Cat, &[]),
    spelling("-copyFromLocal", Verb::Copy, &["-f"]),
    spelling("-copyToLocal", Verb::Copy, &["-f"]),
    spelling("-cp", Verb::Copy, &["-f"]),
    spelling("-du", Verb::DiskUsage, &["-s"]),
    spelling("-dus", Verb::DiskUsage, &[]),
    spelling("-get", Verb::Copy, &["-f"]),
    spelling("-getmerge", Verb::Merge, &["-nl", "-skip-empty-file"]),
    spelling("-ls", Verb::List, &["-R"]),
    spelling("-lsr", Verb::List, &[]),
    spelling("-mkdir", Verb::MakeFolder, &["-p"]),
    spelling("-put", Verb::Copy, &["-f"]),
    spelling("-rm", Verb::Remove, &["-f", "-r", "-R", "-skipTrash"]),
    spelling("-rmr", Verb::Remove, &["-f", "-skipTrash"]),
    spelling("-test", Verb::Test, &["-d", "-e", "-f"]),
    spelling("-text", Verb::Text, &[]),
    spelling("-touchz", Verb::Touch, &[]),
];

/// A verb of `hadoop fs`, with its flags and paths.
pub struct FsCommand {
    spelling: &'static Spelling,
    flags: Vec<String>,
    operands: Vec<Operand>,
    /// Where a copy or a merge goes.
    target: PathBuf,
}

struct Operand {
    typed: String,
    path: PathBuf,
}

/// How a command ended.
#[derive(Debug, PartialEq, Eq)]
pub enum FsOutcome {
    /// Its exit status is 0.
    Succeeded,
    /// Its exit status is 1. Tools match these lines of standard error from their first byte.
    Failed(Vec<String>),
}

impl FsCommand {
    pub(crate) fn parse(name: &str, words: &[&str]) -> Result<Self, Error> {
        let Some(spelling) = SPELLINGS.iter().find(|spelling| spelling.name == name) else {
            let names: Vec<_> = SPELLINGS.iter().map(|spelling| spelling.name).collect();
            return Err(Error::usage(format!(
                "`fs {name}` is not supported, only {}",
                names.join(" ")
            )));
        };
        let flag_count = words
            .iter()
            .take_while(|word| word.starts_with('-'))
            .count();
        let (flags, mut paths) = words.split_at(flag_count);
        if let Some(flag) = flags.iter().find(|flag| !spelling.flags.contains(flag)) {
            return Err(Error::usage(format!("`fs {name} {flag}` is not supported")));
        }
        let mut flags: Vec<_> = flags.iter().map(|&flag| flag.to_owned()).collect();
        match name {
            "-dus" => flags.push("-s".into()),
            "-lsr" | "-rmr" => flags.push("-R".into()),
            _ => {}
        }

        let mut target = PathBuf::from(".");
        match paths {
            [] => return Err(Error::usage(format!("`fs {name}` needs a path"))),
            [_] if spelling.verb == Verb::Merge => {
                return Err(Error::usage(format!("`fs {name}` needs a file to write")));
            }
            [_] => {}
            [sources @ .., last] if matches!(spelling.verb, Verb::Copy | Verb::Merge) => {
                target = local_path_of(last)?;
                paths = sources;
            }
            _ => {}
        }
        let mut operands = Vec::new();
        for &typed in paths {
            operands.push(Operand {
                typed: typed.to_owned(),
                path: local_path_of(typed)?,
            });
        }
        Ok(Self {
            spelling,
            flags,
            operands,
            target,
        })
    }

    /// Does the work, and prints to `out`.
    pub fn run(&self, out: &mut impl Write) -> FsOutcome {
        let verb = self.spelling.verb;
        let mut complaints = Vec::new();
        let mut to_merge = Vec::new();
        for operand in &self.operands {
            match self.apply_to_matches(operand, &mut to_merge, out) {
                Ok(()) => {}
                Err(_) if verb == Verb::Test => return FsOutcome::Failed(Vec::new()),
                Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
                Err(error)
                    if error.kind() == ErrorKind::NotFound
                        && verb == Verb::Remove
                        && self.has("-f") => {}
                Err(error) => complaints.push(self.complaint(&operand.typed, &error)),
            }
        }
        if verb == Verb::Merge
            && complaints.is_empty()
            && let Err(error) = self.merge(to_merge)
        {
            complaints.push(self.complaint(&self.target.to_string_lossy(), &error));
        }
        if complaints.is_empty() {
            FsOutcome::Succeeded
        } else {
            FsOutcome::Failed(complaints)
        }
    }

    fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    fn complaint(&self, path: &str, error: &io::Error) -> String {
        format!("{}: `{path}': {error}", &self.spelling.name[1..])
    }

    /// A merge only gathers its files here, so that it writes nothing if one of them is missing.
    fn apply_to_matches(
        &self,
        operand: &Operand,
        to_merge: &mut Vec<PathBuf>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let verb = self.spelling.verb;
        let paths = match verb {
            Verb::MakeFolder | Verb::Touch => vec![operand.path.clone()],
            _ => pattern::matches(&operand.path),
        };
        if verb == Verb::Copy && paths.len() * self.operands.len() > 1 && !self.target.is_dir() {
            let target = self.target.display();
            return Err(io::Error::other(format!("{target}: Is not a directory")));
        }
        let scheme = if operand.typed.starts_with("file:") {
            "file://"
        } else {
            ""
        };
        let is_recursive = self.has("-r") || self.has("-R");
        for path in &paths {
            match verb {
                Verb::Cat => show::print(File::open(path)?, out)?,
                Verb::Copy => change::copy(path, &self.target_for(path), self.has("-f"))?,
                Verb::DiskUsage => show::disk_usage(path, scheme, self.has("-s"), out)?,
                Verb::List => show::list(path, scheme, is_recursive, out)?,
                Verb::MakeFolder if self.has("-p") => fs::create_dir_all(path)?,
                Verb::MakeFolder => fs::create_dir(path)?,
                Verb::Merge => to_merge.extend(files_to_merge(path)?),
                Verb::Remove => change::remove(path, is_recursive)?,
                Verb::Test => self.test(path)?,
                Verb::Text => show::print(decompressed(path)?, out)?,
                Verb::Touch => change::touch(path)?,
            }
        }
        Ok(())
    }

    fn target_for(&self, source: &Path) -> PathBuf {
        if self.target.is_dir() {
            self.target.join(source.file_name().unwrap_or_default())
        } else {
            self.target.clone()
        }
    }

    fn test(&self, path: &Path) -> io::Result<()> {
        let metadata = path.metadata()?;
        if self.has("-d") && !metadata.is_dir() || self.has("-f") && !metadata.is_file() {
            return Err(ErrorKind::NotFound.into());
        }
        Ok(())
    }

    fn merge(&self, files: Vec<PathBuf>) -> io::Result<()> {
        let target = self.target.canonicalize().ok();
        if target.is_some() && files.iter().any(|file| file.canonicalize().ok() == target) {
            return Err(io::Error::other("it is one of the files to merge"));
        }
        if let Some(parent) = self.target.parent() {
            fs::create_dir_all(parent)?;
        }
        let mut merged = File::create(&self.target)?;
        for file in files {
            let len = io::copy(&mut File::open(file)?, &mut merged)?;
            if self.has("-nl") && !(len == 0 && self.has("-skip-empty-file")) {
                merged.write_all(b"\n")?;
            }
        }
        Ok(())
    }
}

/// A file, or a folder's own files. Hadoop never lists its checksum files.
fn files_to_merge(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = show::children(path)?;
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        !(file.is_dir() || name.starts_with('.') && name.ends_with(".crc"))
    });
    Ok(files)
}

fn decompressed(path: &Path) -> io::Result<impl Read> {
    mr_formats::decompress(Box::new(File::open(path)?), &path.to_string_lossy())
}

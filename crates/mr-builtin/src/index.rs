//! An inverted index.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use mr_job::{Emit, Feed, FileList, Groups, Input, Job, Output, Result, Values, words};

/// Writes each word, the number of files that hold it, and their names in order: `word 2 a.txt,b.txt`.
pub struct Index;

/// The files that a word is in. Most pairs name just one, which then needs no allocation.
#[derive(Serialize, Deserialize)]
pub struct Postings {
    /// The index of a file, or [`NO_FILE`].
    last: u32,
    earlier: Option<Box<Earlier>>,
}

const NO_FILE: u32 = u32::MAX;

#[derive(Default, Serialize, Deserialize)]
struct Earlier {
    files: Vec<u32>,
    /// Members of archives have no index, so they go by name.
    members: Vec<String>,
}

impl Postings {
    fn of_member(name: &str) -> Self {
        let earlier = Earlier {
            files: Vec::new(),
            members: vec![name.to_owned()],
        };
        Self {
            last: NO_FILE,
            earlier: Some(Box::new(earlier)),
        }
    }

    #[inline]
    fn add(&mut self, more: Self) {
        if more.last != self.last {
            let last = std::mem::replace(&mut self.last, more.last);
            self.earlier.get_or_insert_default().files.push(last);
        }
        if let Some(more) = more.earlier {
            let earlier = self.earlier.get_or_insert_default();
            earlier.files.extend(more.files);
            earlier.members.extend(more.members);
            earlier.members.dedup();
        }
    }
}

impl Job for Index {
    type Key = str;
    type Value = Postings;
    const COMBINE: Option<fn(&mut Postings, Postings)> = Some(Postings::add);
    const IS_DETERMINISTIC: bool = true;

    fn feed(&self) -> Feed {
        Feed::Blocks
    }

    fn version(&self) -> Option<&str> {
        Some(release!("index"))
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let words = words(input.text()?);
        let name = &input.file().name;
        if *name == out.context().task().files[input.file_index()].name {
            let last = input.file_index() as u32;
            for word in words {
                out.emit(
                    word,
                    Postings {
                        last,
                        earlier: None,
                    },
                );
            }
        } else {
            let mut seen = HashSet::new();
            for word in words.filter(|word| seen.insert(word.get())) {
                out.emit(word, Postings::of_member(name));
            }
        }
        Ok(())
    }

    fn reduce(&self, word: &str, postings: Values<'_, Self>, out: &mut Output) -> Result<()> {
        let context = out.context().clone();
        Names::new(&context.task().files).write(word, postings, out)
    }

    fn reduce_task(&self, groups: &mut Groups<'_, Self>, out: &mut Output) -> Result<()> {
        let context = out.context().clone();
        let mut names = Names::new(&context.task().files);
        groups.for_each(|word, postings| names.write(word, postings, out))
    }
}

/// The names of the job's files, each looked up once.
struct Names<'a> {
    files: &'a FileList,
    known: Vec<Option<&'a str>>,
}

impl<'a> Names<'a> {
    fn new(files: &'a FileList) -> Self {
        Self {
            files,
            known: vec![None; files.len()],
        }
    }

    fn write(&mut self, word: &str, postings: Values<'_, Index>, out: &mut Output) -> Result<()> {
        let mut names: Vec<Cow<'_, str>> = Vec::new();
        for Postings { last, earlier } in postings {
            let earlier = earlier.map(|earlier| *earlier).unwrap_or_default();
            for file in earlier
                .files
                .into_iter()
                .chain([last])
                .filter(|&file| file != NO_FILE)
            {
                let file = file as usize;
                names
                    .push((*self.known[file].get_or_insert_with(|| &self.files[file].name)).into());
            }
            names.extend(earlier.members.into_iter().map(Cow::Owned));
        }
        names.sort_unstable();
        names.dedup();
        out.row_with(b' ', (word, names.len(), escape(names.join(","))))
    }
}

/// Keeps a list of names on one line, and apart from any other list.
fn escape(names: String) -> String {
    if !names.bytes().fold(false, |found, byte| {
        found | (byte <= b'\r') | (byte == b'\\')
    }) {
        return names;
    }
    names
        .replace('\\', "\\\\")
        .replace('\t', "\\t")
        .replace('\n', "\\n")
        .replace('\r', "\\r")
}

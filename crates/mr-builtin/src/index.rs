//! An inverted index.

use serde::{Deserialize, Serialize};

use mr_job::{Emit, Feed, Input, Job, Output, Result, Values, words};

/// Writes each word, the number of files that hold it, and their names in order: `word 2 a.txt,b.txt`.
pub struct Index;

/// The files that a word is in, by index. Most pairs name just one, which then needs no allocation.
#[derive(Serialize, Deserialize)]
pub struct Files {
    last: u32,
    #[expect(clippy::box_collection, reason = "it keeps the combiner's slots small")]
    earlier: Option<Box<Vec<u32>>>,
}

impl Files {
    #[inline]
    fn add(&mut self, more: Self) {
        if more.last != self.last || more.earlier.is_some() {
            let earlier = self.earlier.get_or_insert_default();
            earlier.push(std::mem::replace(&mut self.last, more.last));
            earlier.extend(more.earlier.iter().flat_map(|files| files.iter()));
        }
    }
}

impl Job for Index {
    type Key = str;
    type Value = Files;
    const COMBINE: Option<fn(&mut Files, Files)> = Some(Files::add);

    fn feed(&self) -> Feed {
        Feed::Blocks
    }

    fn version(&self) -> Option<&str> {
        Some(release!("index"))
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let last = input.file_index() as u32;
        words(input.text()?).for_each(|word| {
            out.emit(
                word,
                Files {
                    last,
                    earlier: None,
                },
            )
        });
        Ok(())
    }

    fn reduce(&self, word: &str, sets: Values<'_, Self>, out: &mut Output) -> Result<()> {
        let files = &out.context().task().files;
        let indexes = sets.flat_map(|set| {
            set.earlier
                .into_iter()
                .flat_map(|files| *files)
                .chain([set.last])
        });
        let mut names: Vec<&str> = indexes
            .map(|index| files[index as usize].name.as_str())
            .collect();
        names.sort_unstable();
        names.dedup();
        let (count, names) = (names.len(), names.join(","));
        out.row_with(
            b' ',
            (word, count, super::escape(names.as_bytes()).as_ref()),
        )
    }
}

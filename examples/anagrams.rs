//! Finds the words that are made of the same letters: `anagrams run anagrams book.txt -o out`.

use std::collections::BTreeSet;

use mr::{Emit, Input, Job, Output, Result, Values};

struct Anagrams;

impl Job for Anagrams {
    type Key = str;
    type Value = String;

    fn map(&self, line: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        for word in mr::words(line.text()?).map(|word| word.to_lowercase()) {
            let mut letters: Vec<char> = word.chars().collect();
            letters.sort();
            out.emit(String::from_iter(letters), word);
        }
        Ok(())
    }

    fn reduce(&self, _letters: &str, words: Values<'_, Self>, out: &mut Output) -> Result<()> {
        let words = Vec::from_iter(BTreeSet::from_iter(words));
        if words.len() > 1 {
            out.row(words.join(" "))
        } else {
            Ok(())
        }
    }
}

fn main() -> std::process::ExitCode {
    mr::App::new().job("anagrams", Anagrams).run()
}

//! Any bytes under any name give records or an error: compressed, archived, re-encoded or typed.
#![no_main]

mod reading;

use mr_formats::{Feed, Splitting};

const NAMES: [&str; 7] = ["-", "a.gz", "a.zst", "a.bz2", "a.xz", "a.deflate", "a.tar"];
const FEEDS: [Feed; 4] = [Feed::Lines, Feed::Blocks, Feed::Files, Feed::Records];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [name, feed, stored @ ..] = bytes else {
        return;
    };
    let name = NAMES[usize::from(*name) % NAMES.len()];
    let inputs = reading::one_file(
        name,
        stored.to_vec(),
        FEEDS[usize::from(*feed) % FEEDS.len()],
    );
    let whole = reading::records(&inputs, Splitting::WholeFiles);
    // A cut may be refused, but it may not change the result.
    if let Some(cut) = reading::records(&inputs, Splitting::Size(stored.len() as u64 / 3 + 1)) {
        assert_eq!(Some(cut), whole);
    }
});

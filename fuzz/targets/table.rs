//! Any text gives the same rows, or an error, however it is cut into tasks.
#![no_main]

mod reading;

use mr_formats::{Feed, Quotes, Splitting};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, size, padding, text @ ..] = bytes else {
        return;
    };
    let name = ["in.csv", "in.tsv"][usize::from(choice & 1)];
    let header = choice & 2 != 0;
    let feed =
        [Feed::Table { header }, Feed::Piped { header: false }][usize::from(choice >> 2 & 1)];
    // Each `x` becomes many, so that a short input reaches past the text that a cut looks at first.
    let stretched = text.iter().flat_map(|&byte| {
        let count = if byte == b'x' {
            1 + 4 * usize::from(*padding)
        } else {
            1
        };
        std::iter::repeat_n(byte, count)
    });
    let mut inputs = reading::one_file(name, stretched.take(50_000).collect(), feed);
    if matches!(feed, Feed::Table { .. }) {
        inputs.reading.quotes = (choice & 8 != 0).then_some(Quotes::Backslash);
        inputs.reading.ragged = choice & 16 != 0;
        if choice & 32 != 0 {
            inputs.needs.columns = vec!["k".into()];
        }
    }
    let size = inputs.files[0].len / (2 + u64::from(size % 8)) + 1;
    assert_eq!(
        reading::records(&inputs, Splitting::Size(size)),
        reading::records(&inputs, Splitting::WholeFiles)
    );
});

//! The hundred most common words: `top_words run top-words books -o -`

fn top_words(flow: mr::Flow<'_>) -> mr::Ending<'_> {
    flow.text()
        .flat_map(mr::words)
        .map(|word| (word, 1u64))
        .reduce_by_key(|total, count| *total += count)
        .top(100, |(_, total)| *total)
        .write_lines()
}

fn main() -> std::process::ExitCode {
    mr::App::new().flow("top-words", top_words).run()
}

//! How much each word says about each file that has it: `tf_idf run tf-idf books -o scores`

fn tf_idf(flow: mr::Flow<'_>) -> mr::Ending<'_> {
    let add = |total: &mut f64, count| *total += count;
    let counts = flow
        .text_by_file()
        .flat_map(|(file, text)| mr::words(text).map(move |word| ((word, file), 1.0)))
        .reduce_by_key(add)
        .map(|((word, file), count)| (word, (file, count)));
    let files = counts.clone().map(|(_, (file, _))| file).distinct();
    let files_with = counts.clone().map(|(word, _)| (word, 1.0));
    counts
        .join(files_with.reduce_by_key(add))
        .with_broadcast(files.count(), |files| files[0] as f64)
        .map(|((word, ((file, count), with)), all)| (file, word, count * (all / with).ln()))
        .write_csv()
        .columns("file,word,score")
}

fn main() -> std::process::ExitCode {
    mr::App::new().flow("tf-idf", tf_idf).run()
}

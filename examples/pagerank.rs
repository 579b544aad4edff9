//! Ten rounds of PageRank on `from, to`, in billionths: `pagerank run pagerank links.tsv -o ranks`

fn pagerank(flow: mr::Flow<'_>) -> mr::Ending<'_> {
    let pages = flow.table::<(&str, &str)>().group_by_key();
    let links = pages.map(|(page, targets)| (page, targets.into_vec()));
    let mut ranks = links.clone().map(|(page, _)| (page, 1_000_000_000)).boxed();
    for _ in 0..10 {
        let ranked = links.clone().left_join(ranks);
        let shares = ranked.flat_map(|(_, (targets, rank))| {
            let share = rank.unwrap_or(150_000_000) / targets.len() as u64;
            targets.into_iter().map(move |target| (target, share))
        });
        let sums = shares.reduce_by_key(|sum, share| *sum += share);
        let damp = |(page, sum)| (page, 150_000_000 + sum * 85 / 100);
        ranks = sums.map(damp).boxed();
    }
    ranks.write_lines()
}

fn main() -> std::process::ExitCode {
    mr::App::new().flow("pagerank", pagerank).run()
}

//! The jobs of the `mr` command, for a program to run or to add to its own [`App`].

use std::sync::Arc;

pub use mr_builtin::{
    Aggregate, Aggregates, Grep, GrepOptions, GroupOptions, How, Index, JoinOptions, Sort,
    SortOptions, Sum, SumOptions, WordCount,
};
use mr_builtin::{GroupPlan, JoinPlan, SortPlan};
pub use mr_script::{ShellCommand, Stream, StreamOptions};

use crate::app::App;

impl App {
    /// A program with the jobs of `mr` itself.
    pub fn with_builtin_jobs() -> Self {
        let app = listed_jobs();
        #[cfg(feature = "hadoop")]
        let app = app.job_with(HADOOP, |options: HadoopOptions| options.job.build());
        app
    }
}

/// The name of the job that `mr hadoop` runs.
#[cfg(feature = "hadoop")]
pub(crate) const HADOOP: &str = "hadoop";

/// Only `mr hadoop` makes these, so `mr run` does not offer the job.
#[cfg(feature = "hadoop")]
#[derive(clap::Args, serde::Serialize, serde::Deserialize)]
#[command(hide = true)]
pub(crate) struct HadoopOptions {
    #[arg(skip)]
    pub(crate) job: mr_hadoop::JobOptions,
}

fn listed_jobs() -> App {
    App::new()
        .job("wc", WordCount)
        .about("Count how often each word occurs")
        .example(
            "Count the words of every file in a folder",
            "books/ -o counts",
        )
        .example(
            "Print the ten most common words",
            "books/ -o - | sort -k2nr | head",
        )
        .job("index", Index)
        .about("List the files in which each word occurs")
        .example(
            "Index the files that match a pattern",
            "'books/*.txt' -o index",
        )
        .add_planned("sort", &[], SortPlan::new, |plan| {
            if plan.is_plain() {
                return Ok(Arc::new(Sort));
            }
            Ok(Arc::new(plan.build()?))
        })
        .example(
            "Sort a large file into one, in 1 GiB of memory",
            "big.txt -o sorted --reducers 1 --memory 1G",
        )
        .example(
            "Print the ten largest sales",
            "--by amount:desc --limit 10 sales.csv -o -",
        )
        .job_with("grep", Grep::new)
        .example(
            "Search compressed logs in either case",
            "-i 'timeout|refused' 'logs/*.gz' -o -",
        )
        .add_planned("group", &[], GroupPlan::new, |plan| {
            Ok(Arc::new(plan.build()?))
        })
        .example(
            "Count the sales of each city, and add them up",
            "--by city --count --sum amount sales.csv -o totals",
        )
        .example(
            "Print the three systems with the most users",
            "--by agent.os --distinct user --top 3 events.jsonl -o -",
        )
        .add_planned("join", JoinPlan::INPUTS, JoinPlan::new, |plan| {
            Ok(Arc::new(plan.build()?))
        })
        .example(
            "Add to each order its user's columns",
            "--on user --right-on id --how left orders/ users.csv -o joined",
        )
        .job_with("sum", Sum::new)
        .example(
            "Add up column 3 for each value of column 1",
            "--key 1 --value 3 visits.tsv -o totals",
        )
        .example(
            "Name the columns by the header",
            "--key country --value amount sales.csv -o -",
        )
        .job_with("stream", Stream::new)
        .example(
            "Count each value of the first column",
            "--mapper 'cut -f1' --reducer 'uniq -c' logs/ -o -",
        )
        .example(
            "Run your own scripts",
            "--mapper ./map.py --reducer ./reduce.py logs/ -o out",
        )
}

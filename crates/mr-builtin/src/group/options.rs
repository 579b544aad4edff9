//! The command line of `group`.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use serde::{Deserialize, Serialize};

/// Group the rows of a table, and write each group's keys and then its aggregates in the order given
#[derive(Args, Clone, Debug, Default, Serialize, Deserialize)]
pub struct GroupOptions {
    /// The columns to group by, each a name or a number from 1
    #[arg(
        long,
        value_name = "COLUMN,...",
        value_delimiter = ',',
        required = true
    )]
    pub by: Vec<String>,
    /// What is written for each group.
    #[command(flatten)]
    pub aggregates: Aggregates,
    /// Write only the N groups whose first aggregate is greatest, the greatest first
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// The first row of each file names the columns
    #[arg(long)]
    pub header: bool,
}

/// Aggregates in the order in which they are written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Aggregates(pub Vec<Aggregate>);

/// One value that is computed for each group. All but the count pass over nulls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Aggregate {
    /// The number of rows.
    Count,
    /// The exact sum of a column.
    Sum(String),
    /// Its least value.
    Min(String),
    /// Its greatest value.
    Max(String),
    /// Its mean, as the nearest double.
    Mean(String),
    /// The number of its different values.
    Distinct(String),
}

impl Aggregate {
    /// The name of its option, and the column that it reads.
    pub(super) fn parts(&self) -> (&'static str, Option<&String>) {
        match self {
            Self::Count => (COUNT, None),
            Self::Sum(column) => ("sum", Some(column)),
            Self::Min(column) => ("min", Some(column)),
            Self::Max(column) => ("max", Some(column)),
            Self::Mean(column) => ("mean", Some(column)),
            Self::Distinct(column) => ("distinct", Some(column)),
        }
    }
}

const COUNT: &str = "count";

type OfColumn = fn(String) -> Aggregate;

/// The aggregates that take a column, each with its help.
const OF_COLUMNS: [(OfColumn, &str); 5] = [
    (Aggregate::Sum, "The exact sum of a column"),
    (Aggregate::Min, "The least value of a column"),
    (Aggregate::Max, "The greatest value of a column"),
    (Aggregate::Mean, "The mean of a column"),
    (
        Aggregate::Distinct,
        "The exact number of different values in a column",
    ),
];

fn option_name(make: OfColumn) -> &'static str {
    make(String::new()).parts().0
}

/// A derived parser would lose the order among different options.
impl Args for Aggregates {
    fn augment_args(mut command: Command) -> Command {
        let count = Arg::new(COUNT).long(COUNT).action(ArgAction::SetTrue);
        command = command.arg(count.help("The number of rows"));
        for (make, help) in OF_COLUMNS {
            let name = option_name(make);
            let option = Arg::new(name).long(name).action(ArgAction::Append);
            command = command.arg(option.value_name("COLUMN").help(help));
        }
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Aggregates {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut placed = Vec::new();
        if matches.value_source(COUNT) == Some(ValueSource::CommandLine) {
            placed.extend(
                matches
                    .index_of(COUNT)
                    .map(|place| (place, Aggregate::Count)),
            );
        }
        for (make, _) in OF_COLUMNS {
            let name = option_name(make);
            let places = matches.indices_of(name).into_iter().flatten();
            let columns = matches.get_many::<String>(name).into_iter().flatten();
            placed.extend(places.zip(columns.cloned().map(make)));
        }
        placed.sort_by_key(|(place, _)| *place);
        Ok(Self(
            placed.into_iter().map(|(_, aggregate)| aggregate).collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

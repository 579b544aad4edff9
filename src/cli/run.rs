//! `mr run`.

use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::logging::Verbosity;
use super::signals::Signals;
use crate::app::Entry;
use crate::run::{Options, Summary};
use crate::{App, Run, RunError};

/// The options that only the command line has.
#[derive(Args, Default)]
#[command(about = None, long_about = None)]
pub(crate) struct Extras {
    /// Print the job's id and leave it to the cluster
    #[arg(long, requires = "coordinator", help_heading = "Where it runs")]
    detach: bool,
}

/// The job's own options come first, so that its arguments stand before the inputs.
pub(super) fn command(job: &Entry) -> Command {
    let command = (job.augment)(Command::new(job.name.clone()));
    let (about, long_about) = (
        job.about.clone().map(Into::into).or(command.get_about().cloned()),
        command.get_long_about().cloned(),
    );
    let command = Extras::augment_args(Options::augment_args(command));
    let command = about.into_iter().fold(command, Command::about);
    long_about.into_iter().fold(command, Command::long_about)
}

pub(super) async fn main(app: App, matches: &ArgMatches, verbosity: &Verbosity) -> Result<(), RunError> {
    let (name, matches) =
        matches.subcommand().and_then(|(_, run)| run.subcommand()).expect("clap demands a job");
    let entry = app.jobs.iter().find(|job| job.name == name).expect("clap knows only these jobs");
    let usage = |error: clap::Error| RunError::Usage(error.to_string());
    let mut run = Run::of(app.clone(), name, Ok((entry.encode)(matches)?));
    run.options = Options::from_arg_matches(matches).map_err(usage)?;
    attend(run, &Extras::from_arg_matches(matches).map_err(usage)?, verbosity).await.map(drop)
}

/// Runs a job for a user at a terminal. A detached job has no summary.
pub(crate) async fn attend(
    run: Run,
    extras: &Extras,
    _verbosity: &Verbosity,
) -> Result<Option<Summary>, RunError> {
    let mut signals = Signals::catch()?;
    let mut started = run.launch(extras.detach, signals.next()).await?;
    if extras.detach {
        println!("{}", started.spec.id);
        started.detach().await;
        return Ok(None);
    }
    let ended = started.wait(|_| {}, signals.next()).await;
    let mut finishing = std::pin::pin!(started.finish(ended));
    tokio::select! {
        summary = &mut finishing => summary.map(Some),
        // Only a copy to standard output can take long now.
        _ = async { signals.next().await; tokio::time::sleep(std::time::Duration::from_secs(1)).await } => Err(RunError::Cancelled),
    }
}

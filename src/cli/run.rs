//! `mr run`.

use std::time::Duration;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::logging::Verbosity;
use super::signals::Signals;
use crate::app::Entry;
use crate::run::{Options, Summary};
use crate::view::{self, Document, Progress, terminal};
use crate::{App, Run, RunError};

/// The options that only the command line has.
#[derive(Args, Default)]
#[command(about = None, long_about = None)]
pub(crate) struct Extras {
    /// Print the job's id and leave it to the cluster
    #[arg(long, requires = "coordinator", help_heading = "Where it runs")]
    detach: bool,
    #[cfg(feature = "web")]
    #[command(flatten)]
    web: crate::web::Options,
}

/// The job's own options come first, so that its arguments stand before the inputs.
pub(super) fn command(job: &Entry) -> Command {
    let command = (job.augment)(Command::new(job.name.clone()));
    let (about, long_about) = (
        job.about
            .clone()
            .map(Into::into)
            .or(command.get_about().cloned()),
        command.get_long_about().cloned(),
    );
    // A job's own letters outrank those of the options that every command has, as with `grep -v`.
    let taken: Vec<_> = command.get_arguments().filter_map(Arg::get_short).collect();
    let everywhere = Verbosity::augment_args(Command::new(""));
    let outranked = everywhere
        .get_arguments()
        .filter(|arg| arg.get_short().is_some_and(|short| taken.contains(&short)));
    let command = Extras::augment_args(Options::augment_args(command));
    let command = command.args(outranked.map(|arg| arg.clone().short(None)));
    let command = about.into_iter().fold(command, Command::about);
    long_about.into_iter().fold(command, Command::long_about)
}

pub(super) async fn main(
    app: App,
    matches: &ArgMatches,
    verbosity: &Verbosity,
) -> Result<(), RunError> {
    let (name, matches) = matches
        .subcommand()
        .and_then(|(_, run)| run.subcommand())
        .expect("clap demands a job");
    let entry = app
        .jobs
        .iter()
        .find(|job| job.name == name)
        .expect("clap knows only these jobs");
    let usage = |error: clap::Error| RunError::Usage(error.to_string());
    let mut run = Run::of(app.clone(), name, Ok((entry.encode)(matches)?));
    run.options = Options::from_arg_matches(matches).map_err(usage)?;
    attend(
        run,
        &Extras::from_arg_matches(matches).map_err(usage)?,
        verbosity,
    )
    .await
    .map(drop)
}

/// Runs a job for a user at a terminal. A detached job has no summary.
pub(crate) async fn attend(
    run: Run,
    extras: &Extras,
    verbosity: &Verbosity,
) -> Result<Option<Summary>, RunError> {
    // A job on a cluster outlives the terminal that it came from.
    let mut signals = Signals::catch(run.options.coordinator.is_empty())?;
    let is_filter = run.options.is_to_stdout() && verbosity.verbose == 0;
    #[cfg(feature = "web")]
    let audience = crate::web::Audience::gather(&extras.web).await?;
    let mut started = run.launch(extras.detach, signals.next()).await?;
    if extras.detach {
        let id = started.spec.id;
        started.detach().await;
        return terminal::print(format!("{id}\n").as_bytes()).map(|()| None);
    }
    #[cfg(feature = "web")]
    audience.show(&started.client, &started.spec);
    let mut progress = match verbosity.is_for_people() && terminal::can_draw() {
        true => Some(Progress::bars()),
        false => (!is_filter).then(Progress::lines),
    };
    let ended = started
        .wait(
            |update| progress.iter_mut().for_each(|it| it.show(update)),
            signals.next(),
        )
        .await;
    progress
        .into_iter()
        .for_each(|progress| progress.end(ended.as_ref().ok()));

    let has_retried = ended.as_ref().is_ok_and(|job| job.retries > 0);
    let snapshot = if has_retried {
        view::snapshot(&started.client).await
    } else {
        None
    };
    let document = snapshot.map(|status| Document::of_run(&status, &started.spec));
    #[cfg(feature = "web")]
    audience.dismiss(&started.client, &started.spec).await;
    let summary = tokio::select! {
        summary = started.finish(ended) => summary,
        // Only a copy to standard output can take long now.
        _ = async { signals.next().await; tokio::time::sleep(Duration::from_secs(1)).await } => Err(RunError::Cancelled),
    };
    let summary = summary?;
    if verbosity.is_for_people() && !is_filter {
        terminal::say(&view::summary(&summary, document.as_ref()));
    } else if !is_filter {
        let (job, elapsed_ms) = (&summary.status, summary.elapsed.as_millis() as u64);
        let output = summary.output.display();
        tracing::info!(target: "mr::user", job = %job.id, %output, elapsed_ms, retries = job.retries, "finished");
    }
    Ok(Some(summary))
}

//! `mr status` and `mr cancel`.

use mr_core::JobId;
use mr_protocol::Client;

use crate::RunError;
use crate::node::{self, Access};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Show only this job
    #[arg(value_parser = super::parse_job)]
    job: Option<JobId>,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Args)]
pub(super) struct CancelArgs {
    /// The job's id, from `mr status` or `mr run --detach`
    #[arg(value_parser = super::parse_job)]
    job: JobId,
    #[command(flatten)]
    access: Access,
}

pub(super) async fn main(args: Args) -> Result<(), RunError> {
    let status = ask(&args.access, async |client| client.status().await).await?;
    for job in status.jobs.iter().filter(|job| args.job.is_none_or(|id| id == job.id)) {
        println!("{}\t{}\t{:?}", job.id, super::logging::printable(&job.name), job.phase);
    }
    Ok(())
}

pub(super) async fn cancel(args: CancelArgs) -> Result<(), RunError> {
    ask(&args.access, async |client| client.cancel(args.job).await).await
}

async fn ask<T>(
    access: &Access,
    call: impl AsyncFnOnce(&Client) -> Result<T, mr_protocol::Error>,
) -> Result<T, RunError> {
    let client = Client(access.cluster(&node::load_secret(false).await?));
    let answer = call(&client).await;
    client.0.transport.shutdown().await;
    Ok(answer?)
}

//! `mr status` and `mr cancel`.

use mr_core::{JobId, Rejection};
use mr_protocol::Client;
use mr_view::{Detail, Document, terminal, text};

use crate::error::RunError;
use crate::node::{self, ClusterOptions};

#[derive(clap::Args)]
pub(super) struct StatusArgs {
    /// Show only this job, with its counters and failures
    #[arg(value_parser = parse_job)]
    job: Option<JobId>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    access: ClusterOptions,
}

#[derive(clap::Args)]
pub(super) struct CancelArgs {
    /// The job's id, from `mr status` or `mr run --detach`
    #[arg(value_parser = parse_job)]
    job: JobId,
    #[command(flatten)]
    access: ClusterOptions,
}

pub(super) async fn main(args: StatusArgs) -> Result<(), RunError> {
    let status = ask(&args.access, async |client| client.status().await).await?;
    let document = Document::new(&status, args.job);
    if let Some(job) = args.job
        && !document.has_jobs()
    {
        let unknown = mr_coordinator::explain_rejection(Rejection::UnknownJob(job));
        return Err(mr_protocol::Error::Refused(unknown).into());
    }
    let shown = if args.json {
        text::json(&document)
    } else {
        let detail = if args.job.is_some() {
            Detail::Full
        } else {
            Detail::Brief
        };
        mr_view::tables(&document, detail)
    };
    Ok(terminal::print(format!("{shown}\n").as_bytes())?)
}

pub(super) async fn cancel(args: CancelArgs) -> Result<(), RunError> {
    ask(&args.access, async |client| client.cancel(args.job).await).await
}

async fn ask<T>(
    access: &ClusterOptions,
    call: impl AsyncFnOnce(&Client) -> Result<T, mr_protocol::Error>,
) -> Result<T, RunError> {
    let client = Client(access.cluster(&node::load_secret()?)?);
    let answer = call(&client).await;
    client.0.transport.shutdown().await;
    Ok(answer?)
}

/// Where a status page gets its status from.
#[cfg(feature = "web")]
pub(super) fn source(client: &Client) -> mr_view::web::StatusSource {
    let client = client.clone();
    mr_view::web::StatusSource::new(move || {
        let client = client.clone();
        async move { client.current_status().await }
    })
}

fn parse_job(text: &str) -> Result<JobId, &'static str> {
    u64::from_str_radix(text, 16)
        .map(JobId)
        .or(Err("a job's id is hexadecimal, as `mr status` shows it"))
}

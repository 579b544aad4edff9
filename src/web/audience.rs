//! What `mr run` offers to a browser: the page while the job runs, and the report after it.

use std::path::PathBuf;

use mr_protocol::{Client, JobSpec};

use super::Server;
use super::report::Report;
use crate::RunError;
use crate::view::{self, Document};

#[derive(clap::Args, Default)]
#[command(about = None, long_about = None)]
#[group(skip)]
pub(crate) struct Options {
    /// Serve /metrics and /healthz at PORT or HOST:PORT, and a status page to this machine
    #[arg(
        long,
        value_name = "ADDR",
        conflicts_with = "detach",
        help_heading = "Watching"
    )]
    http: Option<String>,
    /// Save the status page as one file when the job ends, even if it fails
    #[arg(
        long,
        value_name = "FILE.html",
        conflicts_with = "detach",
        help_heading = "Watching"
    )]
    report: Option<PathBuf>,
}

pub(crate) struct Audience {
    server: Option<Server>,
    report: Option<Report>,
}

impl Audience {
    /// Comes before the job starts, so that a taken port or a wrong path loses nothing.
    pub(crate) async fn gather(options: &Options) -> Result<Self, RunError> {
        let report = options.report.as_deref().map(Report::at).transpose()?;
        let server = match &options.http {
            Some(address) => Some(Server::start(address).await?),
            None => None,
        };
        Ok(Self { server, report })
    }

    pub(crate) fn show(&self, client: &Client, job: &JobSpec) {
        self.server
            .iter()
            .for_each(|server| server.show(client.clone(), Some(job.clone())));
    }

    /// Needs the coordinator still to be there. A report that is lost does not fail the job.
    pub(crate) async fn dismiss(self, client: &Client, job: &JobSpec) {
        if let Some(report) = self.report {
            match view::snapshot(client)
                .await
                .map(|status| report.save(&Document::of_run(&status, job)))
            {
                Some(Ok(())) => {}
                Some(Err(error)) => tracing::error!("{error}"),
                None => tracing::error!("there is no report, because no coordinator answers"),
            }
        }
        if let Some(server) = self.server {
            server.close().await;
        }
    }
}

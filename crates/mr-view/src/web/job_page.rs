//! What `mr run` offers to a browser: the page while the job runs, and the report after it.

use std::path::PathBuf;

use super::report::Report;
use super::server::Server;
use super::source::StatusSource;
use crate::Error;

/// `--http` and `--report`, for a command that also has an argument named `detach`.
#[derive(clap::Args, Default)]
#[command(about = None, long_about = None)]
#[group(skip)]
pub struct PageOptions {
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

/// One job's page: served while the job runs, saved when it ends, or both, or neither.
pub struct JobPage {
    server: Option<Server>,
    report: Option<Report>,
}

impl JobPage {
    /// Call it before the job starts, so that a taken port or a wrong path loses nothing.
    pub async fn open(options: &PageOptions) -> Result<Self, Error> {
        let report = options.report.as_deref().map(Report::at).transpose()?;
        let server = match &options.http {
            Some(address) => Some(Server::start(address).await?),
            None => None,
        };
        Ok(Self { server, report })
    }

    /// Starts to show the job, once it is submitted.
    pub fn show(&self, source: &StatusSource) {
        if let Some(server) = &self.server {
            server.show(source.clone());
        }
    }

    /// Saves the report, and lets an open page read how the job ended. The coordinator must still
    /// be there. A report that cannot be saved is logged, and does not fail the job.
    pub async fn close(self, source: &StatusSource) {
        if let Some(report) = &self.report {
            save(report, source).await;
        }
        if let Some(server) = self.server {
            server.close().await;
        }
    }
}

async fn save(report: &Report, source: &StatusSource) {
    let Some(status) = source.status().await else {
        tracing::error!("there is no report, because no coordinator answers");
        return;
    };
    if let Err(error) = report.save(&source.document(&status)) {
        tracing::error!("{error}");
    }
}

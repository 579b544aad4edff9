//! What `mr run` offers to a browser: the page while the job runs, and the report after it.

use std::path::PathBuf;

use super::content::Content;
use super::report::ReportFile;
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

/// One run's page: served while its job runs, saved when it ends, or both, or neither.
///
/// However the run ends, no earlier run's report is left to pass for its own.
pub struct JobPage {
    job_name: String,
    address: Option<String>,
    server: Option<Server>,
    source: Option<StatusSource>,
    report: Option<ReportFile>,
    /// Whether the report shows a job that has failed or was cancelled.
    has_reported_failure: bool,
}

impl JobPage {
    /// Call it before the job starts, so that a wrong path loses nothing.
    pub fn new(options: &PageOptions, job_name: &str) -> Result<Self, Error> {
        let page = Self {
            job_name: job_name.into(),
            address: options.http.clone(),
            server: None,
            source: None,
            report: options.report.as_deref().map(ReportFile::at).transpose()?,
            has_reported_failure: false,
        };
        if page.report.as_ref().is_some_and(ReportFile::exists) {
            let message = "This run has not ended yet, or it was killed before it could say how.";
            page.report_bare("unfinished", message);
        }
        Ok(page)
    }

    /// Starts to serve the page. Call it before the job starts, so that a taken port loses nothing.
    pub async fn serve(&mut self) -> Result<(), Error> {
        if let Some(address) = &self.address {
            self.server = Some(Server::start(address).await?);
        }
        Ok(())
    }

    /// Starts to show the job, once it is submitted.
    pub fn show(&mut self, source: StatusSource) {
        if let Some(server) = &self.server {
            server.show(source.clone());
        }
        self.source = Some(source);
    }

    /// Saves the report, and lets an open page read how the job ended. The coordinator must still
    /// be there.
    pub async fn close(&mut self) {
        if let (Some(report), Some(source)) = (&self.report, &self.source) {
            match source.status().await {
                Some(status) => {
                    report.save(&source.content(&status, None));
                    self.has_reported_failure = source.shows_failure(&status);
                }
                None => {
                    let message = "no coordinator answered, so the report has no figures";
                    tracing::error!("{message}");
                    self.report_bare("unknown", message);
                }
            }
        }
        if let Some(server) = self.server.take() {
            server.close().await;
        }
    }

    /// Reports the error that the run ends with, unless the report shows it already.
    pub fn report_error(&self, error: &dyn std::error::Error) {
        if !self.has_reported_failure {
            self.report_bare("failed", &error.to_string());
        }
    }

    fn report_bare(&self, phase: &str, message: &str) {
        if let Some(report) = &self.report {
            report.save(&Content::of_bare_run(&self.job_name, phase, message));
        }
    }
}

//! The workers of `--workers`, which are child processes of this same program.
//!
//! A child reads its settings from its standard input, which keeps the secret out of its arguments.
//! When that input closes, its parent is done with it or is gone, and it exits.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::hosts;
use super::machine::Allotment;
use super::network::ClusterOptions;
use super::runtime::block_on;
use super::worker::{run_worker, worker_config};
use crate::app::{App, INTERPRETER, this_program};
use crate::error::{RunError, cannot};
use crate::logging::{self, Audience, Verbosity};

/// The environment variable that tells a program to be a child worker.
const MARK: &str = "MR_CHILD_WORKER";
/// The arguments of a child worker. A program that job code starts inherits the mark, but not these.
const ARGUMENTS: [&str; 2] = ["mr", "worker"];
/// Job code may exit with 0 or 1, so a child's own verdicts have other codes.
const EXIT_DONE: i32 = 76;
pub(super) const EXIT_REFUSED: i32 = 77;
pub(super) const EXIT_FAILED: i32 = 78;
/// A child that fails to start this often in a row is given up.
const MAX_FAILED_STARTS: u32 = 3;
const RESTART_PAUSE: Duration = Duration::from_millis(50);
/// How long a child has to exit once it is told to. One of a resumable job first saves its outputs.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
pub(super) const SAVE_TIMEOUT: Duration = Duration::from_secs(120);

/// How to start a child worker.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ChildWorker {
    pub(crate) access: ClusterOptions,
    pub(crate) secret: String,
    pub(crate) dir: OsString,
    pub(crate) allotment: Allotment,
    pub(crate) listen: Option<String>,
    pub(crate) verbosity: Verbosity,
    pub(crate) is_resumable: bool,
}

/// How one child's life ended.
enum ChildEnd {
    /// It was told to go.
    Dismissed,
    /// It was drained, or its job has ended.
    Done,
    /// It cannot run the job, and no other child could.
    Refused,
    /// It never got as far as being a worker, or could not be one.
    FailedToStart(ExitStatus),
    Died(ExitStatus),
}

impl ChildWorker {
    /// Keeps a worker running until `quit` fires and it has left.
    pub(crate) async fn supervise(self, quit: CancellationToken) -> Result<(), RunError> {
        let mut failed_starts = 0;
        loop {
            let cannot_start = || cannot("start this program as a worker");
            match self.run_child(&quit).await.map_err(cannot_start())? {
                ChildEnd::Dismissed => return Ok(()),
                // The job may still need a worker. If it does not, `quit` is about to fire.
                ChildEnd::Done => failed_starts = 0,
                ChildEnd::Refused => {
                    let reason = "the worker cannot run the job, for the reason above".into();
                    return Err(mr_worker::Error::Refused(reason).into());
                }
                ChildEnd::Died(status) => {
                    failed_starts = 0;
                    tracing::warn!("a worker ended with {status}; starting another");
                }
                ChildEnd::FailedToStart(status) => {
                    failed_starts += 1;
                    if failed_starts == MAX_FAILED_STARTS {
                        let cause = format!("it ended with {status}; its log says why");
                        return Err(cannot_start()(io::Error::other(cause)));
                    }
                }
            }
            if quit
                .run_until_cancelled(sleep(RESTART_PAUSE))
                .await
                .is_none()
            {
                return Ok(());
            }
        }
    }

    async fn run_child(&self, quit: &CancellationToken) -> io::Result<ChildEnd> {
        let mut child = this_program_again()?
            .env(MARK, "1")
            .stdin(Stdio::piped())
            .spawn()?;
        let mut stdin = child.stdin.take().expect("it is piped");
        let settings = serde_json::to_string(self)? + "\n";
        let was_told = stdin.write_all(settings.as_bytes()).await.is_ok();

        let Some(status) = quit.run_until_cancelled(child.wait()).await.transpose()? else {
            drop(stdin);
            let time_limit = if self.is_resumable {
                SAVE_TIMEOUT
            } else {
                EXIT_TIMEOUT
            };
            if timeout(time_limit, child.wait()).await.is_err() {
                child.kill().await?;
            }
            return Ok(ChildEnd::Dismissed);
        };
        let has_listened = was_told && rustix::io::ioctl_fionread(&stdin) == Ok(0);
        let was_killed = status.signal() == Some(rustix::process::Signal::KILL.as_raw());
        Ok(match status.code() {
            Some(EXIT_DONE) => ChildEnd::Done,
            Some(EXIT_REFUSED) => ChildEnd::Refused,
            Some(EXIT_FAILED) => ChildEnd::FailedToStart(status),
            _ if !has_listened && !was_killed => ChildEnd::FailedToStart(status),
            _ => ChildEnd::Died(status),
        })
    }

    /// Is the child: reads its settings, and works until its standard input closes.
    async fn work(app: App) -> Result<(), RunError> {
        let mut line = String::new();
        let settings = io::stdin()
            .read_line(&mut line)
            .and_then(|_| Ok(serde_json::from_str(&line)?));
        let settings: Self =
            settings.map_err(cannot("read this worker's settings from its parent"))?;
        logging::start(&settings.verbosity, Audience::Person);

        let (parent_left, orphaned) = oneshot::channel::<()>();
        std::thread::spawn(move || {
            let _ = io::stdin().read(&mut [0]);
            drop(parent_left);
        });
        let cluster = settings.access.cluster(&settings.secret.parse()?)?;
        let config = mr_worker::Config {
            listen: settings.listen,
            ..worker_config(app, cluster, settings.dir.into(), settings.allotment)
        };
        // Ctrl-C reaches the parent too, which stops the job first and its children then.
        run_worker(config, false, async { drop(orphaned.await) }).await
    }
}

/// The command that starts this program as a child worker.
fn this_program_again() -> io::Result<Command> {
    if let Some(interpreter) = INTERPRETER.get() {
        let mut command = Command::new(&interpreter.path);
        command.args(&interpreter.arguments).args(ARGUMENTS);
        return Ok(command);
    }
    let mut command = Command::new(this_program()?);
    command.arg0(ARGUMENTS[0]).arg(ARGUMENTS[1]);
    Ok(command)
}

/// Whether a [`ChildWorker`] has started this process.
fn is_child_worker() -> bool {
    mr_worker::was_started_as(MARK, ARGUMENTS)
}

impl App {
    /// If this process was started to run tasks of one of these jobs, does that and then exits.
    ///
    /// A [`Run`](crate::Run) with child workers, on hosts or on a cluster starts this same program
    /// again. So a program that has such runs calls this first, on an app with all of its jobs.
    pub fn work_if_asked(&self) {
        let app = self.clone();
        let ended = if is_child_worker() {
            block_on(async || ChildWorker::work(app).await)
        } else if mr_worker::is_executor() {
            logging::start(&Verbosity::default(), Audience::ServiceLog);
            block_on(async || Ok(mr_worker::execute(Arc::new(app)).await?))
        } else if hosts::is_agent() {
            block_on(hosts::serve)
        } else {
            return;
        };
        let Err(error) = ended else {
            std::process::exit(EXIT_DONE);
        };
        logging::print_error(&error);
        std::process::exit(match error {
            RunError::Worker(mr_worker::Error::Refused(_)) => EXIT_REFUSED,
            _ => EXIT_FAILED,
        });
    }
}

//! The workers of `--hosts`, which are started through the system's `ssh`.
//!
//! A [`session`] logs in, sends this program if the host lacks it, and starts it as the host's
//! [`agent`]. The agent keeps a child worker running until the session ends, and then tidies up.

mod address;
mod agent;
mod list;
mod problem;
mod program;
mod retries;
mod session;
mod ssh;

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::blocking;
use crate::error::{RunError, cannot};
pub(crate) use agent::AgentSettings;
pub(super) use agent::{is_agent, serve};
pub(crate) use list::read_list;
use problem::Problem;
use program::Program;
use retries::Retries;
use session::{Session, SessionEnd, StartStep};

/// How many logins are begun at once. With more than ten, the sshd of a jump host drops some.
const LOGINS_AT_ONCE: usize = 8;
/// A host that has been at one step of its start for this long when the job ends is reported. Any other only came late.
const REPORTED_WAIT: Duration = Duration::from_secs(1);
/// How many hosts' problems an error spells out.
const PROBLEMS_SHOWN: usize = 5;

/// The hosts of one run.
pub(crate) struct Hosts {
    pub(crate) names: Vec<String>,
    /// What each is told. It gets the coordinator's addresses from its own session.
    pub(crate) settings: AgentSettings,
    /// The address at which the coordinator listens.
    pub(crate) listener: std::net::SocketAddr,
    /// Whether the job has no other workers.
    pub(crate) are_needed: bool,
    /// Fires when the hosts should leave.
    pub(crate) dismissal: CancellationToken,
    /// Has fired by then if no later run can use what they hold.
    pub(crate) discard: CancellationToken,
}

/// What the sessions of a run share.
struct SessionContext {
    hosts: Hosts,
    program: Program,
    logins: Semaphore,
}

impl Hosts {
    /// Keeps a worker on each host until they are dismissed. It fails if the job is left with none.
    pub(crate) async fn run(self) -> Result<(), RunError> {
        let program = blocking(Program::open).await;
        let shared = SessionContext {
            hosts: self,
            program: program.map_err(cannot("read this program's executable"))?,
            logins: Semaphore::new(LOGINS_AT_ONCE),
        };
        let hosts = &shared.hosts;
        let mut working: FuturesUnordered<_> = hosts
            .names
            .iter()
            .map(|name| async { shared.keep(name).await.map_err(|it| it.describe(name)) })
            .collect();

        let mut problems = Vec::new();
        while let Some(ended) = working.next().await {
            let Err(problem) = ended else { continue };
            if hosts.dismissal.is_cancelled() {
                tracing::warn!("{problem}");
                continue;
            }
            problems.push(problem.clone());
            if hosts.are_needed && working.is_empty() {
                return Err(none_can_work(&problems));
            }
            tracing::warn!("{problem}. The job goes on without this host");
        }
        Ok(())
    }
}

impl SessionContext {
    /// Keeps an agent on one host until it is dismissed. A host that fails at the first try is not
    /// tried again, since its user has most likely made a mistake.
    async fn keep(&self, name: &str) -> Result<(), Problem> {
        let dismissal = &self.hosts.dismissal;
        let Some(mut session) = self.first_start(name).await? else {
            return Ok(());
        };
        let mut retries = Retries::default();
        loop {
            let began = Instant::now();
            match session.follow(name, &self.hosts).await {
                SessionEnd::Dismissed => return Ok(()),
                SessionEnd::Failed => return Err(Problem::Failed),
                SessionEnd::Lost => {}
            }
            let pause = retries.after_loss(began.elapsed()).ok_or(Problem::Failed)?;
            tracing::warn!("lost the host {name}; starting its worker again when it answers");
            let restarting = self.restart(name, pause, &mut retries);
            match dismissal.run_until_cancelled(restarting).await {
                Some(restarted) => session = restarted?,
                None => return Ok(()),
            }
        }
    }

    /// Starts the host's agent, unless the hosts are dismissed first.
    async fn first_start(&self, name: &str) -> Result<Option<Session>, Problem> {
        let mut step = StartStep::begin(None);
        let starting = Session::start(name, self, &mut step);
        if let Some(started) = self.hosts.dismissal.run_until_cancelled(starting).await {
            return started.map(Some);
        }
        match step.if_unfinished {
            Some(problem) if step.began.elapsed() >= REPORTED_WAIT => Err(problem),
            _ => Ok(None),
        }
    }

    async fn restart(
        &self,
        name: &str,
        mut pause: Duration,
        retries: &mut Retries,
    ) -> Result<Session, Problem> {
        loop {
            sleep(pause).await;
            let began = Instant::now();
            let problem = match Session::start(name, self, &mut StartStep::begin(None)).await {
                Ok(session) => return Ok(session),
                Err(problem) => problem,
            };
            tracing::info!("{}", problem.describe(name));
            pause = retries
                .after_failure(&problem, began.elapsed())
                .ok_or(problem)?;
        }
    }
}

fn none_can_work(problems: &[String]) -> RunError {
    let shown = problems.len().min(PROBLEMS_SHOWN);
    let mut lines = problems[..shown].join("\n");
    if shown < problems.len() {
        lines += &format!("\nand {} more", problems.len() - shown);
    }
    RunError::Hosts(lines)
}

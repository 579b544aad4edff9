//! One stay on a host, from the login until its agent has left.

use std::io;
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::time::{sleep, timeout};

use super::agent::{DISCARD, HEARTBEAT, JOINING};
use super::problem::Problem;
use super::program::{ABSENT, Program};
use super::ssh::Ssh;
use super::{Hosts, SessionContext, address};
use crate::node::children::{EXIT_FAILED, EXIT_REFUSED};

/// A login has its turn for this long at most.
const QUICK_LOGIN: Duration = Duration::from_secs(1);
/// How long an agent is waited for when it leaves. A slower one saves or tidies up unattended.
const LEAVING_TIME: Duration = Duration::from_secs(3);

/// A connection to an agent that has reached the coordinator.
pub(super) struct Session(Ssh);

pub(super) enum SessionEnd {
    Dismissed,
    /// The connection broke, or the agent was killed.
    Lost,
    /// The agent gave up.
    Failed,
}

/// What a start is waiting for.
pub(super) struct StartStep {
    pub(super) began: Instant,
    /// What to tell the user if the job ends first.
    pub(super) if_unfinished: Option<Problem>,
}

impl StartStep {
    pub(super) fn begin(if_unfinished: Option<Problem>) -> Self {
        Self {
            began: Instant::now(),
            if_unfinished,
        }
    }
}

impl Session {
    /// Logs in and starts the agent. It keeps `step` up to date for a caller that stops waiting.
    pub(super) async fn start(
        host: &str,
        shared: &SessionContext,
        step: &mut StartStep,
    ) -> Result<Self, Problem> {
        let mut ssh = log_in(host, shared, step).await?;

        *step = StartStep::begin(Some(Problem::Receiving));
        let Ok(connection) = start_agent(&mut ssh, host, &shared.program).await else {
            return Err(Problem::Start(ssh.reason_for_failure().await));
        };

        let mut settings = shared.hosts.settings.clone();
        settings.access.coordinator = address::of_coordinator(shared.hosts.listener, &connection);
        let cut_off = || Problem::CutOff(settings.access.clone());
        *step = StartStep::begin(Some(cut_off()));
        let line =
            serde_json::to_string(&settings).expect("`Options::check` allows only text") + "\n";
        match ssh.ask(&line).await {
            Ok(answer) if answer == JOINING => Ok(Self(ssh)),
            Ok(_) => Err(cut_off()),
            Err(_) => Err(Problem::Start(ssh.reason_for_failure().await)),
        }
    }

    /// Shows what the host prints, until its agent has left.
    pub(super) async fn follow(self, host: &str, hosts: &Hosts) -> SessionEnd {
        let Ssh { input, far_end } = self.0;
        let code = tokio::select! {
            status = far_end.show(host) => status.ok().and_then(|status| status.code()),
            () = keep_until_dismissed(input, hosts) => None,
        };
        if hosts.dismissal.is_cancelled() {
            SessionEnd::Dismissed
        } else if matches!(code, Some(EXIT_FAILED | EXIT_REFUSED)) {
            SessionEnd::Failed
        } else {
            SessionEnd::Lost
        }
    }
}

/// Starts `start.sh` on a host that is of this machine's kind.
async fn log_in(host: &str, shared: &SessionContext, step: &mut StartStep) -> Result<Ssh, Problem> {
    let turn = shared.logins.acquire().await;
    // A host that does not answer must not keep the others waiting for their turns.
    let end_turn = async {
        sleep(QUICK_LOGIN).await;
        drop(turn);
        std::future::pending().await
    };
    *step = StartStep::begin(Some(Problem::Unanswered));
    let mut ssh = Ssh::spawn(host).map_err(Problem::NoSsh)?;
    let script = shared.program.script();
    let answer = tokio::select! {
        answer = ssh.ask(&script) => answer,
        never = end_turn => never,
    };
    let Ok(theirs) = answer else {
        return Err(Problem::Login(ssh.reason_for_failure().await));
    };

    let system = rustix::system::uname();
    let name = system.sysname().to_string_lossy();
    let ours = format!("{name} {}", system.machine().to_string_lossy());
    if theirs != ours {
        return Err(Problem::Platform { theirs, ours });
    }
    Ok(ssh)
}

/// Follows the rest of `start.sh` until the agent is ready, and gives the host's `$SSH_CONNECTION`.
async fn start_agent(ssh: &mut Ssh, host: &str, program: &Program) -> io::Result<String> {
    let connection = ssh.answer().await?;
    if ssh.answer().await? == ABSENT {
        tracing::info!("sending this program to {host}");
        program.send(&mut ssh.input).await?;
    }
    // The agent answers once it runs, and so has the input to itself.
    ssh.answer().await?;
    Ok(connection)
}

/// Gives the agent signs of life, and then tells it to leave. It returns when that has taken too long.
async fn keep_until_dismissed(mut agent: ChildStdin, hosts: &Hosts) {
    // If a write fails, ssh has ended, and its exit says how.
    while timeout(HEARTBEAT, hosts.dismissal.cancelled())
        .await
        .is_err()
    {
        let _ = agent.write_all(b"\n").await;
    }
    if hosts.discard.is_cancelled() {
        let _ = agent.write_all(format!("{DISCARD}\n").as_bytes()).await;
    }
    drop(agent);
    sleep(LEAVING_TIME).await;
}

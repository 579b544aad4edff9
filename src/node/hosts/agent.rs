//! This program on a host. It gets its settings on its standard input, which keeps the secret out of
//! arguments and files, and works until that input closes or falls silent.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use mr_view::terminal;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::error::{RunError, cannot};
use crate::logging::{self, Audience, Verbosity};
use crate::node::children::SAVE_TIMEOUT;
use crate::node::{ChildWorker, ClusterOptions, Resources, blocking, host_name};

/// The environment variable and the arguments that tell a program to be an agent.
pub(super) const MARK: &str = "MR_HOST_AGENT";
pub(super) const ARGUMENTS: [&str; 2] = ["mr", "host"];

/// What starts each answer to the session, here and in `start.sh`.
pub(super) const ANSWER: &str = "mr-host: ";
const READY: &str = "ready";
pub(super) const JOINING: &str = "joining";
const CUT_OFF: &str = "cut off";
/// The line with which a session says that no later run can use the outputs of a resumable job.
pub(super) const DISCARD: &str = "discard";

/// A session sends an empty line this often.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(2);
/// If none comes for this long, the user's machine is gone, though it could not say so. It is less
/// than ssh waits at the other end, so an agent has left before its successor comes.
const LONGEST_SILENCE: Duration = Duration::from_secs(18);
/// How long the coordinator is looked for.
const SEARCH_TIME: Duration = Duration::from_secs(10);

/// What an agent is to do.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AgentSettings {
    pub(crate) access: ClusterOptions,
    pub(crate) secret: String,
    pub(crate) resources: Resources,
    pub(crate) verbosity: Verbosity,
    /// The port at which the worker serves others, if not any free one.
    pub(crate) worker_port: Option<u16>,
    /// The name of the folder for a resumable job's outputs, where other jobs leave them alone.
    pub(crate) kept_folder: Option<String>,
}

/// Whether a session has started this process.
pub(crate) fn is_agent() -> bool {
    mr_worker::was_started_as(MARK, ARGUMENTS)
}

/// Is the agent.
pub(crate) async fn serve() -> Result<(), RunError> {
    let mut session = read_lines();
    answer(READY)?;
    let Some(line) = next_line(&mut session).await else {
        return Ok(());
    };
    let settings: AgentSettings = serde_json::from_str(&line)
        .map_err(io::Error::from)
        .map_err(cannot("read this host's settings"))?;
    logging::start(&settings.verbosity, Audience::Person);

    let quit = CancellationToken::new();
    let discard = CancellationToken::new();
    let listen = async {
        while let Some(line) = next_line(&mut session).await {
            if line == DISCARD {
                discard.cancel();
            }
        }
        quit.cancel();
        std::future::pending().await
    };
    tokio::select! {
        ended = work(settings, &quit, &discard) => ended,
        never = listen => never,
    }
}

async fn work(
    mut settings: AgentSettings,
    quit: &CancellationToken,
    discard: &CancellationToken,
) -> Result<(), RunError> {
    let mut dir = settings.resources.dir();
    if let Some(name) = &settings.kept_folder {
        // Hosts may share a `--dir`.
        dir.push(format!("{name}-{}", host_name()));
    }
    let is_resumable = settings.kept_folder.is_some();
    let allotment = settings.resources.allot(1)?;

    let cluster = settings.access.cluster(&settings.secret.parse()?)?;
    let search = timeout(SEARCH_TIME, cluster.find_leader(None));
    let Some(Ok(leader)) = quit.run_until_cancelled(search).await else {
        return answer(CUT_OFF);
    };
    settings.access.coordinator = vec![leader?.address];
    cluster.transport.shutdown().await;
    answer(JOINING)?;

    let worker = ChildWorker {
        access: settings.access,
        secret: settings.secret,
        dir: dir.clone().into(),
        allotment,
        listen: settings.worker_port.map(|port| format!("[::]:{port}")),
        verbosity: settings.verbosity,
        is_resumable,
    };
    let mut _lock = None;
    if is_resumable {
        _lock = quit
            .run_until_cancelled(wait_for_predecessor(dir.clone()))
            .await;
    }
    let ended = worker.supervise(quit.clone()).await;

    if !is_resumable || discard.is_cancelled() {
        // A worker that was killed has left its scratch files.
        let dir = dir.clone();
        let swept = blocking(move || mr_worker::sweep(&dir)).await;
        swept.map_err(cannot("remove scratch files"))?;
    }
    if is_resumable {
        // This fails if the worker has kept anything.
        let _ = fs::remove_dir(dir);
    }
    ended
}

/// Waits until an earlier agent of this job has saved its outputs and left, since a worker adopts
/// only those of dead ones. The next agent waits in turn until the result is dropped.
async fn wait_for_predecessor(dir: PathBuf) -> Option<File> {
    let locking = blocking(move || {
        fs::create_dir_all(&dir)?;
        let folder = File::open(dir)?;
        folder.lock().map(|()| folder)
    });
    // Without the lock, some finished tasks may run again, and that is all.
    timeout(SAVE_TIMEOUT, locking).await.ok()?.ok()
}

fn answer(word: &str) -> Result<(), RunError> {
    Ok(terminal::print(format!("\n{ANSWER}{word}\n").as_bytes())?)
}

fn read_lines() -> mpsc::UnboundedReceiver<String> {
    let (sender, lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            let _ = sender.send(line);
        }
    });
    lines
}

/// The session's next line, unless it has ended.
async fn next_line(session: &mut mpsc::UnboundedReceiver<String>) -> Option<String> {
    timeout(LONGEST_SILENCE, session.recv()).await.ok()?
}

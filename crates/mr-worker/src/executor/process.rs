//! Runs a job's attempts in child processes: of the job's own program, or of Python.
//!
//! One process of a program runs all of the job's attempts on this worker, so side data is loaded
//! once. Python runs one thread at a time, so there each attempt takes a process that is idle.
//!
//! If a process dies, or an attempt in it does not stop when told to, it is *retired*: new attempts
//! go to a new process, and the old one is killed once its other attempts have ended.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use mr_core::{Action, FailureKind};
use mr_data::Downstream;
use mr_protocol::{Addresses, Error, OrderCodec, Python};
use mr_transport::{Receiver, Stream};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Executor;
use super::messages::{ARGUMENTS, AttemptNews, LoadJob, MARK, RunAttempt};
use super::switchboard::Switchboard;
use super::threads::JobFiles;
use super::tunnel::serve_tunnels;
use crate::attempt::{Attempt, AttemptError, AttemptOutput};
use crate::dialer::Dialer;
use crate::outputs::WorkerOutputs;

/// How long an attempt has to stop before it counts as hung.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a process whose stream has broken has to exit, so that its status can be told.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a program has to build its job.
const LOAD_TIMEOUT: Duration = Duration::from_secs(600);
/// Another thread's child may hold a program that was just written open, until it runs its own.
const BUSY_FILE_PAUSE: Duration = Duration::from_millis(50);
const BUSY_FILE_TRIES: u32 = 20;

/// All that it takes to start a job's program.
pub(crate) struct Launcher {
    pub(crate) program: PathBuf,
    /// What it is to run, if the program is Python.
    pub(crate) python: Option<Python>,
    /// How many attempts the worker runs at once.
    pub(crate) slots: usize,
    pub(crate) encoded_spec: Bytes,
    pub(crate) files: JobFiles,
    pub(crate) dialer: Arc<Dialer>,
    pub(crate) outputs: Arc<WorkerOutputs>,
}

pub(crate) struct ProcessExecutor {
    launcher: Launcher,
    /// The process that takes new attempts, if they share one.
    current: tokio::sync::Mutex<Option<Arc<ExecutorProcess>>>,
    /// The processes that wait for an attempt, if each needs its own.
    idle: Mutex<Vec<Arc<ExecutorProcess>>>,
}

/// A running program. Dropping it kills it, with the processes that it has started.
struct ExecutorProcess {
    child: tokio::sync::Mutex<Child>,
    /// Its process group, until that is killed.
    group: Mutex<Option<Pid>>,
    switchboard: Arc<Switchboard>,
    idle: Mutex<Vec<Channel>>,
    _tunnels: AbortOnDropHandle<()>,
    scratch: TempDir,
}

/// A stream on which one attempt runs at a time.
struct Channel {
    stream: Stream,
    codec: OrderCodec,
}

/// Why an attempt in a process has made nothing.
enum ProcessError {
    /// It failed.
    Failed(AttemptError),
    /// The worker could not keep its partitions, so it may still be running.
    Unkept(AttemptError),
    /// The stream to the process broke.
    Broken(Error),
    /// It was told to stop, and did not.
    Hung,
}

impl From<mr_transport::Error> for ProcessError {
    fn from(error: mr_transport::Error) -> Self {
        Self::Broken(error.into())
    }
}

impl ProcessExecutor {
    /// Starts the program, or says why it cannot run the job. Processes of Python start with their
    /// first attempts, and so all at once.
    pub(crate) async fn start(launcher: Launcher) -> Result<Self, String> {
        let mut current = None;
        if launcher.is_shared() {
            current = Some(launcher.launch().await?.into());
        }
        Ok(Self {
            launcher,
            current: tokio::sync::Mutex::new(current),
            idle: Mutex::default(),
        })
    }

    async fn process(&self) -> Result<Arc<ExecutorProcess>, AttemptError> {
        if !self.launcher.is_shared() {
            let idle = self.idle.lock().pop();
            return self.unless_dead(idle).await;
        }
        let mut current = self.current.lock().await;
        let process = self.unless_dead(current.clone()).await?;
        Ok(current.insert(process).clone())
    }

    /// This process if it lives, or else a new one.
    async fn unless_dead(
        &self,
        process: Option<Arc<ExecutorProcess>>,
    ) -> Result<Arc<ExecutorProcess>, AttemptError> {
        if let Some(process) = process.filter(|process| process.is_alive()) {
            return Ok(process);
        }
        match self.launcher.launch().await {
            Ok(process) => Ok(process.into()),
            Err(reason) => Err(AttemptError::new(FailureKind::Retryable, reason)),
        }
    }

    /// Takes back a process whose attempt has ended.
    fn release(&self, process: Arc<ExecutorProcess>) {
        if !self.launcher.is_shared() {
            self.idle.lock().push(process);
        }
    }

    async fn retire(&self, process: &Arc<ExecutorProcess>) {
        self.current
            .lock()
            .await
            .take_if(|current| Arc::ptr_eq(current, process));
    }

    async fn run_attempt(
        &self,
        attempt: &Attempt,
        downstream: &dyn Downstream,
    ) -> Result<AttemptOutput, AttemptError> {
        let stopped = || AttemptError::from(mr_data::Error::Cancelled);
        let process = attempt
            .stop
            .run_until_cancelled(self.process())
            .await
            .ok_or_else(stopped)??;
        let running = process.run(attempt, downstream, self.launcher.outputs.worker);
        let ended = if self.launcher.is_shared() {
            running.await
        } else {
            // No other attempt is in this process, so the quickest way to stop is to kill it.
            let ended = attempt.stop.run_until_cancelled(running).await;
            ended
                .filter(|_| !attempt.stop.is_cancelled())
                .ok_or_else(stopped)?
        };
        match ended {
            Ok(made) => {
                self.release(process);
                Ok(made)
            }
            Err(ProcessError::Failed(error)) => {
                self.release(process);
                Err(error)
            }
            Err(ProcessError::Unkept(error)) => Err(error),
            Err(ProcessError::Hung) => {
                tracing::warn!("an attempt does not stop, so the job's program is replaced");
                self.retire(&process).await;
                Err(stopped())
            }
            Err(ProcessError::Broken(error)) => {
                self.retire(&process).await;
                Err(AttemptError::new(
                    FailureKind::Crash,
                    process.explain(&error).await,
                ))
            }
        }
    }
}

impl Executor for ProcessExecutor {
    fn run(
        &self,
        attempt: &Arc<Attempt>,
        downstream: Arc<dyn Downstream>,
    ) -> Result<AttemptOutput, AttemptError> {
        // This is the attempt's own thread, so keeping its partitions may block.
        Handle::current().block_on(self.run_attempt(attempt, &*downstream))
    }
}

impl Launcher {
    /// Whether one process can run many attempts at once.
    fn is_shared(&self) -> bool {
        self.python.is_none()
    }

    async fn launch(&self) -> Result<ExecutorProcess, String> {
        let process = self
            .spawn()
            .await
            .map_err(|error| format!("cannot start the job's program: {error}"))?;
        let load = LoadJob {
            encoded_spec: self.encoded_spec.to_vec(),
            files: self.files.clone(),
            scratch: process.scratch.path().into(),
        };
        let loaded = async {
            let mut stream = process.open().await?;
            mr_protocol::greet(&mut stream).await?;
            stream.sender.send(&load).await?;
            Ok(stream.receiver.recv::<Result<(), String>>().await?)
        };
        match timeout(LOAD_TIMEOUT, loaded).await {
            Ok(Ok(verdict)) => verdict.map(|()| process),
            Ok(Err(error)) => Err(process.explain(&error).await),
            Err(_) => Err(format!(
                "the job's program has not built the job after {LOAD_TIMEOUT:?}"
            )),
        }
    }

    async fn spawn(&self) -> io::Result<ExecutorProcess> {
        let scratch = TempDir::with_prefix_in("executor-", self.outputs.folder())?;
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(&self.program);
        if let Some(python) = &self.python {
            // Python's hashes, and so the order of a set, must be the same in every attempt.
            command
                .args(["-c", &python.source])
                .args(ARGUMENTS)
                .env("PYTHONHASHSEED", "0")
                .env("MR_FILES", &self.files.folder)
                .env("MR_SLOTS", self.slots.to_string());
        } else {
            command.arg0(ARGUMENTS[0]).arg(ARGUMENTS[1]);
        }
        // In a group of its own, it is spared the signals that ask its worker to drain.
        command
            .env(MARK, "1")
            .stdin(OwnedFd::from(theirs))
            .process_group(0);
        let mut tries = 1;
        let child = loop {
            match command.spawn() {
                Err(error)
                    if error.kind() == ErrorKind::ExecutableFileBusy && tries < BUSY_FILE_TRIES =>
                {
                    tries += 1
                }
                spawned => break spawned?,
            }
            sleep(BUSY_FILE_PAUSE).await;
        };
        let switchboard = Arc::new(Switchboard::new(ours.into(), "the job's program")?);
        let tunnels = serve_tunnels(
            switchboard.clone(),
            self.dialer.clone(),
            self.outputs.clone(),
        );
        Ok(ExecutorProcess {
            group: Mutex::new(child.id().and_then(|id| Pid::from_raw(id as i32))),
            child: tokio::sync::Mutex::new(child),
            switchboard,
            idle: Mutex::default(),
            _tunnels: AbortOnDropHandle::new(tokio::spawn(tunnels)),
            scratch,
        })
    }
}

impl Drop for ExecutorProcess {
    fn drop(&mut self) {
        self.kill_group();
    }
}

impl ExecutorProcess {
    /// This must follow at once when the child has been waited for. From then on, another process
    /// may get the id of a group that is empty.
    fn kill_group(&self) {
        if let Some(group) = self.group.lock().take() {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }

    fn is_alive(&self) -> bool {
        let Ok(mut child) = self.child.try_lock() else {
            return false;
        };
        let is_alive = matches!(child.try_wait(), Ok(None));
        if !is_alive {
            self.kill_group();
        }
        is_alive
    }

    async fn open(&self) -> mr_transport::Result<Stream> {
        let opened = self.switchboard.open().await;
        opened.map_err(|cause| mr_transport::Error::connect("the job's program", cause))
    }

    /// Why a stream to the process failed. Most likely the process has died.
    async fn explain(&self, error: &Error) -> String {
        let exited = timeout(EXIT_TIMEOUT, async {
            let status = self.child.lock().await.wait().await;
            self.kill_group();
            status
        });
        match exited.await {
            Ok(Ok(status)) if error.is_transient() => {
                format!("the job's program ended with {status}; the worker's log says why")
            }
            _ => error.to_string(),
        }
    }

    async fn run(
        &self,
        attempt: &Attempt,
        downstream: &dyn Downstream,
        worker: mr_core::WorkerId,
    ) -> Result<AttemptOutput, ProcessError> {
        let idle = self.idle.lock().pop();
        let mut channel = match idle {
            Some(channel) => channel,
            None => Channel {
                stream: self.open().await?,
                codec: OrderCodec::default(),
            },
        };
        let assignment = (*attempt.assignment).clone();
        let order = channel
            .codec
            .pack(Action::Assign { worker, assignment }, &Addresses::default());
        let Stream {
            sender, receiver, ..
        } = &mut channel.stream;

        let stop_or_hang = async {
            let run = RunAttempt {
                order,
                memory: attempt.memory,
            };
            if let Some(Err(error)) = attempt.stop.run_until_cancelled(sender.send(&run)).await {
                return error.into();
            }
            attempt.stop.cancelled().await;
            let _ = tokio::join!(timeout(STOP_TIMEOUT, sender.close()), sleep(STOP_TIMEOUT));
            ProcessError::Hung
        };
        let made = tokio::select! {
            made = follow(receiver, attempt, downstream) => made?,
            error = stop_or_hang => return Err(error),
        };
        if !attempt.stop.is_cancelled() {
            self.idle.lock().push(channel);
        }
        Ok(made)
    }
}

/// Takes in what an attempt sends, up to its verdict.
async fn follow(
    receiver: &mut Receiver,
    attempt: &Attempt,
    downstream: &dyn Downstream,
) -> Result<AttemptOutput, ProcessError> {
    loop {
        match receiver.recv().await? {
            AttemptNews::Progress(progress) => *attempt.progress.lock() = progress,
            AttemptNews::Chunk(partition) => {
                let records = receiver.recv_bytes().await?;
                downstream
                    .append(partition, &records)
                    .map_err(|error| ProcessError::Unkept(error.into()))?;
            }
            AttemptNews::Ended(ended) => return ended.map_err(ProcessError::Failed),
        }
    }
}

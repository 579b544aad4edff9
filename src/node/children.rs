//! Workers that are child processes: those of `--workers`, and users' programs on a cluster.
//!
//! A child reads the secret and then [`Order`]s from its standard input. When that closes its
//! parent is gone, and it exits.

use std::io::{self, BufRead};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use mr_protocol::Guest;
use mr_transport::Secret;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Access;
use crate::RunError;
use crate::error::cannot;

const MARK: &str = "MR_CHILD_WORKER";
/// A child that fails to start this often in a row is given up.
const STARTS: u32 = 3;
const SIGKILL: i32 = rustix::process::Signal::KILL.as_raw();

/// What a parent tells its child.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Drain,
    Quit,
}

/// How to start a child worker.
#[derive(Clone)]
pub(crate) struct Child {
    pub(crate) program: PathBuf,
    pub(crate) access: Access,
    pub(crate) secret: Secret,
    pub(crate) dir: PathBuf,
    pub(crate) slots: usize,
    pub(crate) memory: usize,
    pub(crate) guest: Option<Guest>,
    /// More arguments for `worker`.
    pub(crate) arguments: Vec<String>,
}

impl Child {
    /// Job code may exit with 0 or 1, so a child's own verdicts have other codes.
    pub(crate) const DONE: u8 = 76;
    pub(crate) const FAILED: u8 = 78;

    /// Keeps a worker running until it is done, or until `quit` fires and it has left.
    pub(crate) async fn supervise(
        self,
        drain: CancellationToken,
        quit: CancellationToken,
    ) -> Result<(), RunError> {
        let start = || format!("start {} as a worker", self.program.display());
        let mut starts = 0;
        loop {
            starts += 1;
            let mut child = match self.command().spawn() {
                // Another thread's child may hold a program that was just written open, until it runs its own.
                Err(error)
                    if error.kind() == io::ErrorKind::ExecutableFileBusy && starts < STARTS =>
                {
                    sleep(Duration::from_millis(50)).await;
                    continue;
                }
                spawned => spawned.map_err(cannot(start()))?,
            };
            let mut stdin = child.stdin.take().expect("it is piped");
            let is_told = stdin
                .write_all(format!("{}\n", self.secret.expose()).as_bytes())
                .await
                .is_ok();
            let command = async {
                // A write fails only if the child has died, which the wait reports.
                if quit.run_until_cancelled(drain.cancelled()).await.is_some() {
                    let _ = stdin.write_all(b"drain\n").await;
                }
                quit.cancelled().await;
                let _ = stdin.write_all(b"quit\n").await;
            };
            let status = tokio::select! {
                status = child.wait() => Some(status),
                () = command => None,
            };
            let status = match status {
                Some(status) => status,
                None => match timeout(Duration::from_secs(1), child.wait()).await {
                    Ok(status) => status,
                    Err(_) => child.kill().await.and(child.wait().await),
                },
            };
            let status = status.map_err(cannot(start()))?;
            let code = status.code().and_then(|code| u8::try_from(code).ok());
            // One that left its secret unread never got as far as being a worker.
            let is_unread = rustix::io::ioctl_fionread(&stdin).is_ok_and(|unread| unread > 0);
            let is_broken = code == Some(Self::FAILED)
                || (is_unread || !is_told) && status.signal() != Some(SIGKILL);
            if code == Some(Self::DONE) {
                return Ok(());
            } else if !is_broken {
                starts = 0;
            } else if starts >= STARTS && !quit.is_cancelled() {
                return Err(cannot(start())(io::Error::other(format!(
                    "it ended with {status}; its log says why"
                ))));
            }
            if quit
                .run_until_cancelled(sleep(Duration::from_millis(50)))
                .await
                .is_none()
                || drain.is_cancelled()
            {
                return super::blocking(move || mr_worker::sweep(&self.dir))
                    .await
                    .map_err(cannot("remove scratch files"));
            }
            tracing::info!("a worker ended with {status}; starting another");
        }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command
            .arg0("mr")
            .args([
                "worker",
                "--coordinator",
                &self.access.coordinator.join(","),
                "--transport",
                self.access.transport.name(),
            ])
            .args([
                "--slots",
                &self.slots.to_string(),
                "--memory",
                &self.memory.to_string(),
                "--dir",
            ])
            .arg(&self.dir)
            .args(
                self.guest
                    .map(|guest| format!("--guest={}", serde_json::json!(guest))),
            )
            .args(&self.arguments)
            .args(crate::cli::inherited_flags())
            .env(MARK, "1")
            .stdin(Stdio::piped());
        command
    }
}

/// Whether a [`Child`] started this process.
pub(crate) fn is_child() -> bool {
    std::env::var_os(MARK).is_some() && std::env::args_os().take(2).eq(["mr", "worker"])
}

/// The secret that the parent sends, and its orders, which end if it dies.
pub(crate) fn orders() -> Result<(Secret, mpsc::Receiver<Order>), RunError> {
    let mut secret = String::new();
    io::stdin()
        .read_line(&mut secret)
        .map_err(cannot("read the secret from the parent process"))?;
    let (sender, orders) = mpsc::channel(2);
    std::thread::spawn(move || {
        let order = |line| {
            if line == "drain" {
                Order::Drain
            } else {
                Order::Quit
            }
        };
        io::stdin()
            .lock()
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| sender.blocking_send(order(line)))
    });
    Ok((secret.parse()?, orders))
}

/// A path to this program that stays good if its file is replaced.
pub(crate) fn this_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") {
        Ok("/proc/self/exe".into())
    } else {
        std::env::current_exe()
    }
}

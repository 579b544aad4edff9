//! Work on a runtime of its own, which its caller's code can neither starve nor be within.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::thread;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::runtime::run_on_new_runtime;
use crate::error::{RunError, cannot};

/// How long the runtime of work that has ended is given to close its sockets and files.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// The work's end, as a future for any executor. Dropping it tells the work to stop.
pub(crate) struct BackgroundWork<T> {
    stop: DropGuard,
    ended: oneshot::Receiver<thread::Result<Result<T, RunError>>>,
    thread: thread::JoinHandle<()>,
}

impl<T: Send + 'static> BackgroundWork<T> {
    /// Starts the work. Its token fires when it should tidy up and return.
    pub(crate) fn start(
        work: impl AsyncFnOnce(CancellationToken) -> Result<T, RunError> + Send + 'static,
    ) -> Result<Self, RunError> {
        let stop = CancellationToken::new();
        let (end, ended) = oneshot::channel();
        let guard = stop.clone().drop_guard();
        let run = AssertUnwindSafe(|| run_on_new_runtime(Box::pin(work(stop)), CLOSE_TIMEOUT));
        let thread = thread::Builder::new()
            .spawn(|| drop(end.send(catch_unwind(run))))
            .map_err(cannot("start a thread"))?;
        Ok(Self {
            stop: guard,
            ended,
            thread,
        })
    }

    /// Blocks until the work has ended. It needs no runtime, and may be called within one.
    pub(crate) fn wait(mut self) -> Result<T, RunError> {
        let _ = self.thread.join();
        outcome(self.ended.try_recv().ok())
    }

    /// Waits for the news that the work is under way, or else for the reason why it is not.
    pub(crate) async fn await_start<N>(
        &mut self,
        news: oneshot::Receiver<N>,
    ) -> Result<N, RunError> {
        match news.await {
            Ok(news) => Ok(news),
            Err(_) => Err(self.await.err().unwrap_or(RunError::Cancelled)),
        }
    }

    /// Tells the work to stop.
    pub(crate) fn stop(&self) {
        self.stop.token().cancel();
    }
}

impl<T> Future for BackgroundWork<T> {
    type Output = Result<T, RunError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let ended = ready!(Pin::new(&mut self.ended).poll(context));
        Poll::Ready(outcome(ended.ok()))
    }
}

/// What the work's thread has reported. A panic there goes on in this thread.
fn outcome<T>(report: Option<thread::Result<T>>) -> T {
    let report = report.expect("the thread reports even a panic");
    report.unwrap_or_else(|panic| resume_unwind(panic))
}

//! A transport of your own, over Unix sockets. An address is a path, and the permissions of its
//! folder decide who may connect. It passes the conformance suite, and then carries a job.

use std::sync::Arc;

use mr_transport::{Error, Listener, Result, Stream, Transport, async_trait, conformance};
use tokio::net::{UnixListener, UnixStream};

struct UnixTransport;

#[async_trait]
impl Transport for UnixTransport {
    async fn listen(&self, path: &str) -> Result<Listener> {
        let listener = UnixListener::bind(path).map_err(|cause| Error::listen(path, cause))?;
        Ok(Listener::spawn(path.to_owned(), |queue| async move {
            while let Ok((socket, _)) = listener.accept().await
                && queue
                    .send(Stream::from_io(socket, "a local process"))
                    .await
                    .is_ok()
            {}
        }))
    }

    async fn connect(&self, path: &str) -> Result<Stream> {
        let socket = UnixStream::connect(path)
            .await
            .map_err(|cause| Error::connect(path, cause))?;
        Ok(Stream::from_io(socket, path))
    }
}

fn main() -> mr::Result<()> {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| format!("{}/{name}", folder.path().display());

    let mut addresses = (0..).map(|number| path(&number.to_string()));
    let suite = conformance::check(&UnixTransport, || {
        addresses.next().expect("numbers do not run out")
    });
    tokio::runtime::Runtime::new()?.block_on(suite);

    std::fs::write(path("in"), "to be or\nnot to be\n")?;
    let app = mr::App::with_builtin_jobs();
    let run = app.start("wc").input(path("in")).output(path("out"));
    let summary = std::thread::scope(|scope| {
        // Each of these could as well be a process of its own.
        let worker = scope.spawn(|| {
            app.work(
                Arc::new(UnixTransport),
                &path("coordinator"),
                &path("worker"),
            )
        });
        let summary = run
            .listen_with(Arc::new(UnixTransport), &path("coordinator"))
            .run()?;
        worker
            .join()
            .expect("the worker does not panic")
            .map(|()| summary)
    })?;
    assert_eq!(
        std::fs::read_to_string(summary.output.join("mr-out-0"))?,
        "be 2\nnot 1\nor 1\nto 2\n"
    );
    Ok(())
}

//! A transport of your own, over Unix sockets. An address is a path, and the permissions of its
//! folder decide who may connect.

use mr_transport::{Error, Listener, Result, Stream, Transport, async_trait, conformance};
use tokio::net::{UnixListener, UnixStream};

struct UnixTransport;

#[async_trait]
impl Transport for UnixTransport {
    async fn listen(&self, path: &str) -> Result<Listener> {
        let listener = UnixListener::bind(path).map_err(|cause| Error::listen(path, cause))?;
        Ok(Listener::spawn(path.to_owned(), |queue| async move {
            while let Ok((socket, _)) = listener.accept().await
                && queue.send(Stream::from_io(socket, "a local process")).await.is_ok()
            {}
        }))
    }

    async fn connect(&self, path: &str) -> Result<Stream> {
        let socket = UnixStream::connect(path).await.map_err(|cause| Error::connect(path, cause))?;
        Ok(Stream::from_io(socket, path))
    }
}

#[tokio::main]
async fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let mut paths = (0..).map(|number| format!("{}/{number}", folder.path().display()));
    conformance::check(&UnixTransport, || paths.next().expect("numbers do not run out")).await;
}

#[test]
fn passes_the_conformance_suite() {
    main();
}

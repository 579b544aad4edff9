//! Accepts HTTP connections. The port may face the network, so their number and their time are bounded.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::site::Site;
use super::source::StatusSource;
use crate::Error;

/// Few enough to leave the process its file descriptors.
const MAX_CONNECTIONS: usize = 64;
/// A connection carries one request, and gets this long for it.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
/// Accepting fails while file descriptors run short, and must not spin until they are back.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// Serves the page, `/metrics` and `/healthz` until it is dropped.
pub struct Server {
    site: Arc<Site>,
    _listeners: JoinSet<()>,
}

impl Server {
    /// Takes `HOST:PORT`, or a port of loopback, and says where the page is.
    pub async fn start(address: &str) -> Result<Self, Error> {
        let address = match address.parse::<u16>() {
            Ok(port) => format!("127.0.0.1:{port}"),
            Err(_) => address.to_owned(),
        };
        let (listeners, page) = bind(&address).await.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidInput => {
                Error::Usage(format!("`--http` takes PORT or HOST:PORT, not {address:?}"))
            }
            _ => Error::cannot(format!("serve `--http` at {address}"), error),
        })?;
        let site = Arc::new(Site::new());
        tracing::info!(target: "mr::user", "status page: http://{page}/?token={}", site.token());
        let listeners = listeners
            .into_iter()
            .map(|listener| serve(listener, site.router()))
            .collect();
        Ok(Self {
            site,
            _listeners: listeners,
        })
    }

    /// Starts to show this source. Until then the page says that it is starting. Only the first
    /// call counts.
    pub fn show(&self, source: StatusSource) {
        self.site.show(source);
    }

    /// Lets an open page read how the job ended.
    pub(super) async fn close(self) {
        self.site.wait_for_open_page().await;
    }
}

/// The listeners, and an address of theirs at which the peer is loopback.
async fn bind(address: &str) -> io::Result<(Vec<TcpListener>, SocketAddr)> {
    let mut listeners = vec![TcpListener::bind(address).await?];
    let bound = listeners[0].local_addr()?;
    let page = match bound.ip() {
        ip if ip.is_loopback() => bound,
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, bound.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, bound.port()).into(),
        _ => {
            listeners.push(TcpListener::bind((Ipv4Addr::LOCALHOST, bound.port())).await?);
            listeners[1].local_addr()?
        }
    };
    Ok((listeners, page))
}

async fn serve(listener: TcpListener, router: Router) {
    let mut connections = JoinSet::new();
    loop {
        let has_room = connections.len() < MAX_CONNECTIONS;
        let accepted = tokio::select! {
            Some(_) = connections.join_next() => continue,
            accepted = listener.accept(), if has_room => accepted,
        };
        match accepted {
            Ok((socket, peer)) => {
                let service = TowerToHyperService::new(router.clone().layer(Extension(peer)));
                let exchange = http1::Builder::new()
                    .keep_alive(false)
                    .serve_connection(TokioIo::new(socket), service);
                connections.spawn(timeout(CONNECTION_TIMEOUT, exchange));
            }
            Err(error) => {
                tracing::debug!(%error, "cannot accept an HTTP connection");
                sleep(ACCEPT_RETRY_DELAY).await;
            }
        }
    }
}

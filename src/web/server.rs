//! Accepts HTTP connections. The port may face the network, so their number and their time are bounded.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use mr_protocol::{Client, JobSpec};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::site::Site;
use crate::RunError;
use crate::error::cannot;

/// Few enough to leave the process its file descriptors.
const CONNECTIONS: usize = 64;
/// A connection carries one request, and gets this long for it.
const LIFETIME: Duration = Duration::from_secs(10);

/// Serves until it is dropped.
pub(crate) struct Server {
    site: Arc<Site>,
    _listeners: JoinSet<()>,
}

impl Server {
    /// Takes `HOST:PORT`, or a port of loopback, and says where the page is.
    pub(crate) async fn start(address: &str) -> Result<Self, RunError> {
        let address = address
            .parse()
            .map_or(address.into(), |port: u16| format!("127.0.0.1:{port}"));
        let (listeners, page) = bind(&address).await.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidInput => {
                RunError::Usage(format!("`--http` takes PORT or HOST:PORT, not {address:?}"))
            }
            _ => cannot(format!("serve `--http` at {address}"))(error),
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

    /// Shows what this client's coordinator does: one job, or all.
    pub(crate) fn show(&self, client: Client, job: Option<JobSpec>) {
        self.site.show(client, job);
    }

    /// Lets an open page read how the job ended.
    pub(super) async fn close(self) {
        self.site.farewell().await;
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
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < CONNECTIONS => match accepted {
                Ok((socket, peer)) => {
                    let service = TowerToHyperService::new(router.clone().layer(Extension(peer)));
                    let exchange = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(socket), service);
                    connections.spawn(timeout(LIFETIME, exchange));
                }
                Err(error) => {
                    tracing::debug!(%error, "cannot accept an HTTP connection");
                    sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
}

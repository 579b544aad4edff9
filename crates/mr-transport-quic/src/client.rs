//! The connecting side: one connection to each address, replaced when it stops answering.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mr_transport::Stream;
use quinn::rustls::pki_types::ServerName;
use quinn::{Endpoint, Side};
use socket2::{Domain, Socket, Type};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::connection::{self, QuicConnection};
use crate::open_connections::OpenConnections;
use crate::probe::{self, Probe};
use crate::settings::QuicSettings;
use crate::stream;

/// How long, beyond a few round trips, a known connection has to answer before another is made.
const REUSE_TIMEOUT: Duration = Duration::from_millis(500);
const REUSE_ROUND_TRIPS: u32 = 4;

/// Connections take turns among this many sockets. A stock kernel gives each socket only a small
/// buffer, which several peers that send at once would overflow.
const SOCKETS: usize = 8;

/// The connection to one address. Callers that find it empty share one handshake.
type SharedConnection = Arc<OnceCell<Arc<QuicConnection>>>;

/// A listener, and the name that it must prove.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct NamedListener {
    pub(crate) address: SocketAddr,
    pub(crate) name: ServerName<'static>,
}

pub(crate) struct QuicDialer {
    settings: QuicSettings,
    connections: Arc<OpenConnections>,
    ipv4: [OnceCell<Endpoint>; SOCKETS],
    ipv6: [OnceCell<Endpoint>; SOCKETS],
    handshakes: AtomicUsize,
    by_peer: Mutex<HashMap<NamedListener, SharedConnection>>,
}

impl QuicDialer {
    pub(crate) fn new(settings: QuicSettings, connections: Arc<OpenConnections>) -> Self {
        Self {
            settings,
            connections,
            ipv4: Default::default(),
            ipv6: Default::default(),
            handshakes: AtomicUsize::new(0),
            by_peer: Mutex::default(),
        }
    }

    pub(crate) async fn open(&self, peer: NamedListener) -> io::Result<Stream> {
        let local_ip = Probe::new(peer.address).await?.local_ip()?;
        tokio::select! {
            stream = self.reuse_or_connect(&peer) => Ok(stream?.with_local_ip(local_ip)),
            error = probe::until_refused(peer.address) => Err(error),
        }
    }

    async fn reuse_or_connect(&self, peer: &NamedListener) -> io::Result<Stream> {
        let mut shared = self.shared_connection(peer, None);
        if let Some(known) = shared.get() {
            let limit = REUSE_TIMEOUT + REUSE_ROUND_TRIPS * known.quic.rtt();
            if let Ok(Ok(stream)) = timeout(limit, open_stream(known)).await {
                return Ok(stream);
            }
            // If the old connection was only slow, its streams keep it open.
            shared = self.shared_connection(peer, Some(&shared));
        }
        open_stream(shared.get_or_try_init(|| self.handshake(peer)).await?).await
    }

    /// The connection to `peer`, or the place for one. It is never `stale` and never closed.
    fn shared_connection(
        &self,
        peer: &NamedListener,
        stale: Option<&SharedConnection>,
    ) -> SharedConnection {
        let mut by_peer = self
            .by_peer
            .lock()
            .expect("nothing panics while it holds the lock");
        let is_useful = |shared: &SharedConnection| match shared.get() {
            Some(connection) => {
                connection.is_open() && !stale.is_some_and(|stale| Arc::ptr_eq(shared, stale))
            }
            // Someone is still waiting for its handshake.
            None => Arc::strong_count(shared) > 1,
        };
        if !by_peer.get(peer).is_some_and(is_useful) {
            by_peer.retain(|_, shared| is_useful(shared));
        }
        by_peer.entry(peer.clone()).or_default().clone()
    }

    async fn next_endpoint(&self, peer: SocketAddr) -> io::Result<&Endpoint> {
        let bind = || async {
            let socket = Socket::new(Domain::for_address(peer), Type::DGRAM, None)?;
            socket.bind(&probe::any_local_address(peer).into())?;
            self.settings.endpoint(socket, Side::Client)
        };
        let endpoints = if peer.is_ipv4() {
            &self.ipv4
        } else {
            &self.ipv6
        };
        let turn = self.handshakes.fetch_add(1, Ordering::Relaxed);
        endpoints[turn % SOCKETS].get_or_try_init(bind).await
    }

    async fn handshake(&self, peer: &NamedListener) -> io::Result<Arc<QuicConnection>> {
        let name = peer.name.to_str();
        let peer = peer.address;
        let endpoint = self.next_endpoint(peer).await?;
        let config = self.settings.to_connect(peer).await;
        let connecting = endpoint
            .connect_with(config, peer, &name)
            .map_err(io::Error::other)?;
        self.connections
            .add(connecting.await.map_err(connection::io_error)?)
    }
}

async fn open_stream(connection: &Arc<QuicConnection>) -> io::Result<Stream> {
    let (send, recv) = connection
        .quic
        .open_bi()
        .await
        .map_err(|error| connection.explain(error))?;
    stream::greet(connection.clone(), send, recv).await
}

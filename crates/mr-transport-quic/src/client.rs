//! The connecting side: one connection to each address, replaced when it stops answering.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mr_transport::{Identity, Stream};
use quinn::rustls::{self, AlertDescription, CertificateError};
use quinn::{ConnectionError, Endpoint, Side, TransportErrorCode};
use socket2::{Domain, Socket, Type};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::connection::Connection;
use crate::probe::{self, Probe};
use crate::roster::Roster;
use crate::settings::Settings;
use crate::stream;

/// How long, beyond a few round trips, a known connection has to answer before another is made.
const PATIENCE: Duration = Duration::from_millis(500);

/// The connection to one address. Callers that find it empty share one handshake.
type Slot = Arc<OnceCell<Arc<Connection>>>;

pub(crate) struct Client {
    settings: Settings,
    roster: Arc<Roster>,
    ipv4: OnceCell<Endpoint>,
    ipv6: OnceCell<Endpoint>,
    slots: Mutex<HashMap<SocketAddr, Slot>>,
}

impl Client {
    pub(crate) fn new(settings: Settings, roster: Arc<Roster>) -> Self {
        Self {
            settings,
            roster,
            ipv4: OnceCell::new(),
            ipv6: OnceCell::new(),
            slots: Mutex::default(),
        }
    }

    pub(crate) async fn open(&self, peer: SocketAddr) -> io::Result<Stream> {
        let local_ip = Probe::new(peer).await?.local_ip()?;
        tokio::select! {
            stream = self.reuse_or_connect(peer) => Ok(stream?.with_local_ip(local_ip)),
            error = probe::refused(peer, PATIENCE) => Err(error),
        }
    }

    async fn reuse_or_connect(&self, peer: SocketAddr) -> io::Result<Stream> {
        let mut slot = self.slot(peer, None);
        if let Some(known) = slot.get() {
            if let Ok(Ok(stream)) =
                timeout(PATIENCE + 4 * known.quic.rtt(), open_stream(known)).await
            {
                return Ok(stream);
            }
            // If it was only slow, its streams keep it open.
            slot = self.slot(peer, Some(&slot));
        }
        open_stream(slot.get_or_try_init(|| self.handshake(peer)).await?).await
    }

    /// The slot for `peer`, which is never `stale` and never holds a closed connection.
    fn slot(&self, peer: SocketAddr, stale: Option<&Slot>) -> Slot {
        let mut slots = self
            .slots
            .lock()
            .expect("nothing panics while it holds the lock");
        let is_useful = |slot: &Slot| match slot.get() {
            Some(connection) => {
                connection.is_open() && !stale.is_some_and(|stale| Arc::ptr_eq(slot, stale))
            }
            None => Arc::strong_count(slot) > 1,
        };
        if !slots.get(&peer).is_some_and(is_useful) {
            slots.retain(|_, slot| is_useful(slot));
        }
        slots.entry(peer).or_default().clone()
    }

    async fn handshake(&self, peer: SocketAddr) -> io::Result<Arc<Connection>> {
        let bind = || async {
            let socket = Socket::new(Domain::for_address(peer), Type::DGRAM, None)?;
            socket.bind(&probe::any_local_address(peer).into())?;
            self.settings.endpoint(socket, Side::Client)
        };
        let endpoint = if peer.is_ipv4() {
            &self.ipv4
        } else {
            &self.ipv6
        }
        .get_or_try_init(bind)
        .await?;
        let connecting = endpoint
            .connect(peer, Identity::SERVER_NAME)
            .map_err(io::Error::other)?;
        self.roster
            .enrol(connecting.await.map_err(handshake_error)?)
    }
}

async fn open_stream(connection: &Arc<Connection>) -> io::Result<Stream> {
    let halves = connection
        .quic
        .open_bi()
        .await
        .map_err(|error| connection.explain(error))?;
    stream::greet(connection.clone(), halves).await
}

/// quinn keeps only the alert of rustls's error. A certificate from another secret has our own name
/// and a signature that does not verify, and this is the alert for that.
fn handshake_error(error: ConnectionError) -> io::Error {
    let bad_signature = TransportErrorCode::crypto(AlertDescription::DecryptError.into());
    match error {
        ConnectionError::TransportError(error) if error.code == bad_signature => io::Error::other(
            rustls::Error::InvalidCertificate(CertificateError::BadSignature),
        ),
        error => error.into(),
    }
}

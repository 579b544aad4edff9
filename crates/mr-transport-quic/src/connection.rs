//! An established connection, watched for the death of its peer.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mr_transport::net;
use quinn::rustls::{self, AlertDescription, CertificateError, OtherError};
use quinn::{ConnectionError, TransportErrorCode};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::probe::{PROBE_INTERVAL, Probe};

/// A connection may hold this many congestion windows that the peer has not acknowledged, within
/// these bounds. All that follows a lost packet is held until its copy is acknowledged too.
const SEND_WINDOW_FACTOR: u64 = 4;
const MIN_SEND_WINDOW: u64 = 2 << 20;
const MAX_SEND_WINDOW: u64 = 32 << 20;

/// A connection that its streams share. It closes when the last owner drops it.
pub(crate) struct QuicConnection {
    pub(crate) quic: quinn::Connection,
    pub(crate) peer: SocketAddr,
    vanished: Arc<AtomicBool>,
    _watch: AbortOnDropHandle<()>,
}

impl QuicConnection {
    pub(crate) fn new(quic: quinn::Connection) -> Self {
        let peer = net::canonical(quic.remote_address());
        let vanished = Arc::new(AtomicBool::new(false));
        let watch = tokio::spawn(watch(quic.clone(), peer, vanished.clone()));
        Self {
            quic,
            peer,
            vanished,
            _watch: AbortOnDropHandle::new(watch),
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.quic.close_reason().is_none()
    }

    /// Lets the connection hold as much as its path needs, and no more.
    pub(crate) fn fit_send_window(&self) {
        let needed = SEND_WINDOW_FACTOR * self.quic.stats().path.cwnd;
        self.quic
            .set_send_window(needed.clamp(MIN_SEND_WINDOW, MAX_SEND_WINDOW));
    }

    /// Puts why the connection ended, if it has, in place of quinn's "connection lost".
    pub(crate) fn explain(&self, error: impl Into<io::Error>) -> io::Error {
        let reason = match self.quic.close_reason() {
            None => return error.into(),
            Some(_) if self.vanished.load(Ordering::Acquire) => "its process is gone",
            Some(ConnectionError::ApplicationClosed(_)) => "it has shut down",
            Some(ConnectionError::LocallyClosed) => "this process is shutting down",
            Some(reason) => return io_error(reason),
        };
        io::Error::new(io::ErrorKind::ConnectionAborted, reason)
    }
}

/// Turns the refusal of a certificate back into rustls's error, of which quinn keeps only the alert
/// and the text.
pub(crate) fn io_error(error: ConnectionError) -> io::Error {
    let refusal = match &error {
        ConnectionError::TransportError(ours) => certificate_alert(ours.code).map(|alert| {
            let fault = if alert == AlertDescription::DecryptError {
                CertificateError::BadSignature
            } else {
                let reason = io::Error::other(ours.reason.clone());
                CertificateError::Other(OtherError(Arc::new(reason)))
            };
            rustls::Error::InvalidCertificate(fault)
        }),
        ConnectionError::ConnectionClosed(theirs) => {
            certificate_alert(theirs.error_code).map(rustls::Error::AlertReceived)
        }
        _ => None,
    };
    refusal.map_or_else(|| error.into(), io::Error::other)
}

fn certificate_alert(code: TransportErrorCode) -> Option<AlertDescription> {
    let offset = u64::from(code).checked_sub(TransportErrorCode::crypto(0).into())?;
    let alert = AlertDescription::from(u8::try_from(offset).ok()?);
    mr_transport::is_about_certificate(alert).then_some(alert)
}

/// Closes a connection. Peers need no reason, so none is given.
pub(crate) fn close(quic: &quinn::Connection) {
    quic.close(quinn::VarInt::from_u32(0), b"");
}

/// Closes the connection once the peer's port is closed, since a killed process says no goodbye.
/// The port is probed only while the peer is silent.
async fn watch(quic: quinn::Connection, peer: SocketAddr, vanished: Arc<AtomicBool>) {
    let mut datagrams_received = 0;
    while timeout(PROBE_INTERVAL, quic.closed()).await.is_err() {
        // A probe that is not refused takes one interval itself.
        while quic.stats().udp_rx.datagrams == datagrams_received
            && quic.close_reason().is_none()
            && let Ok(probe) = Probe::new(peer).await
        {
            // A NAT or firewall in front of a distant client may refuse a probe while the client lives.
            let is_local =
                peer.ip().is_loopback() || probe.local_ip().is_ok_and(|ip| ip == peer.ip());
            if quic.side().is_server() && !is_local {
                return;
            }
            if probe.is_refused().await {
                vanished.store(true, Ordering::Release);
                close(&quic);
                return;
            }
        }
        datagrams_received = quic.stats().udp_rx.datagrams;
    }
}

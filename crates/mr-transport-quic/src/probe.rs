//! Asks the kernel what quinn does not: which way leads to a peer, and whether its port is open.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::time::timeout;

/// A connected UDP socket, which unlike quinn's is told of ICMP errors.
pub(crate) struct Probe(UdpSocket);

impl Probe {
    pub(crate) async fn new(peer: SocketAddr) -> io::Result<Self> {
        let socket = UdpSocket::bind(any_local_address(peer)).await?;
        socket.connect(peer).await?;
        Ok(Self(socket))
    }

    pub(crate) fn local_ip(&self) -> io::Result<IpAddr> {
        Ok(self.0.local_addr()?.ip())
    }

    /// Whether the peer's machine says, within `patience`, that nothing has the port. A peer that is
    /// alive, even frozen, discards the probe and says nothing.
    pub(crate) async fn is_refused(&self, patience: Duration) -> bool {
        let refusal = async {
            let error = match self.0.send(&[0]).await {
                Ok(_) => self
                    .0
                    .ready(Interest::ERROR)
                    .await
                    .and_then(|_| self.0.take_error())
                    .ok()
                    .flatten(),
                Err(error) => Some(error),
            };
            // Other errors, such as a missing route, may pass.
            if error.is_none_or(|error| error.kind() != io::ErrorKind::ConnectionRefused) {
                std::future::pending::<()>().await;
            }
        };
        timeout(patience, refusal).await.is_ok()
    }
}

/// The address to bind in order to send to `peer`.
pub(crate) fn any_local_address(peer: SocketAddr) -> SocketAddr {
    if peer.is_ipv4() {
        (Ipv4Addr::UNSPECIFIED, 0).into()
    } else {
        (Ipv6Addr::UNSPECIFIED, 0).into()
    }
}

/// Completes once the port of `peer` is known to be closed, asking every `interval`.
pub(crate) async fn refused(peer: SocketAddr, interval: Duration) -> io::Error {
    loop {
        match Probe::new(peer).await {
            Ok(probe) if probe.is_refused(interval).await => {
                return io::ErrorKind::ConnectionRefused.into();
            }
            Ok(_) => {}
            Err(_) => tokio::time::sleep(interval).await,
        }
    }
}

//! Where a worker listens, and the address at which its peers can reach it.

use std::net::{IpAddr, SocketAddr};

use mr_transport::{Error, Listener};

use crate::Config;

/// The host and the port of `host`, `host:port`, an IPv6 address, or that in brackets with a port.
fn split(address: &str) -> (String, Option<&str>) {
    match (address.parse(), address.rsplit_once(':')) {
        (Ok(IpAddr::V6(ip)), _) => (format!("[{ip}]"), None),
        (_, Some((host, port))) if !address.ends_with(']') => (host.to_owned(), Some(port)),
        _ => (address.to_owned(), None),
    }
}

/// An address without its port, in the form to which a port can be added.
pub fn host_of(address: &str) -> String {
    split(address).0
}

pub(crate) async fn listen(config: &Config) -> Result<Listener, Error> {
    let transport = &config.cluster.transport;
    if let Some(address) = &config.listen {
        return transport.listen(address).await;
    }
    let port = config
        .advertise
        .as_deref()
        .and_then(|address| split(address).1)
        .unwrap_or("0");
    match transport.listen(&format!("[::]:{port}")).await {
        Err(Error::Listen { .. }) => transport.listen(&format!("0.0.0.0:{port}")).await,
        listening => listening,
    }
}

/// `local` is the address of this machine by which the coordinator was reached.
pub(crate) fn advertised(advertise: Option<&str>, bound: &str, local: Option<IpAddr>) -> String {
    match (advertise, bound.parse::<SocketAddr>(), local) {
        (Some(address), ..) => format!(
            "{}:{}",
            host_of(address),
            split(bound).1.unwrap_or_default()
        ),
        (None, Ok(bound), Some(ip)) if bound.ip().is_unspecified() => {
            SocketAddr::new(ip, bound.port()).to_string()
        }
        _ => bound.to_owned(),
    }
}

/// A peer that reached the coordinator over loopback is on the coordinator's machine.
pub(crate) fn reachable(peer: String, coordinator: &str) -> String {
    match (
        peer.parse::<SocketAddr>(),
        coordinator.parse::<SocketAddr>(),
    ) {
        (Ok(peer), Ok(mut there)) if peer.ip().is_loopback() && !there.ip().is_loopback() => {
            there.set_port(peer.port());
            there.to_string()
        }
        _ => peer,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advertised_address_has_the_bound_port() {
        let local = "fd00::7".parse().ok();
        assert_eq!(advertised(None, "[::]:81", local), "[fd00::7]:81");
        assert_eq!(advertised(None, "127.0.0.1:81", local), "127.0.0.1:81");
        for (given, expected) in [
            ("node", "node:81"),
            ("node:81", "node:81"),
            ("::1", "[::1]:81"),
            ("[::1]", "[::1]:81"),
            ("[::1]:0", "[::1]:81"),
        ] {
            assert_eq!(advertised(Some(given), "[::]:81", local), expected);
        }
    }

    #[test]
    fn a_peer_beside_the_coordinator_is_found_there() {
        assert_eq!(
            reachable("127.0.0.1:81".into(), "192.0.2.1:70"),
            "192.0.2.1:81"
        );
        assert_eq!(reachable("127.0.0.1:81".into(), "[::1]:70"), "127.0.0.1:81");
        assert_eq!(reachable("node:81".into(), "192.0.2.1:70"), "node:81");
    }
}

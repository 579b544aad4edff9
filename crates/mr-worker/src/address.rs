//! Where a worker listens, and the address at which its peers can reach it.

use std::net::{IpAddr, SocketAddr};

use mr_transport::{Error, Listener};

use crate::config::Config;

/// The port with which a listener asks the system for any free one.
const ANY_PORT: &str = "0";

/// The parts of `host`, `host:port`, an IPv6 address, or that in brackets with a port.
struct HostAndPort<'a> {
    /// An IPv6 address is in brackets here, so that a port can be added.
    host: String,
    port: Option<&'a str>,
}

impl<'a> HostAndPort<'a> {
    fn parse(address: &'a str) -> Self {
        if let Ok(IpAddr::V6(ip)) = address.parse() {
            return Self {
                host: format!("[{ip}]"),
                port: None,
            };
        }
        match address.rsplit_once(':') {
            Some((host, port)) if !address.ends_with(']') => Self {
                host: host.to_owned(),
                port: Some(port),
            },
            _ => Self {
                host: address.to_owned(),
                port: None,
            },
        }
    }
}

pub(crate) async fn listen(config: &Config) -> Result<Listener, Error> {
    let transport = &config.cluster.transport;
    if let Some(address) = &config.listen {
        return transport.listen(address).await;
    }
    let advertised = config.advertise.as_deref().map(HostAndPort::parse);
    let port = advertised.and_then(|it| it.port).unwrap_or(ANY_PORT);
    match transport.listen(&format!("[::]:{port}")).await {
        // The machine may have no IPv6.
        Err(Error::Listen { .. }) => transport.listen(&format!("0.0.0.0:{port}")).await,
        listening => listening,
    }
}

/// The address to give to peers. `local` is the address of this machine by which the coordinator
/// was reached. A port in `advertise` may differ from the bound one, as where a router forwards it.
pub(crate) fn advertised(advertise: Option<&str>, bound: &str, local: Option<IpAddr>) -> String {
    if let Some(address) = advertise {
        let HostAndPort { host, port } = HostAndPort::parse(address);
        let named_port = port.filter(|&port| port != ANY_PORT);
        let port = named_port.or(HostAndPort::parse(bound).port);
        return format!("{host}:{}", port.unwrap_or_default());
    }
    if let Ok(bound) = bound.parse::<SocketAddr>()
        && bound.ip().is_unspecified()
        && let Some(ip) = local
    {
        return SocketAddr::new(ip, bound.port()).to_string();
    }
    bound.to_owned()
}

/// The address at which this worker can reach a peer. A peer that reached the coordinator over
/// loopback is on the coordinator's machine.
pub(crate) fn reachable(peer: String, coordinator: &str) -> String {
    if let Ok(peer) = peer.parse::<SocketAddr>()
        && let Ok(mut there) = coordinator.parse::<SocketAddr>()
        && peer.ip().is_loopback()
        && !there.ip().is_loopback()
    {
        there.set_port(peer.port());
        return there.to_string();
    }
    peer
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advertised_address_has_the_bound_port_unless_it_names_one() {
        let local = "fd00::7".parse().ok();
        assert_eq!(advertised(None, "[::]:81", local), "[fd00::7]:81");
        assert_eq!(advertised(None, "127.0.0.1:81", local), "127.0.0.1:81");
        for (given, expected) in [
            ("node", "node:81"),
            ("node:82", "node:82"),
            ("[::1]:82", "[::1]:82"),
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

//! Where a host can find this machine.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use crate::node::host_name;

/// The addresses of a coordinator that listens at `listener`, for a host with this `$SSH_CONNECTION`.
///
/// That variable has the address from which the login came, which is not this machine's if it came
/// through a jump host. So the address by which this machine would send to the host is tried too.
pub(super) fn of_coordinator(listener: SocketAddr, connection: &str) -> Vec<String> {
    if !listener.ip().is_unspecified() {
        return vec![listener.to_string()];
    }
    let port = listener.port();
    // A listener on all IPv6 addresses takes IPv4 too, but not the other way round.
    let is_usable = |(client, _): &(IpAddr, IpAddr)| client.is_ipv4() || listener.is_ipv6();
    let Some((client, server)) = parse_connection(connection).filter(is_usable) else {
        return vec![format!("{}:{port}", host_name())];
    };
    let mut addresses = vec![SocketAddr::new(client, port).to_string()];
    if let Some(own) = route_to(server)
        && own != client
    {
        addresses.push(SocketAddr::new(own, port).to_string());
    }
    addresses
}

/// The addresses of the client and of the server. Each is followed by its port.
fn parse_connection(connection: &str) -> Option<(IpAddr, IpAddr)> {
    let [client, _, server, _] = connection.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some((client.parse().ok()?, server.parse().ok()?))
}

/// The address from which this machine sends to `peer`. Connecting a UDP socket sends nothing.
fn route_to(peer: IpAddr) -> Option<IpAddr> {
    const SOME_PORT: u16 = 9;
    let anywhere: IpAddr = match peer {
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let socket = UdpSocket::bind((anywhere, 0)).ok()?;
    socket.connect((peer, SOME_PORT)).ok()?;
    Some(socket.local_addr().ok()?.ip())
}

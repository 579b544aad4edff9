//! How quinn and its sockets are tuned.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use mr_transport::Identity;
use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::{
    AckFrequencyConfig, ClientConfig, Endpoint, EndpointConfig, MtuDiscoveryConfig, Runtime,
    ServerConfig, Side, TokioRuntime, TransportConfig, VarInt,
};
use quinn_proto::HashedConnectionIdGenerator;
use ring::hmac;

use crate::congestion::LossTolerantFactory;
use crate::probe;
use crate::socket::{BatchingSocket, MAX_DATAGRAM, QUINN_SEGMENTS};

/// QUIC needs every path to carry this much.
const MIN_PACKET: u16 = 1200;
/// The packets that quinn sends at once must together fit one UDP datagram.
const MAX_PACKET: u16 = (MAX_DATAGRAM / QUINN_SEGMENTS) as u16;

/// What a stream may hold unread, and so the most that it moves in a round trip. A connection has no
/// limit of its own, as that would let a few stalled streams stop all the others. A listener allows
/// less, since it may have a stream from every slot of a cluster.
const CLIENT_STREAM_WINDOW: u32 = 8 << 20;
const SERVER_STREAM_WINDOW: u32 = 4 << 20;
const LOOPBACK_STREAM_WINDOW: u32 = 2 << 20;

/// Holds packets while the runtime is busy. Linux caps it at `net.core.rmem_max`.
const SOCKET_BUFFER: usize = 4 << 20;

const MAX_STREAMS: u32 = 1024;
const KEEP_ALIVE: Duration = Duration::from_secs(2);

/// Far above a lease, so that the scheduler decides when a silent worker is lost.
const IDLE_TIMEOUT_MS: u32 = 60_000;

/// What peers that have proved nothing may make a listener hold. quinn's defaults allow 100 MiB.
const MAX_PENDING_HANDSHAKES: usize = 4096;
const PENDING_HANDSHAKE_BYTES: u64 = 1 << 20;

/// With quinn's default, a lost first packet costs a second.
const INITIAL_ROUND_TRIP: Duration = Duration::from_millis(30);

/// A burst of losses can pass for a smaller MTU, so the search for a larger one restarts soon.
const MTU_SEARCH_PAUSE: Duration = Duration::from_secs(2);

/// Fewer acknowledgements save processor time. They must still come quickly, since closing a stream
/// waits for the last one.
const PACKETS_WITHOUT_ACK: u32 = 9;
const MAX_ACK_DELAY: Duration = Duration::from_millis(1);

#[derive(Clone)]
pub(crate) struct QuicSettings {
    pub(crate) identity: Identity,
    client: ClientConfig,
    server: ServerConfig,
}

impl QuicSettings {
    pub(crate) fn new(identity: Identity) -> Self {
        const SUITE: &str = "an identity offers the cipher suite that QUIC starts with";
        let client = QuicClientConfig::try_from(identity.client.clone()).expect(SUITE);
        let server = QuicServerConfig::try_from(identity.server.clone()).expect(SUITE);
        let mut server = ServerConfig::with_crypto(Arc::new(server));
        server
            .max_incoming(MAX_PENDING_HANDSHAKES)
            .incoming_buffer_size_total(PENDING_HANDSHAKE_BYTES);
        Self {
            identity,
            client: ClientConfig::new(Arc::new(client)),
            server,
        }
    }

    pub(crate) async fn to_connect(&self, peer: SocketAddr) -> ClientConfig {
        let mut config = self.client.clone();
        config.transport_config(Arc::new(transport(peer, CLIENT_STREAM_WINDOW).await));
        config
    }

    pub(crate) async fn to_accept(&self, peer: SocketAddr) -> ServerConfig {
        let mut config = self.server.clone();
        config.transport_config(Arc::new(transport(peer, SERVER_STREAM_WINDOW).await));
        config
    }

    pub(crate) fn endpoint(&self, socket: socket2::Socket, side: Side) -> io::Result<Endpoint> {
        // Some systems refuse a size above their limit. Smaller buffers only cost speed.
        let _ = socket.set_recv_buffer_size(SOCKET_BUFFER);
        let _ = socket.set_send_buffer_size(SOCKET_BUFFER);
        let socket = UdpSocket::from(socket);

        // With the keys of its predecessor on this address, a restarted process can reset that one's
        // connections, which would otherwise wait for their idle timeout.
        let address = socket.local_addr()?;
        let key = |purpose| self.identity.derive_key(&format!("{purpose} {address}"));
        let id_key = u64::from_le_bytes(key("quic connection ids").as_chunks().0[0]);
        let reset_key = hmac::Key::new(hmac::HMAC_SHA256, &key("quic resets"));
        let mut config = EndpointConfig::new(Arc::new(reset_key));
        config.cid_generator(move || Box::new(HashedConnectionIdGenerator::from_key(id_key)));
        config
            .max_udp_payload_size(MAX_PACKET)
            .map_err(io::Error::other)?;

        let server = side.is_server().then(|| self.server.clone());
        let socket = BatchingSocket::new(TokioRuntime.wrap_udp_socket(socket)?);
        Endpoint::new_with_abstract_socket(config, server, socket, Arc::new(TokioRuntime))
    }
}

async fn transport(peer: SocketAddr, stream_window: u32) -> TransportConfig {
    // Each size that is tried in vain takes several round trips.
    let max_packet = probe::max_payload(peer).await.unwrap_or(MAX_PACKET);
    let max_packet = max_packet.clamp(MIN_PACKET, MAX_PACKET);
    let mut discovery = MtuDiscoveryConfig::default();
    discovery
        .upper_bound(max_packet)
        .black_hole_cooldown(MTU_SEARCH_PAUSE);

    let mut acks = AckFrequencyConfig::default();
    acks.ack_eliciting_threshold(VarInt::from_u32(PACKETS_WITHOUT_ACK))
        .max_ack_delay(Some(MAX_ACK_DELAY));

    let mut config = TransportConfig::default();
    config
        .max_concurrent_bidi_streams(MAX_STREAMS.into())
        .max_concurrent_uni_streams(VarInt::from_u32(0))
        .datagram_receive_buffer_size(None)
        .stream_receive_window(stream_window.into())
        .congestion_controller_factory(Arc::new(LossTolerantFactory))
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(Some(VarInt::from_u32(IDLE_TIMEOUT_MS).into()))
        .initial_rtt(INITIAL_ROUND_TRIP)
        .mtu_discovery_config(Some(discovery))
        .ack_frequency_config(Some(acks));
    if peer.ip().is_loopback() {
        // Searching for the largest size would cost a new connection more than its handshake. Where
        // such packets are lost all the same, quinn falls back and searches.
        config
            .initial_mtu(max_packet)
            .stream_receive_window(LOOPBACK_STREAM_WINDOW.into());
    }
    config
}

//! A two-way stream, and the ways to build one.

use std::net::IpAddr;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite};

use crate::frame::{FrameReader, FrameWriter};
use crate::receiver::Inlet;
use crate::sender::Outlet;
use crate::sink::IoSink;
use crate::{ChunkSink, Receiver, Sender};

/// An ordered, reliable, two-way stream of payloads. Use its halves in place, or [split](Self::split)
/// it to use them from different tasks. Once both are dropped, the peer's sends fail.
#[derive(Debug)]
pub struct Stream {
    /// The half that sends.
    pub sender: Sender,
    /// The half that receives.
    pub receiver: Receiver,
    local_ip: Option<IpAddr>,
}

impl Stream {
    /// A stream of frames over any connection. `peer` names the other end in errors.
    pub fn from_io(io: impl AsyncRead + AsyncWrite + Send + Sync + 'static, peer: &str) -> Self {
        let (source, sink) = tokio::io::split(io);
        Self::from_halves(source, IoSink(sink), peer)
    }

    /// Like [`from_io`](Self::from_io), for a connection that takes buffers over without a copy.
    pub fn from_halves(
        source: impl AsyncRead + Send + Sync + Unpin + 'static,
        sink: impl ChunkSink + 'static,
        peer: &str,
    ) -> Self {
        Self::new(
            Outlet::Frames(FrameWriter::new(sink)),
            Inlet::Frames(FrameReader::new(source)),
            peer,
        )
    }

    pub(crate) fn new(outlet: Outlet, inlet: Inlet, peer: &str) -> Self {
        let peer = Arc::<str>::from(peer);
        Self {
            sender: Sender {
                outlet,
                peer: peer.clone(),
            },
            receiver: Receiver { inlet, peer },
            local_ip: None,
        }
    }

    /// Sets what [`local_ip`](Self::local_ip) tells.
    pub fn with_local_ip(self, ip: IpAddr) -> Self {
        Self {
            local_ip: Some(ip.to_canonical()),
            ..self
        }
    }

    /// The address of the other end: on a network, its IP address and port.
    pub fn peer(&self) -> &str {
        &self.sender.peer
    }

    /// The IP address of this machine by which the peer was reached, and so the one to advertise.
    /// It is `None` on the accepting side, and on a transport that does not use IP.
    pub fn local_ip(&self) -> Option<IpAddr> {
        self.local_ip
    }

    /// Takes the stream apart.
    pub fn split(self) -> (Sender, Receiver) {
        (self.sender, self.receiver)
    }
}

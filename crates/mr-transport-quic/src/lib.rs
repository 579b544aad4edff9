//! The mr transport over QUIC. All streams to one address share one connection.
//!
//! ```
//! use mr_transport::{Secret, Transport};
//! use mr_transport_quic::QuicTransport;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> mr_transport::Result<()> {
//! let transport = QuicTransport::new(&Secret::random());
//! let mut listener = transport.listen("127.0.0.1:0").await?;
//! let mut client = transport.connect(listener.address()).await?;
//! client.sender.send("hello").await?;
//! assert_eq!(listener.accept().await?.receiver.recv::<String>().await?, "hello");
//! transport.shutdown().await;
//! # Ok(())
//! # }
//! ```

mod client;
mod congestion;
mod connection;
mod open_connections;
mod per_runtime;
mod probe;
mod server;
mod settings;
mod socket;
mod stream;

use std::fmt;
use std::sync::Arc;

use mr_transport::{
    Error, Identity, Listener, Result, Secret, Stream, Transport, async_trait, net,
};

use crate::client::{NamedListener, QuicDialer};
use crate::open_connections::OpenConnections;
use crate::per_runtime::PerRuntime;
use crate::settings::QuicSettings;

/// Streams over QUIC, to and from the holders of one secret, or of certificates from a CA.
///
/// The runtime does here what the kernel does for TCP, so it must keep running for data to move, and
/// a process should call [`Transport::shutdown`] before it exits.
///
/// Any number of runtimes may use one transport, in turn or at once. Each has connections of its
/// own, and `shutdown` closes only those of the runtime that calls it.
pub struct QuicTransport {
    settings: QuicSettings,
    runtimes: PerRuntime<RuntimeState>,
}

/// What a transport has open on one runtime.
struct RuntimeState {
    client: QuicDialer,
    connections: Arc<OpenConnections>,
}

impl QuicTransport {
    /// A transport that talks only to peers that hold `secret`. It opens no socket until it is used.
    pub fn new(secret: &Secret) -> Self {
        Self::with_identity(Identity::new(secret))
    }

    /// A transport that talks only to peers that `identity` trusts, and that trust it.
    pub fn with_identity(identity: Identity) -> Self {
        Self {
            settings: QuicSettings::new(identity),
            runtimes: PerRuntime::new(),
        }
    }

    fn state(&self) -> Arc<RuntimeState> {
        self.runtimes.get_or_make(|| {
            let connections = Arc::new(OpenConnections::default());
            RuntimeState {
                client: QuicDialer::new(self.settings.clone(), connections.clone()),
                connections,
            }
        })
    }
}

#[async_trait]
impl Transport for QuicTransport {
    async fn listen(&self, address: &str) -> Result<Listener> {
        let failed = |cause| Error::listen(address, cause);
        let socket = net::bind(address, socket2::Type::DGRAM).await?;
        let endpoint = self
            .settings
            .endpoint(socket, quinn::Side::Server)
            .map_err(failed)?;
        let bound = endpoint.local_addr().map_err(failed)?;
        Ok(Listener::spawn(bound.to_string(), |queue| {
            server::serve(
                endpoint,
                self.settings.clone(),
                self.state().connections.clone(),
                queue,
            )
        }))
    }

    async fn connect(&self, address: &str) -> Result<Stream> {
        let state = self.state();
        let open = |address, name| state.client.open(NamedListener { address, name });
        self.settings.identity.dial(address, open).await
    }

    async fn shutdown(&self) {
        self.state().connections.close().await;
    }
}

impl fmt::Debug for QuicTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QuicTransport").finish_non_exhaustive()
    }
}

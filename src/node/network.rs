//! The one place that names the concrete transports.

use std::sync::Arc;
use std::time::Duration;

use clap::{Args, ValueEnum};
use mr_protocol::{Client, Cluster};
use mr_transport::{Listener, MemoryTransport, Secret, SecretError, Transport};
use serde::{Deserialize, Serialize};

use crate::error::RunError;

/// How often a worker looks for a secret that is not there yet.
const SECRET_POLL: Duration = Duration::from_millis(250);

/// How processes talk to each other. Both are encrypted, and authenticate both ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum Network {
    /// QUIC, over UDP
    #[default]
    Quic,
    /// TLS over TCP
    Tcp,
}

impl Network {
    #[cfg(feature = "network")]
    pub(crate) fn transport(self, secret: &Secret) -> Result<Arc<dyn Transport>, RunError> {
        Ok(match self {
            Self::Quic => Arc::new(mr_transport_quic::QuicTransport::new(secret)),
            Self::Tcp => Arc::new(mr_transport_tcp::TcpTransport::new(secret)),
        })
    }

    #[cfg(not(feature = "network"))]
    pub(crate) fn transport(self, _: &Secret) -> Result<Arc<dyn Transport>, RunError> {
        Err(RunError::Usage(
            "this program was built without mr's feature `network`, so it runs in one process only"
                .into(),
        ))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Quic => "quic",
            Self::Tcp => "tcp",
        }
    }
}

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(about = None, long_about = None)]
pub(crate) struct ClusterOptions {
    /// The coordinator's HOST:PORT, or several with commas between them
    #[arg(long, value_name = "ADDR", value_delimiter = ',', required = true)]
    pub(crate) coordinator: Vec<String>,
    /// What the coordinator listens with
    #[arg(long, value_enum, default_value_t)]
    pub(crate) transport: Network,
}

impl ClusterOptions {
    pub(crate) fn cluster(&self, secret: &Secret) -> Result<Cluster, RunError> {
        Ok(Cluster {
            transport: self.transport.transport(secret)?,
            addresses: self.coordinator.clone(),
        })
    }
}

/// A listener for a coordinator in this process, and a client that reaches it without a network.
pub(crate) async fn own_client() -> Result<(Listener, Client), RunError> {
    let transport = Arc::new(MemoryTransport::new());
    let listener = transport.listen("coordinator").await?;
    let addresses = vec![listener.address().into()];
    Ok((
        listener,
        Client(Cluster {
            transport,
            addresses,
        }),
    ))
}

/// The cluster's secret.
pub(crate) fn load_secret() -> Result<Secret, SecretError> {
    Secret::load(&Secret::default_path()?)
}

/// The cluster's secret, which a coordinator makes if there is none yet.
pub(crate) fn load_or_create_secret() -> Result<Secret, SecretError> {
    Secret::load_or_create(&Secret::default_path()?)
}

/// The cluster's secret, once its file is there.
pub(crate) async fn wait_for_secret() -> Result<Secret, RunError> {
    let mut secret = load_secret();
    if let Err(missing @ SecretError::Missing { .. }) = &secret {
        tracing::warn!("{missing}; waiting for it");
    }
    while let Err(SecretError::Missing { .. }) = secret {
        tokio::time::sleep(SECRET_POLL).await;
        secret = load_secret();
    }
    Ok(secret?)
}

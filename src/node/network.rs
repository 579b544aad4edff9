//! The one place that names the concrete transports.

use std::sync::Arc;
use std::time::Duration;

use clap::{Args, ValueEnum};
use mr_protocol::Cluster;
use mr_transport::{Secret, SecretError, Transport};
use mr_transport_quic::QuicTransport;
use mr_transport_tcp::TcpTransport;

use crate::RunError;

/// How processes talk to each other. Both are encrypted, and authenticate both ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Network {
    /// QUIC, over UDP
    #[default]
    Quic,
    /// TLS over TCP
    Tcp,
}

impl Network {
    pub(crate) fn transport(self, secret: &Secret) -> Arc<dyn Transport> {
        match self {
            Self::Quic => Arc::new(QuicTransport::new(secret)),
            Self::Tcp => Arc::new(TcpTransport::new(secret)),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Quic => "quic",
            Self::Tcp => "tcp",
        }
    }
}

#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub(crate) struct Access {
    /// The coordinator's HOST:PORT, or several with commas between them
    #[arg(long, value_name = "ADDR", value_delimiter = ',', required = true)]
    pub(crate) coordinator: Vec<String>,
    /// What the coordinator listens with
    #[arg(long, value_enum, default_value_t)]
    pub(crate) transport: Network,
}

impl Access {
    pub(crate) fn cluster(&self, secret: &Secret) -> Cluster {
        Cluster {
            transport: self.transport.transport(secret),
            addresses: self.coordinator.clone(),
        }
    }
}

/// The cluster's secret. With `wait`, a missing one is waited for.
pub(crate) async fn load_secret(wait: bool) -> Result<Secret, RunError> {
    let (path, mut has_said) = (Secret::default_path()?, false);
    loop {
        match Secret::load(&path) {
            Err(missing @ SecretError::Missing { .. }) if wait => {
                if !std::mem::replace(&mut has_said, true) {
                    tracing::warn!("{missing}; waiting for it");
                }
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
            loaded => return Ok(loaded?),
        }
    }
}

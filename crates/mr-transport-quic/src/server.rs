//! The accepting side: connections in, streams out.

use std::io;
use std::sync::Arc;

use mr_transport::Stream;
use mr_transport::net::{self, Handshakes};
use quinn::{Endpoint, Incoming, ServerConfig};
use tokio::sync::mpsc;

use crate::connection::QuicConnection;
use crate::open_connections::OpenConnections;
use crate::settings::QuicSettings;
use crate::stream;

pub(crate) async fn serve(
    endpoint: Endpoint,
    settings: QuicSettings,
    connections: Arc<OpenConnections>,
    queue: mpsc::Sender<Stream>,
) {
    let mut handshakes = Handshakes::default();
    while let Some(Some(incoming)) = connections
        .closed
        .run_until_cancelled(endpoint.accept())
        .await
    {
        let peer = net::canonical(incoming.remote_address());
        let config = Arc::new(settings.to_accept(peer).await);
        handshakes
            .start(
                peer,
                admit(incoming, config, connections.clone(), queue.clone()),
            )
            .await;
    }
}

async fn admit(
    incoming: Incoming,
    config: Arc<ServerConfig>,
    connections: Arc<OpenConnections>,
    queue: mpsc::Sender<Stream>,
) -> io::Result<()> {
    let connection = connections.add(incoming.accept_with(config)?.await?)?;
    tokio::spawn(accept_streams(connection, queue));
    Ok(())
}

/// Runs until the connection or the listener is gone.
async fn accept_streams(connection: Arc<QuicConnection>, queue: mpsc::Sender<Stream>) {
    loop {
        let (send, recv) = tokio::select! {
            Ok(halves) = connection.quic.accept_bi() => halves,
            _ = connection.quic.closed() => return,
            () = queue.closed() => return,
        };
        // A place in the queue is reserved first, so that a client is greeted only when its stream will be accepted.
        let Ok(place) = queue.clone().reserve_owned().await else {
            return;
        };
        let greeting = stream::greet(connection.clone(), send, recv);
        tokio::spawn(async move {
            if let Ok(Ok(stream)) = tokio::time::timeout(net::DEADLINE, greeting).await {
                place.send(stream);
            }
        });
    }
}

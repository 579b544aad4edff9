//! `mr coordinator`.

use std::path::PathBuf;

use mr_coordinator::{Coordinator, State};

use crate::error::RunError;
use crate::node::{Network, Resources, Signals, blocking, load_or_create_secret};

#[derive(clap::Args)]
pub(super) struct CoordinatorArgs {
    /// Where workers and users connect, as HOST:PORT; [::]:7000 is every address
    #[arg(long, value_name = "ADDR")]
    listen: String,
    /// A folder or s3:// URL for the journal. Of the coordinators that share one, one leads and the others stand by
    #[arg(long, value_name = "DIR|URL")]
    state: PathBuf,
    /// Where the outputs of `-o -` and `collect` wait for their users [default: $TMPDIR, else /var/tmp]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// What to listen with
    #[arg(long, value_enum, default_value_t)]
    transport: Network,
    /// Serve /metrics and /healthz at PORT or HOST:PORT, and a status page to this machine
    #[cfg(feature = "web")]
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,
}

pub(super) async fn main(args: CoordinatorArgs) -> Result<(), RunError> {
    let mut signals = Signals::catch(true)?;
    let transport = args.transport.transport(&load_or_create_secret()?)?;
    let listener = transport.listen(&args.listen).await?;
    tracing::info!("listening on {}", listener.address());
    let listeners = vec![listener];
    #[cfg(feature = "web")]
    let (listeners, _server) = with_page(listeners, args.http.as_deref()).await?;
    let resources = Resources {
        dir: args.dir,
        ..Resources::default()
    };
    let stand = async {
        let state = blocking(move || State::open(&args.state)).await?;
        Coordinator {
            listeners,
            state: Some(state),
        }
        .stand(&resources.dir())
        .await
    };
    let ended = tokio::select! {
        ended = stand => ended,
        _ = signals.next() => Ok(()),
    };
    transport.shutdown().await;
    Ok(ended?)
}

/// The page asks the coordinator as any client does, but within this process.
#[cfg(feature = "web")]
async fn with_page(
    mut listeners: Vec<mr_transport::Listener>,
    address: Option<&str>,
) -> Result<(Vec<mr_transport::Listener>, Option<mr_view::web::Server>), RunError> {
    let Some(address) = address else {
        return Ok((listeners, None));
    };
    let server = mr_view::web::Server::start(address).await?;
    let (listener, client) = crate::node::own_client().await?;
    listeners.push(listener);
    server.show(super::status::source(&client));
    Ok((listeners, Some(server)))
}

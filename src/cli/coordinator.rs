//! `mr coordinator`.

use std::path::PathBuf;

use mr_coordinator::{Coordinator, State};
use mr_transport::Secret;

use super::signals::Signals;
use crate::node::blocking;
use crate::{Network, RunError};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where workers and users connect, as HOST:PORT; [::]:7000 is every address
    #[arg(long, value_name = "ADDR")]
    listen: String,
    /// A folder or s3:// URL for the journal. Of the coordinators that share one, one leads and the others stand by
    #[arg(long, value_name = "DIR|URL")]
    state: PathBuf,
    /// What to listen with
    #[arg(long, value_enum, default_value_t)]
    transport: Network,
}

pub(super) async fn main(args: Args) -> Result<(), RunError> {
    let mut signals = Signals::catch()?;
    let transport = args.transport.transport(&Secret::load_or_create(&Secret::default_path()?)?);
    let listener = transport.listen(&args.listen).await?;
    tracing::info!("listening on {}", listener.address());
    let stand = async {
        let state = blocking(move || State::open(&args.state)).await?;
        Coordinator { listeners: vec![listener], state: Some(state) }.stand().await
    };
    let ended = tokio::select! {
        ended = stand => ended,
        _ = signals.next() => Ok(()),
    };
    transport.shutdown().await;
    Ok(ended?)
}

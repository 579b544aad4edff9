//! Carries the requests of an executor's process to the coordinator and to other workers.

use std::sync::Arc;

use mr_protocol::{Distance, Error};
use mr_transport::{Receiver, Sender, Stream};
use tokio::task::JoinSet;

use super::switchboard::Switchboard;
use crate::dialer::Dialer;
use crate::outputs::WorkerOutputs;
use crate::peers::{Dial, Peer};
use crate::shuffle::{payload_or_sign_of_life, serve_fetches};

/// Connects the process to each peer that it asks for.
pub(super) async fn serve_tunnels(
    switchboard: Arc<Switchboard>,
    dialer: Arc<Dialer>,
    outputs: Arc<WorkerOutputs>,
) {
    let mut tunnels = JoinSet::new();
    while let Ok(stream) = switchboard.accept().await {
        while tunnels.try_join_next().is_some() {}
        let tunnel = serve_tunnel(stream, dialer.clone(), outputs.clone());
        tunnels.spawn(dialer.leader_left().run_until_cancelled_owned(tunnel));
    }
}

async fn serve_tunnel(
    mut inner: Stream,
    dialer: Arc<Dialer>,
    outputs: Arc<WorkerOutputs>,
) -> Result<(), Error> {
    let peer: Peer = inner.receiver.recv().await?;
    if peer == Peer::Worker(outputs.worker) {
        inner.sender.send(&Ok::<(), String>(())).await?;
        return serve_fetches(inner, &outputs, Distance::SameMachine).await;
    }
    let dialled = dialer.dial(peer).await;
    inner
        .sender
        .send(&dialled.as_ref().map(drop).map_err(ToString::to_string))
        .await?;
    let mut outer = dialled?;
    tokio::select! {
        ended = forward(&mut inner.receiver, &mut outer.sender) => ended,
        ended = forward_answers(peer, &mut outer.receiver, &mut inner.sender) => ended,
    }
}

/// Only whole payloads pass, so the process must be told when a holder's next one is on its way.
async fn forward_answers(peer: Peer, from: &mut Receiver, to: &mut Sender) -> Result<(), Error> {
    if peer == Peer::Coordinator {
        return forward(from, to).await;
    }
    loop {
        to.send_bytes(payload_or_sign_of_life(from).await?).await?;
    }
}

async fn forward(from: &mut Receiver, to: &mut Sender) -> Result<(), Error> {
    loop {
        to.send_bytes(from.recv_bytes().await?).await?;
    }
}

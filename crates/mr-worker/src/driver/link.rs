//! A worker's connection to its leader.

use std::time::Duration;

use mr_core::{Action, Event};
use mr_protocol::{Addresses, Leader, OrderCodec, PackedOrder, Request};
use mr_transport::{Receiver, Sender};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

/// How long a worker that exits waits for its last words to arrive.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(250);

/// Dropping it closes the connection.
pub(super) struct LeaderLink {
    pub(super) leader_id: u64,
    pub(super) address: String,
    receiver: Receiver,
    codec: OrderCodec,
    /// An order that has arrived, while the spec that follows it has not.
    incomplete: Option<PackedOrder>,
    /// Events wait here, so that a leader that is frozen cannot hold the driver up.
    events: mpsc::UnboundedSender<Event>,
    sending: AbortOnDropHandle<mr_transport::Result<()>>,
}

impl LeaderLink {
    pub(super) fn new(leader: Leader) -> Self {
        let (sender, receiver) = leader.stream.split();
        let (events, queue) = mpsc::unbounded_channel();
        Self {
            leader_id: leader.id,
            address: leader.address,
            receiver,
            codec: OrderCodec::default(),
            incomplete: None,
            events,
            sending: AbortOnDropHandle::new(tokio::spawn(send_events(sender, queue))),
        }
    }

    /// A failure to send shows at the receiver too, after what the leader said last.
    pub(super) fn send(&self, event: Event) {
        let _ = self.events.send(event);
    }

    /// The leader's next action. It is cancel-safe.
    pub(super) async fn receive(&mut self) -> mr_transport::Result<Action> {
        let order = match &mut self.incomplete {
            Some(order) => order,
            None => self.incomplete.insert(self.receiver.recv().await?),
        };
        if let Some(spec) = order.spec_mut() {
            *spec = self.receiver.recv_bytes().await?;
        }
        let order = self.incomplete.take().expect("it has just been filled");
        Ok(self.codec.unpack(order))
    }

    /// Where the other workers are, as far as the actions so far need that.
    pub(super) fn addresses(&self) -> &Addresses {
        self.codec.addresses()
    }

    /// Sends what is queued, and closes the connection.
    pub(super) async fn close(self) {
        drop(self.events);
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, self.sending).await;
    }
}

async fn send_events(
    mut sender: Sender,
    mut queue: mpsc::UnboundedReceiver<Event>,
) -> mr_transport::Result<()> {
    sender.feed(&Request::Work).await?;
    while let Some(event) = queue.recv().await {
        sender.feed(&event).await?;
        if queue.is_empty() {
            sender.flush().await?;
        }
    }
    sender.close().await
}

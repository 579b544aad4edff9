//! The connections between workers and leaders.
//!
//! A connection delivers in order, and a partition only holds its messages up. In bad weather it
//! also loses, reorders and doubles them. No check is relaxed for that, but the connection is reset
//! some time later, since the protocol promises progress only on one that has delivered faithfully.

use mr_core::{Action, Event, Millis, WorkerId};

use crate::{
    graph::one_in,
    leader::ToLeader,
    machine::ToMachine,
    world::{Happening, World},
};

const LATENCY: Millis = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConnectionId(usize);

#[derive(Default)]
pub struct ModelNetwork {
    connections: Vec<ModelConnection>,
    pub weather: Weather,
}

/// Until when the network mistreats messages in each way.
#[derive(Clone, Copy, Default)]
pub struct Weather {
    pub losing: Millis,
    pub delaying: Millis,
    pub doubling: Millis,
}

pub struct ModelConnection {
    pub leader: usize,
    pub machine: usize,
    pub worker: WorkerId,
    /// When the latest message to the leader arrives. The next arrives no sooner.
    leader_hears_at: Millis,
    machine_hears_at: Millis,
    is_doomed: bool,
}

impl ModelNetwork {
    pub fn connect(&mut self, leader: usize, machine: usize, worker: WorkerId) -> ConnectionId {
        self.connections.push(ModelConnection {
            leader,
            machine,
            worker,
            leader_hears_at: 0,
            machine_hears_at: 0,
            is_doomed: false,
        });
        ConnectionId(self.connections.len() - 1)
    }

    pub fn get(&self, id: ConnectionId) -> &ModelConnection {
        &self.connections[id.0]
    }
}

impl World<'_> {
    pub fn send_to_leader(&mut self, id: ConnectionId, event: Event) {
        let message = Happening::Leader(self.network.get(id).leader, ToLeader::Message(id, event));
        let arrival = self.arrival_at_leader(id);
        self.transmit(id, arrival, message);
    }

    pub fn send_to_machine(&mut self, id: ConnectionId, action: Action) {
        let message =
            Happening::Machine(self.network.get(id).machine, ToMachine::Message(id, action));
        let arrival = self.arrival_at_machine(id);
        self.transmit(id, arrival, message);
    }

    pub fn close_towards_leader(&mut self, id: ConnectionId) {
        let arrival = self.arrival_at_leader(id);
        self.at(
            arrival,
            Happening::Leader(self.network.get(id).leader, ToLeader::Closed(id)),
        );
    }

    pub fn close_towards_machine(&mut self, id: ConnectionId) {
        let arrival = self.arrival_at_machine(id);
        self.at(
            arrival,
            Happening::Machine(self.network.get(id).machine, ToMachine::Closed(id)),
        );
    }

    pub fn reset(&mut self, id: ConnectionId) {
        self.close_towards_leader(id);
        self.close_towards_machine(id);
    }

    fn arrival_at_leader(&mut self, id: ConnectionId) -> Millis {
        let connection = &mut self.network.connections[id.0];
        let departure = self
            .now
            .max(self.machines[connection.machine].ailments.mute);
        connection.leader_hears_at = connection.leader_hears_at.max(departure + LATENCY);
        connection.leader_hears_at
    }

    fn arrival_at_machine(&mut self, id: ConnectionId) -> Millis {
        let connection = &mut self.network.connections[id.0];
        let departure = self
            .now
            .max(self.machines[connection.machine].ailments.deaf);
        connection.machine_hears_at = connection.machine_hears_at.max(departure + LATENCY);
        connection.machine_hears_at
    }

    fn transmit(&mut self, id: ConnectionId, mut arrival: Millis, message: Happening) {
        let weather = self.network.weather;
        if self.mistreats(id, weather.losing) {
            return;
        }
        if self.mistreats(id, weather.doubling) {
            let late = arrival + self.lateness();
            self.at(late, message.clone());
        }
        if self.mistreats(id, weather.delaying) {
            arrival += self.lateness();
        }
        self.at(arrival, message);
    }

    fn mistreats(&mut self, id: ConnectionId, until: Millis) -> bool {
        let strikes = until > self.now && one_in(3, &mut self.rng);
        if strikes && !std::mem::replace(&mut self.network.connections[id.0].is_doomed, true) {
            let time = until + self.lateness();
            self.at(time, Happening::Reset(id));
        }
        strikes
    }

    fn lateness(&mut self) -> Millis {
        self.rng.u64(..=self.scenario.config.lease)
    }
}

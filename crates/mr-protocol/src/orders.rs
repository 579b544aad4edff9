//! Sends the scheduler's actions along a stream without repeating what is large.
//!
//! Each assignment lists where every output of the stages that it reads is. Sent as it is, that would
//! grow with the tasks of one stage for each task of the next. So both ends of a stream remember the
//! lists and the workers' addresses, and only what has changed travels.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use mr_core::{Action, Input, JobId, Source, WorkerId};
use mr_transport::Sender;
use serde::{Deserialize, Serialize};

/// Where each worker serves its outputs.
pub type Addresses = Arc<HashMap<WorkerId, String>>;

/// An action as it travels.
#[derive(Debug, Serialize, Deserialize)]
pub struct PackedOrder {
    action: Action,
    /// For each input of an assignment, how its lists differ from those that were sent last.
    changes: Vec<Change>,
    /// The workers' addresses, if the action needs them and they have changed.
    addresses: Option<Addresses>,
}

impl PackedOrder {
    /// Queues the order. A job's spec may be large, so it follows as a payload of its own, which
    /// is not copied for each worker.
    pub async fn feed_to(mut self, sender: &mut Sender) -> mr_transport::Result<()> {
        let spec = self.spec_mut().map(std::mem::take);
        sender.feed(&self).await?;
        if let Some(spec) = spec {
            sender.feed_bytes(spec).await?;
        }
        Ok(())
    }

    /// Where the job's spec belongs, if this order has one.
    pub fn spec_mut(&mut self) -> Option<&mut Bytes> {
        match &mut self.action {
            Action::Prepare { spec, .. } => Some(spec),
            _ => None,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
enum Change {
    /// The input holds its lists whole.
    Replaced,
    /// Its lists are left out. They are as before, but for the outputs at these positions.
    Moved(Vec<(usize, Source)>),
}

/// What one end of a stream remembers. Use one to pack, and another to unpack.
#[derive(Debug, Default)]
pub struct OrderCodec {
    stages: HashMap<(JobId, u32), Lists>,
    addresses: Addresses,
}

#[derive(Clone, Debug)]
struct Lists {
    sources: Arc<[Source]>,
    results: Arc<[Vec<u8>]>,
    order: Arc<[u32]>,
}

impl Lists {
    fn of(input: &Input) -> Self {
        Self {
            sources: input.sources.clone(),
            results: input.results.clone(),
            order: input.order.clone(),
        }
    }

    /// The outputs that have moved since `earlier`, unless the results or the tasks have changed too.
    fn moves_since(&self, earlier: &Self) -> Option<Vec<(usize, Source)>> {
        if !Arc::ptr_eq(&self.results, &earlier.results) && self.results != earlier.results {
            return None;
        }
        if !Arc::ptr_eq(&self.order, &earlier.order) && self.order != earlier.order {
            return None;
        }
        if Arc::ptr_eq(&self.sources, &earlier.sources) {
            return Some(Vec::new());
        }
        let sources = self.sources.iter().copied().enumerate();
        Some(
            sources
                .filter(|&(position, source)| earlier.sources[position] != source)
                .collect(),
        )
    }
}

impl OrderCodec {
    /// Packs the next action to be sent.
    pub fn pack(&mut self, mut action: Action, addresses: &Addresses) -> PackedOrder {
        let mut changes = Vec::new();
        let mut needs_addresses = matches!(action, Action::Copy { .. });
        if let Action::Assign { assignment, .. } = &mut action {
            for input in &mut assignment.inputs {
                needs_addresses |= !input.sources.is_empty();
                changes.push(self.pack_input(assignment.job, input));
            }
        }
        self.forget_ended_job(&action);

        let mut new_addresses = None;
        if needs_addresses && !Arc::ptr_eq(&self.addresses, addresses) {
            self.addresses = addresses.clone();
            new_addresses = Some(addresses.clone());
        }
        PackedOrder {
            action,
            changes,
            addresses: new_addresses,
        }
    }

    /// Unpacks the next action that was received.
    pub fn unpack(&mut self, order: PackedOrder) -> Action {
        let mut action = order.action;
        if let Action::Assign { assignment, .. } = &mut action {
            for (input, change) in assignment.inputs.iter_mut().zip(order.changes) {
                self.unpack_input(assignment.job, input, change);
            }
        }
        self.forget_ended_job(&action);
        if let Some(addresses) = order.addresses {
            self.addresses = addresses;
        }
        action
    }

    /// The addresses that the actions so far need.
    pub fn addresses(&self) -> &Addresses {
        &self.addresses
    }

    fn pack_input(&mut self, job: JobId, input: &mut Input) -> Change {
        let lists = Lists::of(input);
        let earlier = self.stages.insert((job, input.stage), lists.clone());
        let Some(moves) = earlier.and_then(|earlier| lists.moves_since(&earlier)) else {
            return Change::Replaced;
        };
        input.sources = Arc::default();
        input.results = Arc::default();
        input.order = Arc::default();
        Change::Moved(moves)
    }

    fn unpack_input(&mut self, job: JobId, input: &mut Input, change: Change) {
        let lists = self
            .stages
            .entry((job, input.stage))
            .or_insert_with(|| Lists::of(input));
        match change {
            Change::Replaced => *lists = Lists::of(input),
            Change::Moved(moves) => {
                for (position, source) in moves {
                    Arc::make_mut(&mut lists.sources)[position] = source;
                }
                input.sources = lists.sources.clone();
                input.results = lists.results.clone();
                input.order = lists.order.clone();
            }
        }
    }

    fn forget_ended_job(&mut self, action: &Action) {
        if let Action::Forget { job: ended, .. } = action {
            self.stages.retain(|(job, _), _| job != ended);
        }
    }
}

#[cfg(test)]
mod tests {
    use mr_core::{Assignment, AttemptId, Stretch, Task};
    use proptest::{collection::vec, prelude::*};

    use super::*;

    fn sources(workers: impl IntoIterator<Item = u64>) -> Arc<[Source]> {
        let source = |worker| Source {
            worker: WorkerId(worker),
            attempt: AttemptId(1),
        };
        workers.into_iter().map(source).collect()
    }

    fn assign(stage: u32, sources: Arc<[Source]>, results: Vec<Vec<u8>>) -> Action {
        let input = Input {
            stage,
            tasks: 0..1,
            partitions: 0..1,
            order: (0..sources.len() as u32).rev().collect(),
            sources,
            results: results.into(),
        };
        let assignment = Assignment {
            job: JobId(1),
            task: Task::new(9, 0),
            attempt: AttemptId(2),
            stretch: Stretch::whole(0),
            may_stop: true,
            inputs: vec![input],
            partitions: 0,
        };
        Action::Assign {
            worker: WorkerId(0),
            assignment,
        }
    }

    #[test]
    fn only_the_first_assignment_grows_with_the_stage_that_it_reads() {
        let addresses = Arc::new(
            (0..500)
                .map(|id| (WorkerId(id), format!("host-{id}:7000")))
                .collect(),
        );
        let mut codec = OrderCodec::default();
        let mut size = |action| {
            postcard::to_stdvec(&codec.pack(action, &addresses))
                .unwrap()
                .len()
        };
        let many = sources((0..100_000).map(|task| task % 500));
        assert!(size(assign(0, many.clone(), Vec::new())) > 200_000);
        assert!(size(assign(0, many.clone(), Vec::new())) < 45);

        let mut moved = many.to_vec();
        moved[70_000].worker = WorkerId(7);
        assert!(size(assign(0, moved.into(), Vec::new())) < 55);
    }

    proptest! {
        #[test]
        fn actions_arrive_as_they_were_sent(steps in vec((0..3u32, vec(0..2u64, 3..5), 0..2u8), 1..30)) {
            let mut packer = OrderCodec::default();
            let mut unpacker = OrderCodec::default();
            for (stage, workers, result) in steps {
                let action = match stage {
                    0 => assign(stage, sources(workers), Vec::new()),
                    1 => assign(stage, Arc::default(), vec![vec![result]]),
                    _ => Action::Forget { worker: WorkerId(0), job: JobId(result.into()) },
                };
                let bytes = postcard::to_stdvec(&packer.pack(action.clone(), &Addresses::default())).unwrap();
                prop_assert_eq!(unpacker.unpack(postcard::from_bytes(&bytes).unwrap()), action);
            }
        }
    }
}

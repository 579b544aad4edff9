//! Which stages must keep their outputs, and which must remake the lost ones.
//!
//! Demand runs backwards from the tasks that have no winner yet. So a lost output is remade through
//! its lineage, but only if an unfinished task still depends on it.

use alloc::vec::Vec;

use crate::StagePlan;

/// All that the rest of a job needs to know of one stage. It seldom changes, so most events cost
/// nothing for each stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    pub all_won: bool,
    pub all_available: bool,
    /// Some of its tasks want a slot, or it has yet to be planned.
    pub wants_slots: bool,
    /// Some of its tasks have winners whose outputs cannot be read.
    pub misses_outputs: bool,
    /// Some worker runs one of its tasks, or holds one of its outputs.
    pub is_in_use: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    /// Some later task may yet read the stage's outputs, so they are kept.
    pub is_needed: bool,
    /// Some later task waits for a slot, so the outputs that are missing are remade. A task that is
    /// running asks for nothing: it may have fetched them already, and is queued again if not.
    pub is_wanted: bool,
}

/// Works out every stage's demand from that of the stages that read it.
pub fn of_stages(plans: &[StagePlan], standings: &[Standing]) -> Vec<Demand> {
    let own_demand = |standing: &Standing| Demand {
        is_needed: !standing.all_won,
        is_wanted: !standing.all_won,
    };
    let mut demands: Vec<Demand> = standings.iter().map(own_demand).collect();
    for (reader, plan) in plans.iter().enumerate().rev() {
        let may_run = demands[reader].is_needed && !standings[reader].all_available;
        let waits = demands[reader].is_wanted && standings[reader].wants_slots;
        for edge in &plan.inputs {
            let input = &mut demands[edge.stage as usize];
            input.is_needed |= may_run;
            input.is_wanted |= waits;
        }
    }
    demands
}

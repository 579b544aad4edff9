//! Flows: typed, lazy pipelines of closures, each of which runs as one job of several stages.
//!
//! A function gets a [`Flow`], takes [`Data`] from its sources, and returns the [`Ending`] that
//! writes the result. It computes nothing itself. Every process of a run calls it to get the same
//! graph of stages, which a [`Pipeline`] then runs a task at a time.
//!
//! The steps between two shuffles are compiled into one loop. Items may borrow from the input, for
//! the lifetime `'a` that all of a flow's types have, so most flows allocate nothing for an item.
//! But no step can keep one:
//!
//! ```compile_fail,E0521
//! mr_flow::Pipeline::new(|flow| {
//!     let kept = std::sync::Mutex::new(Vec::new());
//!     let lines = flow.lines().map(move |line| kept.lock().unwrap().push(line));
//!     Ok(lines.count().write_lines())
//! });
//! ```

// A `&mut` closure is called through a function of `core` that may not be inlined. So the steps pass on
// a new closure, which can be marked.
#![allow(clippy::redundant_closure)]

mod branch;
mod data;
mod flow;
mod item;
mod key;
mod labels;
mod lend;
mod ops;
mod pipeline;
mod row_type;
mod source;
mod steps;
mod stretch;
mod work;

pub use data::Data;
pub use flow::{Flow, Side};
pub use item::{Item, OwnedItem};
pub use key::{FlowKey, KeyReader};
pub use mr_job::engine::Pace;
pub use ops::{Ending, Group};
pub use pipeline::Pipeline;
pub use steps::{Next, Steps, Unchanged};

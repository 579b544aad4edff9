//! What the processes of an `mr` cluster say to each other, and how they find the leader.
//!
//! Every stream starts with a [greeting](greet). The side that connected then sends requests one
//! after another: a [`Request`] to a coordinator, a [`ShuffleRequest`] to a worker.

mod blocking;
mod client;
mod cluster;
mod error;
mod greeting;
mod held;
mod messages;
mod orders;
mod spec;
pub mod stored;

pub use blocking::blocking;
pub use client::Client;
pub use cluster::{Cluster, Leader};
pub use error::{Error, Remote, failure_of};
pub use greeting::{answer, greet};
pub use held::{FetchError, HeldOutput};
pub use messages::{Claim, Credit, Distance, Fetch, Request, ShuffleRequest, Unserved, Update};
pub use orders::{Addresses, OrderCodec, PackedOrder};
pub use spec::{
    Code, Executable, Fingerprint, JobSpec, Naming, Python, SideFile, Submission, TaskResult,
    file_list,
};

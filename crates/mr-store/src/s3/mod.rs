//! The store of S3 and of servers that speak its protocol.

mod client;
mod inputs;
mod objects;
mod outputs;
mod upload;

pub(crate) struct S3;

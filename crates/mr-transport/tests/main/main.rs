//! Tests of the public API.

mod framing;
mod memory;
mod net;
mod secret;

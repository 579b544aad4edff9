//! The mr transport over QUIC.

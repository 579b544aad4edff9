//! The mr transport over TCP with mutual TLS.

//! The transport trait of mr, with its TLS identity and an in-memory transport.

//! The messages between the processes of an mr cluster.

//! Inputs, outputs and the journal of mr, on files or object storage.

//! Paths, permissions and stores, through the command line.

//! The mr worker: runs tasks, serves and fetches partitions.

//! The data path of mr: read, combine, partition, sort, spill, merge.

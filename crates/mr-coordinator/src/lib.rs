//! The mr coordinator: drives mr-core with a clock, connections and a journal.

//! A MapReduce scheduler as a pure state machine: events in, actions out.

//! A seeded fault simulator for the mr-core scheduler.

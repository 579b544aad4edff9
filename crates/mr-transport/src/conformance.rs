//! The checks that every transport must pass.

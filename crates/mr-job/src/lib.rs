//! What the author of an mr job implements.

//! Cutting the input into the splits of map tasks.

mod piece;
mod plan;

pub use piece::{Piece, PieceKind, Split};
pub use plan::{PlanError, Slots, Splitting, plan};

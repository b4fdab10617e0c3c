//! Moving values without looking at them. Everything here works by element size, so every bit
//! pattern survives.

mod block;
mod concat;
mod lookup;
mod nearby;
mod non_zero;
mod shuffle;
mod transfer;
mod triangle;

pub use concat::concatenate;
pub use lookup::{BadIndex, Indices, Lookup};
pub use non_zero::{count_set, find_set};
pub(super) use transfer::copy_box;
pub use transfer::{Stride, Transfer};
pub use triangle::keep_triangle;

//! Parses PyTorch's files, and no more.

mod archive;
mod checkpoint;
mod identify;
mod pickle;
pub mod pt2;
mod saved;
mod scalar_type;
mod state;

pub use self::checkpoint::Checkpoint;
pub use self::identify::{Identified, identify};
pub use self::saved::SavedTensor;
pub use self::scalar_type::ScalarType;

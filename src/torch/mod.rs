//! Parses PyTorch's files, and no more.

mod archive;
mod arrays;
mod checkpoint;
mod identify;
mod listed;
mod pickle;
pub mod pt2;
mod saved;
mod scalar_type;
pub mod script;
mod state;

pub use self::checkpoint::Checkpoint;
pub use self::identify::{Identified, identify};
pub use self::listed::{Listed, Tensors};
pub use self::saved::SavedTensor;
pub use self::scalar_type::ScalarType;

/// The name of an item of a model's result, or of the part of it at `path`.
pub fn output_path(path: &str, key: Option<&str>, position: usize) -> String {
    match (key, path) {
        (Some(key), _) => script::join(path, key),
        (None, "") => format!("output_{position}"),
        (None, _) => format!("{path}.{position}"),
    }
}

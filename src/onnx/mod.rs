//! ONNX files, in and out.

mod conditions;
mod file;
mod notes;
mod outline;
mod proto;
mod read;
mod skeleton;
mod tensor;
mod write;

pub use self::file::{ExternalData, Written, write};
pub use self::notes::Notes;
pub use self::outline::outline;
pub use self::read::{Defaults, Model, OnnxInfo, OtherValue, Role, Stated, check_attributes};

/// The producer that our own files name.
const PRODUCER: &str = env!("CARGO_PKG_NAME");
/// A key in the graph's metadata. It marks a file of ours in which two sizes with one name may
/// differ, as they may in its source.
const NAMESAKES_KEY: &[u8] = b"lowtorch.sizes_with_one_name";

//! ONNX files, in and out.

mod file;
mod outline;
mod proto;
mod read;
mod skeleton;
mod tensor;
mod write;

pub use self::file::{ExternalData, Written, write};
pub use self::outline::outline;
pub use self::read::{Model, Stated};

/// The producer that our own files name.
const PRODUCER: &str = env!("CARGO_PKG_NAME");

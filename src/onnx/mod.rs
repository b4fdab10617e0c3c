//! ONNX files, in and out.

mod file;
mod proto;
mod read;
mod skeleton;
mod tensor;
mod write;

pub use self::file::{Written, write};
pub use self::read::{Model, Stated};

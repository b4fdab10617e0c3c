//! Converts PyTorch models to ONNX and runs them. `docs/architecture.md` is the map.

pub mod api;
pub mod buffer;
pub mod build;
pub mod decompose;
pub mod error;
pub mod exec;
pub mod graph;
pub mod host;
pub mod lower;
pub mod onnx;
pub mod ops;
pub mod opset;
pub mod optimize;
mod sorting;
pub mod tensor;
pub mod torch;
#[cfg(target_arch = "wasm32")]
mod wasm;

pub use lowtorch_kernels as kernels;

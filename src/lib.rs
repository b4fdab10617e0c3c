//! Converts PyTorch models to ONNX and runs them. `docs/architecture.md` is the map.

pub mod kernels;

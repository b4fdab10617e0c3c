//! onnxruntime's own operators. Most are in the domain `com.microsoft`.

pub mod norms;

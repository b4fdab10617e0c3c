//! onnxruntime's own operators. Most are in the domain `com.microsoft`.

pub mod experts;
pub mod grouped_attention;
pub mod low_bit;
pub mod norms;
pub mod rotary;

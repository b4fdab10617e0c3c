//! onnxruntime's own operators. Most are in the domain `com.microsoft`.

pub mod activations;
pub mod encoder;
pub mod experts;
pub mod fused;
pub mod grouped_attention;
pub mod integer_products;
pub mod low_bit;
pub mod multi_head;
pub mod norms;
mod operands;
pub mod plain;
pub mod qlinear;
pub mod quantized_lstm;
pub mod rotary;

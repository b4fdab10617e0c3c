//! The operators of models that were quantised, optimised for mobile, or written for ONNX.
//!
//! Those of `quantized` and `prepacked` have no schema here, and take their arguments by position.
//! A packed object is the tuple that PyTorch pickles for it, and a quantised weight is the tuple of
//! its integers, scales, zero points and perhaps axis.

pub mod mobile;
pub mod onnx;
pub mod pt2e;
pub mod qparams;
pub mod quantized;
pub mod quantized_layers;
pub mod torchao;

pub const FAMILIES: super::Families = &[
    mobile::RULES,
    onnx::RULES,
    pt2e::RULES,
    quantized::RULES,
    quantized_layers::RULES,
    torchao::RULES,
];

use crate::lower::param::parts_of;
use crate::lower::registry::known;
use crate::lower::rules::prelude::*;

/// Calls a float operator on the values of tensors, quantised or not.
fn in_floats(operator: &str, arguments: &[Value]) -> Result<Val> {
    let found = known(&format!("aten::{operator}"))?;
    let mut plain =
        |leaf: &Value| Ok(leaf.as_tensor().map_or(leaf.clone(), |x| tensor(x.parts().re)));
    let arguments = arguments.iter().map(|value| Ok(("", value.map_leaves(&mut plain)?)));
    Ok(parts_of(&found.call(arguments.collect::<Result<_>>()?)?)?.re)
}

fn tensor(x: Val) -> Value {
    Value::Tensor(Tensor::new(x))
}

fn unknown_packing<T>() -> Result<T> {
    bail!(
        Unsupported,
        "its weights are packed in an unknown way. Save the model again with PyTorch 1.13 or later"
    )
}

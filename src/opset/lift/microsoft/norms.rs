//! Layer and RMS norms, with the residual sum in front of them.

use crate::build::{Val, emit, emit_many};
use crate::decompose::wide;
use crate::error::Result;
use crate::graph::{Op, attrs};
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;
use crate::tensor::DType;

pub const OPERATORS: Definitions = &[
    ("SimplifiedLayerNormalization", simplified),
    ("com.microsoft::SkipLayerNormalization", skip_layer_norm),
    ("com.microsoft::SkipSimplifiedLayerNormalization", skip_simplified),
];

/// This is the default epsilon of the forms with a skip.
const SKIP_EPSILON: f64 = 1e-12;

fn inverse_root_mean_square(x: Val, axis: i64, epsilon: f64) -> Val {
    let axes: Vec<i64> = (x.axis(axis)..x.rank()).collect();
    (wide(x).square().mean(&axes, true) + epsilon).sqrt().reciprocal().cast(DType::F32)
}

fn rms_norm(x: Val, scale: Val, axis: i64, epsilon: f64) -> Val {
    emit(Op::RMSNormalization, attrs!(axis = axis, epsilon = epsilon), &[x, scale])
}

fn simplified(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.input(0);
    let axis = node.int("axis", -1);
    let epsilon = node.float("epsilon", 1e-5);
    Ok(vec![rms_norm(x, node.input(1), axis, epsilon), inverse_root_mean_square(x, axis, epsilon)])
}

/// The input, the skip and any bias, added up in that order.
fn residual_sum(node: &Foreign, bias: usize) -> Val {
    let sum = wide(node.input(0)) + wide(node.input(1));
    node.optional(bias).map_or(sum, |bias| sum + wide(bias))
}

fn skip_layer_norm(node: &Foreign) -> Result<Vec<Val>> {
    let sum = residual_sum(node, 4);
    let inputs = [Some(sum), node.optional(2).map(wide), node.optional(3).map(wide)];
    let attrs = attrs!(epsilon = node.float("epsilon", SKIP_EPSILON));
    let norm = emit_many(Op::LayerNormalization, attrs, &inputs, 3);
    let dtype = node.input(0).dtype();
    Ok(vec![norm[0].cast(dtype), norm[1], norm[2], sum.cast(dtype)])
}

fn skip_simplified(node: &Foreign) -> Result<Vec<Val>> {
    let sum = residual_sum(node, 3);
    let epsilon = node.float("epsilon", SKIP_EPSILON);
    let inverse = inverse_root_mean_square(sum, -1, epsilon);
    let norm = rms_norm(sum, wide(node.input(2)), -1, epsilon);
    let dtype = node.input(0).dtype();
    Ok(vec![norm.cast(dtype), inverse.full_like(0), inverse, sum.cast(dtype)])
}

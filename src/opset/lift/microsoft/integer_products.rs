//! Products of integer matrices, with the scales that bring their sums back to floats.

use super::operands::grid_at;
use crate::build::{Val, emit_many};
use crate::decompose::wide;
use crate::error::{Result, ensure};
use crate::graph::{Op, attrs};
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;
use crate::tensor::DType;

pub const OPERATORS: Definitions = &[
    ("com.microsoft::DynamicQuantizeMatMul", dynamic_matmul),
    ("com.microsoft::MatMulIntegerToFloat", matmul_to_float),
    ("com.microsoft::MatMulInteger16", matmul_16),
    ("com.microsoft::QGemm", gemm),
];

fn sums([left, right]: [Val; 2], [left_zero, right_zero]: [Option<Val>; 2]) -> Val {
    emit_many(Op::MatMulInteger, attrs!(), &[Some(left), Some(right), left_zero, right_zero], 1)[0]
}

/// The executor computes this form in one kernel.
pub fn scaled_product(factors: [Val; 2], zero_points: [Option<Val>; 2], scale: Val) -> Val {
    sums(factors, zero_points).cast(DType::F32) * scale
}

/// Quantises the floats `x` over their whole range, and multiplies them by quantised weights.
pub fn dynamic_product(x: Val, weights: Val, scale: Val, zero_point: Option<Val>) -> Val {
    let quantized = emit_many(Op::DynamicQuantizeLinear, attrs!(), &[Some(x)], 3);
    scaled_product([quantized[0], weights], [Some(quantized[2]), zero_point], quantized[1] * scale)
}

fn with_bias(product: Val, bias: Option<Val>, dtype: DType) -> Result<Vec<Val>> {
    Ok(vec![bias.map_or(product, |bias| product + wide(bias)).cast(dtype)])
}

fn dynamic_matmul(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.input(0);
    let product = dynamic_product(wide(x), node.input(1), wide(node.input(2)), node.optional(3));
    with_bias(product, node.optional(4), x.dtype())
}

fn matmul_to_float(node: &Foreign) -> Result<Vec<Val>> {
    let zero_points = [node.optional(4).map(|zero| zero.reshape(&[])), node.optional(5)];
    let scales = [2, 3].map(|position| wide(node.input(position)));
    // onnxruntime then scales the bias too, against its documents.
    let is_by_column = scales[0].rank() == 1 && scales[1].numel() == 1;
    ensure!(
        node.optional(6).is_none() || scales[0].numel() == 1 || is_by_column,
        Unsupported,
        "a bias is not supported where the left factor has several scales"
    );
    let scale = scales[0] * scales[1];
    let product = scaled_product([node.input(0), node.input(1)], zero_points, scale);
    with_bias(product, node.optional(6), node.input(2).dtype())
}

fn matmul_16(node: &Foreign) -> Result<Vec<Val>> {
    Ok(vec![sums([node.input(0), node.input(1)], [None, None])])
}

fn gemm(node: &Foreign) -> Result<Vec<Val>> {
    let matrix = |position, transposes| {
        let x = node.ranked(position, 2..=2);
        x.map(|x| if node.attrs.flag(transposes) { x.transposed() } else { x })
    };
    let left = grid_at(node, [1, 2], node.input(0).dtype())?;
    let factors = [matrix(0, "transA")?, matrix(3, "transB")?];
    let sums = sums(factors, [Some(left.zero), node.optional(5)]);
    let biased = node.optional(6).map_or(sums, |bias| sums + bias);
    let scale = left.scale * node.float("alpha", 1.0) * wide(node.input(4));
    let floats = biased.cast(DType::F32) * scale;
    ensure!(
        node.optional(7).is_some() == node.optional(8).is_some(),
        Unsupported,
        "its result needs both a scale and a zero point, or neither"
    );
    Ok(vec![match node.optional(8) {
        Some(zero_point) => grid_at(node, [7, 8], zero_point.dtype())?.quantize(floats),
        None => floats,
    }])
}

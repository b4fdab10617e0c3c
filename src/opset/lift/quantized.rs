//! Linear quantisation, and the products of quantised tensors.

use super::{Defined, Foreign, wide};
use crate::build::{Val, emit};
use crate::error::{Result, ensure};
use crate::graph::Op;
use crate::tensor::DType;

pub fn define(node: &Foreign) -> Defined {
    let (x, input) = (node.input(0), |position| node.input(position));
    Ok(Some(vec![match node.name {
        "QuantizeLinear" => {
            let precision = node.dtype("precision", input(1).dtype())?;
            let precision = if precision.is_float() { precision } else { DType::F32 };
            let dtype = node
                .optional(2)
                .map_or(node.dtype("output_dtype", DType::U8), |zero| Ok(zero.dtype()))?;
            let steps = x.cast(precision) / spread(node, input(1)).cast(precision);
            quantize(wide(steps), node.optional(2).map(|zero| spread(node, zero)), dtype)?
        }
        "DequantizeLinear" => {
            let steps = x.centred(node.optional(2).map(|zero| spread(node, zero)), DType::F32);
            (steps * spread(node, input(1)).cast(DType::F32))
                .cast(node.dtype("output_dtype", input(1).dtype())?)
        }
        "DynamicQuantizeLinear" => {
            let (low, high) =
                (x.amin(&x.all_axes(), false).minimum(0), x.amax(&x.all_axes(), false).maximum(0));
            let scale = (high - low).fill_where(high.equal(low), 255) / 255.0;
            let zero = quantize(-low / scale, None, DType::U8)?;
            return Ok(Some(vec![quantize(x / scale, Some(zero), DType::U8)?, scale, zero]));
        }
        "MatMulInteger" => product(x, node.optional(2), input(1), node.optional(3)),
        "QLinearMatMul" => {
            let sums = product(x, node.optional(2), input(3), node.optional(5));
            requantize(node, sums, wide(per_row(input(1))) * wide(input(4)))?
        }
        "ConvInteger" => convolution(node, node.optional(2), input(1), node.optional(3)),
        "QLinearConv" => {
            let sums = convolution(node, node.optional(2), input(3), node.optional(5));
            let per_channel = |values: Val| values.ravel().align(1, x.rank());
            requantize(
                node,
                node.optional(8).map_or(sums, |bias| sums + per_channel(bias)),
                input(1) * per_channel(input(4)),
            )?
        }
        _ => return Ok(None),
    }]))
}

/// Shapes a scale or a zero point so that it broadcasts against the first input.
fn spread(node: &Foreign, parameter: Val) -> Val {
    let (x, axis) = (node.input(0), node.int("axis", 1));
    match node.int("block_size", 0) {
        _ if parameter.numel() == 1 => parameter.reshape(&[]),
        ..=0 => parameter.align(x.axis(axis), x.rank()),
        block => {
            parameter.repeat_each(axis, parameter.size(axis) * block).narrow(axis, 0, x.size(axis))
        }
    }
}

fn quantize(steps: Val, zero: Option<Val>, dtype: DType) -> Result<Val> {
    ensure!(dtype.is_integer(), Unsupported, "quantising to {dtype} is not supported");
    Ok(steps.to_levels(zero, dtype))
}

fn requantize(node: &Foreign, sums: Val, scale: Val) -> Result<Val> {
    quantize(
        sums.cast(DType::F32) * (scale / wide(node.input(6))),
        node.optional(7),
        node.input(7).dtype(),
    )
}

fn per_row(parameter: Val) -> Val {
    if parameter.rank() == 1 && parameter.numel() != 1 { parameter.unsqueeze(1) } else { parameter }
}

fn product(a: Val, a_zero: Option<Val>, b: Val, b_zero: Option<Val>) -> Val {
    a.centred(a_zero.map(per_row), DType::I32).matmul(b.centred(b_zero, DType::I32))
}

/// In float64, which holds every sum exactly, since Conv takes no integers.
fn convolution(node: &Foreign, x_zero: Option<Val>, weight: Val, weight_zero: Option<Val>) -> Val {
    let weight =
        weight.centred(weight_zero.map(|zero| zero.ravel().align(0, weight.rank())), DType::F64);
    emit(Op::Conv, node.attrs.clone(), &[node.input(0).centred(x_zero, DType::F64), weight])
        .cast(DType::I32)
}

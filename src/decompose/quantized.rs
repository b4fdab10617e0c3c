//! Linear quantisation, and the products of quantised tensors.

use super::{Inputs, wide};
use crate::build::{Val, emit};
use crate::error::Result;
use crate::graph::attributes::{Conv, Quantization, Quantize};
use crate::graph::infer::stated_dtype;
use crate::graph::{Op, attrs};
use crate::tensor::DType;

/// Shapes a scale or a zero point so that it broadcasts against `x`.
fn spread(quantization: &Quantization, x: Val, parameter: Val) -> Val {
    let axis = quantization.axis;
    match quantization.block_size {
        _ if parameter.numel() == 1 => parameter.reshape(&[]),
        ..=0 => parameter.align(x.axis(axis), x.rank()),
        block => {
            let repeated = parameter.repeat_each(axis, parameter.size(axis) * block);
            repeated.narrow(axis, 0, x.size(axis))
        }
    }
}

pub fn quantize(quantize: &Quantize, inputs: Inputs) -> Result<Val> {
    let x = inputs.required(0);
    let spread = |parameter| spread(&quantize.quantization, x, parameter);
    let scale = spread(inputs.required(1));
    let zero_point = inputs.optional(2);
    let precision = stated_dtype(quantize.precision, scale.dtype())?;
    let precision = if precision.is_float() { precision } else { DType::F32 };
    let dtype = match zero_point {
        Some(zero_point) => zero_point.dtype(),
        None => stated_dtype(quantize.quantization.output_dtype, DType::U8)?,
    };
    let steps = wide(x.cast(precision) / scale.cast(precision));
    let zero_point = zero_point.map(|zero| spread(zero.cast(steps.dtype())));
    if dtype.is_minifloat() {
        let shifted =
            steps.centred(zero_point.map(|zero| -zero.cast(steps.dtype())), steps.dtype());
        return Ok(emit(Op::Cast, attrs!(to = dtype, saturate = quantize.saturate), &[shifted]));
    }
    Ok(steps.to_levels(zero_point, dtype))
}

pub fn dequantize(quantization: &Quantization, inputs: Inputs) -> Result<Val> {
    let levels = inputs.required(0);
    let spread = |parameter| spread(quantization, levels, parameter);
    let scale = spread(inputs.required(1));
    let zero_point = inputs.optional(2).filter(|zero| zero.uniform_value() != Some(0.0));
    let steps = levels.centred(zero_point.map(|zero| spread(zero.cast(DType::F32))), DType::F32);
    let dtype = stated_dtype(quantization.output_dtype, scale.dtype())?;
    Ok((steps * scale.cast(DType::F32)).cast(dtype))
}

pub fn dynamic_quantize(x: Val) -> Vec<Val> {
    let low = x.amin(&x.all_axes(), false).minimum(0);
    let high = x.amax(&x.all_axes(), false).maximum(0);
    let scale = (high - low).fill_where(high.equal(low), 255) / 255.0;
    let zero_point = (-low / scale).to_levels(None, DType::U8);
    vec![(x / scale).to_levels(Some(zero_point), DType::U8), scale, zero_point]
}

pub fn matmul_integer(inputs: Inputs) -> Val {
    product(inputs.required(0), inputs.optional(2), inputs.required(1), inputs.optional(3))
}

pub fn qlinear_matmul(inputs: Inputs) -> Val {
    let sums =
        product(inputs.required(0), inputs.optional(2), inputs.required(3), inputs.optional(5));
    requantize(inputs, sums, wide(per_row(inputs.required(1))) * wide(inputs.required(4)))
}

pub fn conv_integer(conv: &Conv, inputs: Inputs) -> Val {
    let x = inputs.required(0);
    convolution(conv, x, inputs.optional(2), inputs.required(1), inputs.optional(3))
}

pub fn qlinear_conv(conv: &Conv, inputs: Inputs) -> Val {
    let x = inputs.required(0);
    let sums = convolution(conv, x, inputs.optional(2), inputs.required(3), inputs.optional(5));
    let per_channel = |values: Val| values.ravel().align(1, x.rank());
    let biased = inputs.optional(8).map_or(sums, |bias| sums + per_channel(bias));
    requantize(inputs, biased, wide(inputs.required(1)) * per_channel(wide(inputs.required(4))))
}

/// Brings sums whose steps are `scale` onto the output's grid of a QLinear operator.
fn requantize(inputs: Inputs, sums: Val, scale: Val) -> Val {
    let zero_point = inputs.required(7);
    let steps = sums.cast(DType::F32) * (scale / wide(inputs.required(6)));
    steps.to_levels(Some(zero_point), zero_point.dtype())
}

fn per_row(parameter: Val) -> Val {
    if parameter.rank() == 1 && parameter.numel() != 1 { parameter.unsqueeze(1) } else { parameter }
}

fn product(a: Val, a_zero: Option<Val>, b: Val, b_zero: Option<Val>) -> Val {
    a.centred(a_zero.map(per_row), DType::I32).matmul(b.centred(b_zero, DType::I32))
}

/// Conv takes no integers, so this computes in float64, which holds every sum exactly.
fn convolution(
    conv: &Conv,
    x: Val,
    x_zero: Option<Val>,
    weights: Val,
    weights_zero: Option<Val>,
) -> Val {
    let weights_zero = weights_zero.map(|zero| zero.ravel().align(0, weights.rank()));
    let operands = [x.centred(x_zero, DType::F64), weights.centred(weights_zero, DType::F64)];
    let window = &conv.window;
    let mut attrs = attrs!(auto_pad = window.auto_pad, group = conv.group);
    let lists =
        [("dilations", &window.dilations), ("pads", &window.pads), ("strides", &window.strides)];
    for (name, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
        attrs = attrs.with(name, list.clone().into());
    }
    emit(Op::Conv, attrs, &operands).cast(DType::I32)
}

//! The operators of quantisation-aware training, which round floats to a grid and leave them
//! floats.

use crate::lower::affine::{Affine, LEVEL_TYPES, Limits, holds};
use crate::lower::param::Outcome;
use crate::lower::rules::deployed::qparams::observed;
use crate::lower::rules::prelude::*;

/// The values on the grid, and where they needed no clamping. Without an axis there is one scale.
fn on_grid(x: Val, scale: Val, zero_point: Val, axis: Option<i64>, limits: Limits) -> (Val, Val) {
    let scale = scale.cast(DType::F32);
    let wide = x.dtype().widened();
    let spread = |own: Val| {
        axis.map_or_else(|| own.reshape(&[]), |axis| own.align(axis, x.rank())).cast(wide)
    };
    let steps = x.cast(wide) * spread(scale.reciprocal());
    let zero = spread(zero_point.cast(DType::F32));
    let is_whole = !zero_point.dtype().is_float();
    let level = if is_whole { steps.round() + zero } else { (steps + zero).round() };
    let clamped = level.clip(limits[0], limits[1]);
    let values = match LEVEL_TYPES.into_iter().find(|&dtype| holds(dtype, limits)) {
        Some(dtype) if is_whole && wide == DType::F32 => {
            let affine = match axis {
                Some(axis) => Affine::per_axis(scale, Some(zero_point), axis),
                None => Affine::per_tensor(scale, Some(zero_point)),
            };
            affine.dequantize(affine.quantize(x, wide, limits, dtype), limits, x.dtype())
        }
        _ => ((clamped - zero) * spread(scale)).cast(x.dtype()),
    };
    (values, clamped.equal(level))
}

/// The result of `on_grid` where `is_on`, and else `x` as it is.
fn switched(is_on: Val, x: Val, (values, mask): (Val, Val)) -> (Val, Val) {
    let is_on = is_on.reshape(&[]).greater(0);
    (is_on.choose(values, x), mask | !is_on)
}

rules!(
    #[lowers(
        "aten::fake_quantize_per_tensor_affine",
        "aten::fake_quantize_per_tensor_affine_cachemask",
        "aten::_fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
        "aten::_fake_quantize_learnable_per_tensor_affine",
        "aten::fake_quantize_per_channel_affine",
        "aten::fake_quantize_per_channel_affine_cachemask",
        "aten::_fake_quantize_learnable_per_channel_affine",
        "quantized_decomposed::fake_quant_per_channel"
    )]
    fn fake_quantize(
        x: Val,
        scale: Val,
        zero_point: Val,
        axis: Option<Axis>,
        fake_quant_enabled: Option<AsIs>,
        quant_min: f64,
        quant_max: f64,
        _grad_factor: Value,
        name: Called,
    ) -> Result<Value> {
        let zero_point = if name.contains("learnable") {
            zero_point.round().clip(quant_min, quant_max).cast(DType::I32)
        } else if name.starts_with("fake_quantize_per_channel") {
            zero_point
        } else {
            zero_point.cast(DType::I32)
        };
        let results = on_grid(x, scale, zero_point, axis, [quant_min, quant_max]);
        let (values, mask) = fake_quant_enabled.map_or(results, |on| switched(on, x, results));
        if name.contains("cachemask") { (values, mask).into_value() } else { values.into_value() }
    }

    #[lowers(
        "aten::fake_quantize_per_tensor_affine_cachemask_backward",
        "aten::fake_quantize_per_channel_affine_cachemask_backward"
    )]
    fn backward(grad: Val, mask: Val) -> Val {
        grad * mask.cast(grad.dtype())
    }

    /// Even with a frozen observer, PyTorch fits the scale to the observed range on every call.
    #[lowers(
        "aten::fused_moving_avg_obs_fake_quant",
        "aten::_fused_moving_avg_obs_fq_helper",
        "aten::_fused_moving_avg_obs_fq_helper_functional"
    )]
    fn observe_and_fake_quantize(
        x: Val,
        observer_on: Scalar,
        fake_quant_on: Scalar,
        running_min: AsIs,
        running_max: AsIs,
        scale: Tensor,
        zero_point: Tensor,
        _averaging_const: Value,
        quant_min: f64,
        quant_max: f64,
        ch_axis: i64,
        per_row_fake_quant: bool,
        symmetric_quant: bool,
        name: Called,
    ) -> Result<Value> {
        let (Some(0.0), Some(is_on), Some(lows), Some(highs)) = (
            observer_on.known(),
            fake_quant_on.known(),
            running_min.as_tensor(),
            running_max.as_tensor(),
        ) else {
            bail!(
                Unsupported,
                "its observer is not frozen. Call \
                 model.apply(torch.ao.quantization.disable_observer), and export again"
            )
        };
        let limits = [quant_min, quant_max];
        let mut parameters = [&scale, &zero_point].map(|own| own.parts().re);
        let mut results = (x, Val::full(&x.shape(), true, DType::Bool));
        if is_on != 0.0 {
            let ranges = lows.numbers().zip(highs.numbers());
            let fitted: Vec<[f64; 2]> =
                ranges.map(|(low, high)| observed(low, high, limits, symmetric_quant)).collect();
            for (index, own) in parameters.iter_mut().enumerate() {
                let numbers: Vec<f64> = fitted.iter().map(|pair| pair[index]).collect();
                *own = Val::numbers(&numbers, own.dtype()).reshape(&own.shape());
            }
            let axis = per_row_fake_quant.then(|| x.axis(ch_axis));
            results = on_grid(x, parameters[0], parameters[1].cast(DType::I32), axis, limits);
        }
        let (values, mask) = results;
        if name.ends_with("functional") {
            let [scale, zero_point] = parameters;
            return vec![values, mask, running_min, running_max, scale, zero_point].into_value();
        }
        for (buffer, new) in [scale, zero_point].iter().zip(parameters) {
            if buffer.parts().re != new {
                buffer.write(new)?;
            }
        }
        if name.ends_with("helper") { results.into_value() } else { values.into_value() }
    }
);

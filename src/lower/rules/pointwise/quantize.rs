//! The operators of quantisation-aware training, which round floats to a grid and leave them
//! floats.

use crate::lower::rules::prelude::*;

/// The values on the grid, and where they needed no clamping.
fn on_grid(x: Val, scale: Val, zero_point: Val, least: f64, most: f64) -> (Val, Val) {
    let scale = scale.cast(DType::F32);
    let zero = zero_point.cast(DType::F32);
    let wide = x.dtype().widened();
    let scaled = x.cast(wide) * scale.reciprocal().cast(wide);
    let zero_wide = zero.cast(wide);
    let level = if zero_point.dtype().is_float() {
        (scaled + zero_wide).round()
    } else {
        scaled.round() + zero_wide
    };
    let clamped = level.clip(least, most);
    (((clamped - zero_wide) * scale.cast(wide)).cast(x.dtype()), clamped.equal(level))
}

rules!(
    #[lowers("aten::fake_quantize_per_tensor_affine_cachemask")]
    fn per_tensor_with_mask(
        x: Val,
        scale: Val,
        zero_point: Val,
        quant_min: f64,
        quant_max: f64,
    ) -> (Val, Val) {
        on_grid(
            x,
            scale.reshape(&[]),
            zero_point.reshape(&[]).cast(DType::I32),
            quant_min,
            quant_max,
        )
    }

    #[lowers("aten::fake_quantize_per_tensor_affine")]
    fn per_tensor(x: Val, scale: Val, zero_point: Val, quant_min: f64, quant_max: f64) -> Val {
        per_tensor_with_mask(x, scale, zero_point, quant_min, quant_max).0
    }

    #[lowers("aten::fake_quantize_per_channel_affine_cachemask")]
    fn per_channel_with_mask(
        x: Val,
        scale: Val,
        zero_point: Val,
        axis: Axis,
        quant_min: f64,
        quant_max: f64,
    ) -> (Val, Val) {
        on_grid(
            x,
            scale.align(axis, x.rank()),
            zero_point.align(axis, x.rank()),
            quant_min,
            quant_max,
        )
    }

    #[lowers(
        "aten::fake_quantize_per_tensor_affine_cachemask_backward",
        "aten::fake_quantize_per_channel_affine_cachemask_backward"
    )]
    fn backward(grad: Val, mask: Val) -> Val {
        grad * mask.cast(grad.dtype())
    }

    #[lowers("aten::fake_quantize_per_channel_affine")]
    fn per_channel(
        x: Val,
        scale: Val,
        zero_point: Val,
        axis: Axis,
        quant_min: f64,
        quant_max: f64,
    ) -> Val {
        per_channel_with_mask(x, scale, zero_point, axis, quant_min, quant_max).0
    }
);

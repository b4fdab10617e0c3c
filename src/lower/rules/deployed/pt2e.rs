//! The operators that PT2E quantisation leaves in an export.

use super::qparams::Extremes;
use crate::lower::affine::{Affine, limits_of};
use crate::lower::promote::promote_dtypes;
use crate::lower::rules::prelude::*;

/// Each row of `x` is a token, or has groups of `size` elements.
fn per_group(x: Val, scales: Val, zero_points: Option<Val>, size: Option<Dim>) -> Affine {
    let mut block = vec![Dim::Fixed(1); x.sizes_before(-1).len()];
    block.push(size.filter(|_| scales.numel() != x.size(0)).unwrap_or(x.size(-1)));
    let mut affine = Affine::per_block(x, scales, zero_points, &block);
    affine.shifts_first = true;
    affine
}

/// The types in which PyTorch gives a scale and a zero point.
fn as_recorded((scale, zero): (Val, Val), dtype: DType) -> (Val, Val) {
    (scale.cast(DType::F64), zero.cast(dtype).cast(DType::I64))
}

rules!(
    #[lowers("quantized_decomposed::quantize_per_tensor")]
    fn quantize_per_tensor(
        x: AsIs,
        scale: AsIs,
        zero_point: AsIs,
        quant_min: f64,
        quant_max: f64,
        dtype: DType,
    ) -> Val {
        let affine = Affine::per_tensor(scale, Some(zero_point));
        affine.quantize(x, DType::F32, [quant_min, quant_max], dtype)
    }

    #[lowers("quantized_decomposed::dequantize_per_tensor")]
    fn dequantize_per_tensor(
        x: AsIs,
        scale: AsIs,
        zero_point: AsIs,
        quant_min: f64,
        quant_max: f64,
        _dtype: Value,
        out_dtype: Option<DType>,
    ) -> Val {
        let affine = Affine::per_tensor(scale, Some(zero_point));
        affine.dequantize(x, [quant_min, quant_max], out_dtype.unwrap_or(DType::F32))
    }

    #[lowers("quantized_decomposed::quantize_per_channel")]
    fn quantize_per_channel(
        x: AsIs,
        scales: AsIs,
        zero_points: AsIs,
        axis: Axis,
        quant_min: f64,
        quant_max: f64,
        dtype: DType,
    ) -> Val {
        let affine = Affine::per_axis(scales, Some(zero_points), axis);
        affine.quantize(x, scales.dtype().widened(), [quant_min, quant_max], dtype)
    }

    #[lowers("quantized_decomposed::dequantize_per_channel")]
    fn dequantize_per_channel(
        x: AsIs,
        scales: AsIs,
        zero_points: Option<AsIs>,
        axis: Axis,
        quant_min: f64,
        quant_max: f64,
        _dtype: Value,
        out_dtype: Option<DType>,
    ) -> Val {
        let affine = Affine::per_axis(scales, zero_points, axis);
        affine.dequantize(x, [quant_min, quant_max], out_dtype.unwrap_or(DType::F32))
    }

    #[lowers(
        "quantized_decomposed::quantize_per_token",
        "quantized_decomposed::quantize_per_channel_group"
    )]
    fn quantize_per_group(
        x: AsIs,
        scales: AsIs,
        zero_points: AsIs,
        quant_min: f64,
        quant_max: f64,
        dtype: DType,
        group_size: Option<Dim>,
    ) -> Val {
        let affine = per_group(x, scales, Some(zero_points), group_size);
        let precision = promote_dtypes(x.dtype(), affine.scale_type());
        affine.quantize(x, precision, [quant_min, quant_max], dtype)
    }

    #[lowers(
        "quantized_decomposed::dequantize_per_token",
        "quantized_decomposed::dequantize_per_channel_group"
    )]
    fn dequantize_per_group(
        x: AsIs,
        scales: AsIs,
        zero_points: Option<AsIs>,
        quant_min: f64,
        quant_max: f64,
        _dtype: Value,
        group_size: Option<Dim>,
        output_dtype: DType,
    ) -> Val {
        let affine = per_group(x, scales, zero_points, group_size);
        affine.dequantize(x, [quant_min, quant_max], output_dtype)
    }

    #[lowers(
        "quantized_decomposed::choose_qparams",
        "quantized_decomposed::choose_qparams_symmetric"
    )]
    fn choose_per_tensor(
        x: AsIs,
        quant_min: f64,
        quant_max: f64,
        eps: f64,
        dtype: DType,
        name: Called,
    ) -> (Val, Val) {
        let extremes = Extremes::of(x.ravel(), &[0], true);
        let limits = [quant_min, quant_max];
        if name == "choose_qparams" {
            let scale = extremes.asymmetric_scale(limits).maximum(eps);
            return as_recorded((scale, extremes.zero_point(scale, limits, DType::F32)), dtype);
        }
        let scale = extremes.symmetric_scale(limits).maximum(eps);
        as_recorded((scale, scale.full_like(if dtype == DType::U8 { 128 } else { 0 })), dtype)
    }

    #[lowers("quantized_decomposed::choose_qparams_per_token")]
    fn choose_per_token(x: AsIs, dtype: DType) -> (Val, Val) {
        let x = if x.dtype() == DType::F16 { x.cast(DType::F32) } else { x };
        let extremes = Extremes::of(x, &[-1], true);
        let scale = extremes.rounded(extremes.magnitude().maximum(1e-5) / 127.0);
        as_recorded((scale, scale.full_like(0)), dtype)
    }

    #[lowers(
        "quantized_decomposed::choose_qparams_per_token_asymmetric",
        "quantized_decomposed::_choose_qparams_per_token_asymmetric_impl"
    )]
    fn choose_per_token_asymmetric(x: AsIs, _dtype: Value) -> (Val, Val) {
        let [least, most] = limits_of(DType::I8);
        let extremes = Extremes::of(x, &[-1], true);
        let scale = extremes.asymmetric_scale([least, most]).maximum(DType::F32.epsilon());
        let [low, high] = [extremes.low, extremes.high].map(|end| extremes.rounded(end / scale));
        let zero = ((low + least) + (high + most)).greater(0).choose(least - low, most - high);
        as_recorded((scale, extremes.rounded(zero).clip(least, most).round()), DType::I8)
    }

    #[lowers("quantized_decomposed::convert_element_type")]
    fn convert(x: AsIs, dtype: DType) -> Val {
        x.cast(dtype)
    }
);

//! Normalisation layers that keep no statistics, and normalised weights.

use super::arguments::wanted;
use crate::lower::rules::prelude::*;
use crate::lower::rules::reduce::norm::norm_except_dim;

/// The mean and the biased variance, which keep their axes.
pub fn moments(x: Val, axes: &[i64]) -> (Val, Val) {
    let mean = x.mean(axes, true);
    (mean, (x - mean).square().mean(axes, true))
}

pub fn inverse_deviation(variance: Val, eps: f64) -> Val {
    (variance + eps).sqrt().reciprocal()
}

/// A vector with a value for each channel, so that it broadcasts against `x` and has its dtype.
pub fn per_channel(values: Val, x: Val) -> Val {
    values.cast(x.dtype()).align(1, x.rank())
}

pub fn scale_channels(x: Val, weight: Option<Val>, bias: Option<Val>) -> Val {
    let scaled = weight.map_or(x, |weight| x * per_channel(weight, x));
    bias.map_or(scaled, |bias| scaled + per_channel(bias, x))
}

/// The weight and the bias for `count` channels, with neutral ones for those that are missing.
pub fn parameters(weight: Option<Val>, bias: Option<Val>, count: Dim, dtype: DType) -> [Val; 2] {
    [(weight, 1), (bias, 0)].map(|(given, neutral)| {
        given.map_or_else(|| Val::full(&[count], neutral, dtype), |given| given.cast(dtype))
    })
}

pub fn normalize_planes(x: Val, weight: Option<Val>, bias: Option<Val>, eps: f64) -> Val {
    let [weight, bias] = parameters(weight, bias, x.size(1), x.dtype());
    emit(Op::InstanceNormalization, attrs!(epsilon = eps), &[x, weight, bias])
}

/// The gradient of `x`, from that of `standard`, which is `x` less its mean over `axes`, times
/// `factor`.
pub fn standardize_backward(grad: Val, standard: Val, factor: Val, axes: &[i64]) -> Val {
    (grad - grad.mean(axes, true) - standard * (grad * standard).mean(axes, true)) * factor
}

/// The axes that a layer norm leaves apart, and those that it normalises over.
fn split_axes(x: Val, normalized_shape: &[Dim]) -> (Vec<i64>, Vec<i64>) {
    (0..x.rank()).partition(|&axis| axis < x.rank() - normalized_shape.len() as i64)
}

fn in_groups(x: Val, groups: Dim) -> Val {
    x.reshape(&[x.size(0), groups, x.size(1).floor_div(groups) * Dim::product(&x.sizes_from(2))])
}

rules!(
    #[lowers("aten::layer_norm")]
    #[with(First)]
    pub fn layer_norm(
        x: Val,
        normalized_shape: Vec<Dim>,
        weight: Option<Val>,
        bias: Option<Val>,
        eps: f64,
    ) -> Val {
        if x.numel() == 0 {
            return x;
        }
        let weight = weight.unwrap_or_else(|| Val::full(&normalized_shape, 1.0, x.dtype()));
        let attrs = attrs!(axis = -(normalized_shape.len() as i64), epsilon = eps);
        emit_many(Op::LayerNormalization, attrs, &[Some(x), Some(weight), bias], 1)[0]
    }

    #[lowers("aten::native_layer_norm")]
    #[with(First)]
    fn native_layer_norm(
        x: Val,
        normalized_shape: Vec<Dim>,
        weight: Option<Val>,
        bias: Option<Val>,
        eps: f64,
    ) -> Vec<Val> {
        let wide = x.cast(x.dtype().widened());
        let axes = split_axes(x, &normalized_shape).1;
        let (mean, variance) = if Dim::product(&normalized_shape) == 0 {
            (wide.sum(&axes, true), wide.sum(&axes, true) * f64::NAN)
        } else {
            moments(wide, &axes)
        };
        vec![
            layer_norm(x, normalized_shape, weight, bias, eps),
            mean.cast(x.dtype()),
            inverse_deviation(variance, eps).cast(x.dtype()),
        ]
    }

    #[lowers("aten::native_layer_norm_backward")]
    #[with(Common)]
    fn layer_norm_backward(
        grad: Val,
        x: Val,
        normalized_shape: Vec<Dim>,
        mean: AsIs,
        rstd: AsIs,
        weight: Option<Val>,
        _bias: Value,
        output_mask: Vec<bool>,
    ) -> Vec<Option<Val>> {
        let ((outer, inner), rstd) = (split_axes(x, &normalized_shape), rstd.cast(x.dtype()));
        let standard = (x - mean.cast(x.dtype())) * rstd;
        let of_input = standardize_backward(
            weight.map_or(grad, |weight| grad * weight),
            standard,
            rstd,
            &inner,
        );
        wanted(
            &[of_input, (grad * standard).sum(&outer, false), grad.sum(&outer, false)],
            &output_mask,
        )
    }

    #[lowers("aten::_fused_rms_norm")]
    fn fused_rms_norm(
        x: Val,
        normalized_shape: Vec<Dim>,
        weight: Option<Val>,
        eps: Option<f64>,
    ) -> (Val, Val) {
        let wide = x.cast(x.dtype().widened());
        let squares = wide.pow(2.0).mean(&split_axes(x, &normalized_shape).1, true);
        let root = (squares + eps.unwrap_or(wide.dtype().epsilon())).sqrt();
        let scaled = weight.map_or(wide / root, |weight| wide / root * weight.cast(wide.dtype()));
        (scaled.cast(x.dtype()), root.reciprocal())
    }

    #[lowers("aten::rms_norm")]
    fn rms_norm(x: Val, normalized_shape: Vec<Dim>, weight: Option<Val>, eps: Option<f64>) -> Val {
        let attrs = attrs!(
            axis = -(normalized_shape.len() as i64),
            epsilon = eps.unwrap_or(x.dtype().widened().epsilon())
        );
        let scale = weight.unwrap_or_else(|| Val::full(&normalized_shape, 1, x.dtype()));

        // ONNX's operator rounds a 16-bit result before it scales it, and reduces float64 in
        // float32.
        if x.dtype() != DType::F32 || scale.dtype() != DType::F32 {
            return fused_rms_norm(x, normalized_shape, weight, eps).0;
        }
        emit(Op::RMSNormalization, attrs, &[x, scale])
    }

    #[lowers("aten::native_group_norm")]
    #[with(Common)]
    fn native_group_norm(
        x: Val,
        weight: Option<AsIs>,
        bias: Option<AsIs>,
        _n: Dim,
        _c: Dim,
        _area: Dim,
        group: Dim,
        eps: f64,
    ) -> Vec<Val> {
        let (mean, variance) = moments(in_groups(x, group), &[2]);
        vec![
            group_norm(x, group, weight, bias, eps),
            mean.squeeze(2),
            inverse_deviation(variance, eps).squeeze(2),
        ]
    }

    #[lowers("aten::group_norm")]
    #[with(Common)]
    fn group_norm(
        x: Val,
        num_groups: Dim,
        weight: Option<AsIs>,
        bias: Option<AsIs>,
        eps: f64,
    ) -> Val {
        if x.numel() == 0 {
            return x;
        }
        if num_groups == x.size(1) {
            return normalize_planes(in_groups(x, num_groups), weight, bias, eps)
                .reshape(&x.shape());
        }
        scale_channels(
            normalize_planes(in_groups(x, num_groups), None, None, eps).reshape(&x.shape()),
            weight,
            bias,
        )
    }

    #[lowers("aten::native_group_norm_backward")]
    #[with(Common)]
    fn group_norm_backward(
        grad: Val,
        x: Val,
        mean: Val,
        rstd: Val,
        weight: Option<Val>,
        _n: Dim,
        _c: Dim,
        _area: Dim,
        group: Dim,
        output_mask: Vec<bool>,
    ) -> Vec<Option<Val>> {
        let rstd = rstd.unsqueeze(2);
        let others = x.axes_except(1);
        let standard = (in_groups(x, group) - mean.unsqueeze(2)) * rstd;
        let of_input = standardize_backward(
            in_groups(scale_channels(grad, weight, None), group),
            standard,
            rstd,
            &[2],
        );
        let of_weight = (grad * standard.reshape(&x.shape())).sum(&others, false);
        wanted(&[of_input.reshape(&x.shape()), of_weight, grad.sum(&others, false)], &output_mask)
    }

    #[lowers("aten::_weight_norm")]
    #[with(Common)]
    fn weight_norm(v: Val, g: Val, dim: i64) -> Val {
        v * (g / norm_except_dim(v, 2.0, dim))
    }

    #[lowers("aten::_weight_norm_interface")]
    fn weight_norm_interface(v: Val, g: Val, dim: Axis) -> (Val, Val) {
        let [wide, g] = [v, g].map(|x| x.cast(x.dtype().widened()));
        (weight_norm(wide, g, dim).cast(v.dtype()), norm_except_dim(wide, 2.0, dim))
    }

    #[lowers("aten::_weight_norm_interface_backward")]
    #[with(Common)]
    fn weight_norm_backward(grad: Val, v: Val, g: Val, norms: AsIs, dim: Axis) -> (Val, Val) {
        let norms = norms.cast(v.dtype());
        let others = v.axes_except(dim);
        let of_length = (grad * v).sum(&others, true) / norms;
        ((grad - v * (of_length / norms)) * (g / norms), of_length.reshape(&g.shape()))
    }
);

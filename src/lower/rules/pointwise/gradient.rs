//! The backward operators of activation functions.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, TAU};

use super::activation::{halves, is_tanh_approximation, plain_softplus};
use crate::lower::rules::prelude::*;

rules!(
    #[lowers("aten::threshold_backward")]
    #[with(Common)]
    fn threshold(grad: Val, x: Val, threshold: Scalar) -> Val {
        grad.fill_where(x.less_equal(threshold), 0)
    }

    #[lowers("aten::hardtanh_backward")]
    #[with(Common)]
    fn hardtanh(grad: Val, x: Val, min_val: Scalar, max_val: Scalar) -> Val {
        grad.fill_where(x.less_equal(min_val) | x.greater_equal(max_val), 0)
    }

    #[lowers("aten::hardshrink_backward", "aten::softshrink_backward")]
    #[with(Common)]
    fn shrink(grad: Val, x: Val, lambd: Scalar) -> Val {
        grad.fill_where(x.abs().less_equal(lambd), 0)
    }

    #[lowers("aten::leaky_relu_backward")]
    #[with(Common)]
    fn leaky_relu(grad: Val, x: Val, negative_slope: f64, _self_is_result: bool) -> Val {
        x.greater(0.0).choose(grad, grad * negative_slope)
    }

    #[lowers("aten::rrelu_with_noise_backward")]
    #[with(Common)]
    fn rrelu(
        grad: Val,
        x: Val,
        noise: Val,
        lower: f64,
        upper: f64,
        training: bool,
        self_is_result: bool,
    ) -> Val {
        if training {
            grad * noise
        } else {
            leaky_relu(grad, x, (lower + upper) / 2.0, self_is_result)
        }
    }

    #[lowers("aten::_prelu_kernel_backward")]
    #[with(Common)]
    fn prelu(grad: Val, x: Val, weight: Val) -> Vec<Val> {
        let is_positive = x.greater(0.0);
        Val::broadcast(&[
            is_positive.choose(grad, grad * weight),
            (grad * x).fill_where(is_positive, 0.0),
        ])
    }

    #[lowers("aten::elu_backward")]
    #[with(Common)]
    fn elu(grad: Val, alpha: f64, scale: f64, input_scale: f64, is_result: bool, x: Val) -> Val {
        let curve =
            if is_result { x + alpha * scale } else { (x * input_scale).exp() * (alpha * scale) };
        grad * x.less_equal(0.0).choose(curve * input_scale, scale)
    }

    #[lowers("aten::sigmoid_backward")]
    #[with(Common)]
    fn sigmoid(grad: Val, output: Val) -> Val {
        grad * (1.0 - output) * output
    }

    #[lowers("aten::tanh_backward")]
    #[with(Common)]
    fn tanh(grad: Val, output: Val) -> Val {
        grad * (1.0 - output.square())
    }

    #[lowers("aten::logit_backward")]
    #[with(Common)]
    fn logit(grad: Val, x: Val, eps: Option<f64>) -> Val {
        let (least, outside) =
            eps.filter(|&eps| eps >= 0.0).map_or((0.0, f64::NAN), |eps| (eps, 0.0));
        (grad / (x * (1.0 - x)))
            .fill_where(x.less(least) | x.greater(1.0 - x.scalar(least)), outside)
    }

    #[lowers("aten::log_sigmoid_backward")]
    #[with(Common)]
    fn log_sigmoid(grad: Val, x: Val, _buffer: Tensor) -> Val {
        grad * (-x).sigmoid()
    }

    #[lowers("aten::silu_backward")]
    #[with(Common)]
    fn silu(grad: Val, x: Val) -> Val {
        grad * x.sigmoid() * (x * (1.0 - x.sigmoid()) + 1.0)
    }

    #[lowers("aten::glu_backward")]
    #[with(Common)]
    fn glu(grad: Val, x: Val, dim: Axis) -> Val {
        let (value, gate) = halves(x, dim);
        Val::concat(&[grad * gate.sigmoid(), sigmoid(grad * value, gate.sigmoid())], dim)
    }

    #[lowers("aten::hardsigmoid_backward")]
    #[with(Common)]
    fn hardsigmoid(grad: Val, x: Val) -> Val {
        x.abs().less(3.0).choose(grad / 6.0, 0.0)
    }

    #[lowers("aten::hardswish_backward")]
    #[with(Common)]
    fn hardswish(grad: Val, x: Val) -> Val {
        x.less(3.0).choose(grad * (x / 3.0 + 0.5), grad).fill_where(x.less_equal(-3.0), 0.0)
    }

    #[lowers("aten::gelu_backward", "aten::infinitely_differentiable_gelu_backward")]
    #[with(Common)]
    fn gelu(grad: Val, x: Val, approximate: Option<Text>) -> Result<Val> {
        let (curve, slope) = if is_tanh_approximation(approximate.as_deref().unwrap_or("none"))? {
            let scale = FRAC_2_PI.sqrt();
            let cubic = x.square() * 0.044715;
            let curve = (x * (cubic + 1.0) * scale).tanh();
            (curve, tanh((cubic * 3.0 + 1.0) * (scale / 2.0), curve))
        } else {
            ((x * FRAC_1_SQRT_2).erf(), (x.square() * -0.5).exp() / TAU.sqrt())
        };
        Ok(grad * ((curve + 1.0) * 0.5 + x * slope))
    }

    #[lowers("aten::softplus_backward")]
    #[with(Common)]
    fn softplus(grad: Val, x: Val, beta: f64, threshold: f64) -> Val {
        (x * beta).greater(threshold).choose(grad, grad * (x * beta).sigmoid())
    }

    #[lowers("aten::mish_backward")]
    #[with(Common)]
    fn mish(grad: Val, x: Val) -> Val {
        let curve = plain_softplus(x).tanh();
        grad * (curve + tanh(x * x.sigmoid(), curve))
    }
);

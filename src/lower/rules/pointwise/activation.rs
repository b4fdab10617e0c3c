//! Activation functions.

use crate::lower::rules::prelude::*;

pub const SELU_ALPHA: f64 = 1.673_263_242_354_377_2;
pub const SELU_SCALE: f64 = 1.050_700_987_355_480_5;

/// ONNX's activations have float32 attributes and kernels, so float64 gets their formulas.
fn is_double(x: Val) -> bool {
    x.dtype() == DType::F64
}

pub fn plain_softplus(x: Val) -> Val {
    if is_double(x) { x.relu() + (-x.abs()).exp().log1p() } else { x.unary(Op::Softplus) }
}

pub fn is_tanh_approximation(approximate: &str) -> Result<bool> {
    ensure!(
        matches!(approximate, "none" | "tanh"),
        Unsupported,
        "the approximation {approximate:?} is not supported"
    );
    Ok(approximate == "tanh")
}

pub fn halves(x: Val, axis: i64) -> (Val, Val) {
    let halves = x.split(&[x.size(axis).floor_div(2); 2], axis);
    (halves[0], halves[1])
}

rules!(
    #[lowers("aten::relu")]
    fn relu(x: Val) -> Val {
        if x.dtype().is_float() { x.relu() } else { x.maximum(0) }
    }

    #[lowers("aten::relu6")]
    fn relu6(x: Val) -> Val {
        x.clip(0, 6)
    }

    #[lowers("aten::hardtanh")]
    fn hardtanh(x: Val, min_val: Scalar, max_val: Scalar) -> Val {
        x.clip(min_val, max_val)
    }

    #[lowers("aten::leaky_relu")]
    pub fn leaky_relu(x: Val, negative_slope: f64) -> Val {
        if is_double(x) {
            return x.greater(0.0).choose(x, x * negative_slope);
        }
        emit(Op::LeakyRelu, attrs!(alpha = negative_slope), &[x])
    }

    #[lowers("aten::prelu")]
    fn prelu(x: Val, weight: Val) -> Val {
        prelu_kernel(
            x,
            if x.rank() < 2 { weight.reshape(&[]) } else { weight.ravel().align(1, x.rank()) },
        )
    }

    #[lowers("aten::_prelu_kernel")]
    fn prelu_kernel(x: Val, weight: Val) -> Val {
        if is_double(x) {
            x.greater(0.0).choose(x, x * weight)
        } else {
            x.binary(Op::PRelu, weight)
        }
    }

    #[lowers("aten::elu")]
    #[with(Float)]
    fn elu(x: Val, alpha: f64, scale: f64, input_scale: f64) -> Val {
        if input_scale == 1.0 && !is_double(x) {
            return emit(Op::Elu, attrs!(alpha = alpha), &[x]) * scale;
        }
        x.greater(0.0).choose(x, (x * input_scale).expm1() * alpha) * scale
    }

    #[lowers("aten::selu")]
    #[with(Float)]
    fn selu(x: Val) -> Val {
        if is_double(x) { elu(x, SELU_ALPHA, SELU_SCALE, 1.0) } else { x.unary(Op::Selu) }
    }

    #[lowers("aten::celu")]
    #[with(Float)]
    fn celu(x: Val, alpha: f64) -> Val {
        if is_double(x) {
            elu(x, alpha, 1.0, 1.0 / alpha)
        } else {
            emit(Op::Celu, attrs!(alpha = alpha), &[x])
        }
    }

    #[lowers("aten::sigmoid", "aten::special_expit")]
    #[with(Float)]
    fn sigmoid(x: Val) -> Val {
        x.sigmoid()
    }

    #[lowers("aten::log_sigmoid")]
    #[with(Float)]
    pub fn log_sigmoid(x: Val) -> Val {
        -plain_softplus(-x)
    }

    #[lowers("aten::log_sigmoid_forward")]
    #[with(Float)]
    fn log_sigmoid_forward(x: Val) -> (Val, Val) {
        (log_sigmoid(x), (-x.abs()).exp())
    }

    #[lowers("aten::silu")]
    #[with(Float)]
    fn silu(x: Val) -> Val {
        x * x.sigmoid()
    }

    #[lowers("aten::glu")]
    #[with(Float)]
    fn glu(x: Val, dim: Axis) -> Val {
        let (value, gate) = halves(x, dim);
        value * gate.sigmoid()
    }

    #[lowers("aten::hardsigmoid")]
    fn hardsigmoid(x: Val) -> Val {
        if is_double(x) {
            (x + 3.0).clip(0.0, 6.0) / 6.0
        } else {
            emit(Op::HardSigmoid, attrs!(alpha = 1.0 / 6.0), &[x])
        }
    }

    #[lowers("aten::hardswish")]
    fn hardswish(x: Val) -> Val {
        if is_double(x) { x * hardsigmoid(x) } else { x.unary(Op::HardSwish) }
    }

    #[lowers("aten::gelu")]
    #[with(Float)]
    pub fn gelu(x: Val, approximate: Text) -> Result<Val> {
        Ok(emit(
            Op::Gelu,
            attrs!(
                approximate = if is_tanh_approximation(&approximate)? { "tanh" } else { "none" }
            ),
            &[x],
        ))
    }

    #[lowers("aten::softplus")]
    #[with(Float)]
    fn softplus(x: Val, beta: f64, threshold: f64) -> Val {
        let smooth = plain_softplus(x * beta) / beta;
        // From 17 on, float32 cannot tell the curve from the line.
        if threshold >= 17.0 && !is_double(x) {
            smooth
        } else {
            (x * beta).greater(threshold).choose(x, smooth)
        }
    }

    #[lowers("aten::mish")]
    #[with(Float)]
    fn mish(x: Val) -> Val {
        if is_double(x) { x * plain_softplus(x).tanh() } else { x.unary(Op::Mish) }
    }

    #[lowers("aten::threshold")]
    #[with(Common)]
    fn threshold(x: Val, threshold: Scalar, value: Scalar) -> Val {
        x.fill_where(x.less_equal(threshold), value)
    }

    #[lowers("aten::hardshrink")]
    fn hardshrink(x: Val, lambd: Scalar) -> Val {
        x.fill_where(x.abs().less_equal(lambd), 0.0)
    }

    #[lowers("aten::softshrink")]
    fn softshrink(x: Val, lambd: f64) -> Val {
        x - x.clip(-lambd, lambd)
    }
);

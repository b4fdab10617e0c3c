//! Element-wise arithmetic of two or more real tensors.

use std::f64::consts::{LN_2, LOG2_E};

use crate::build::repeat_while_any;
use crate::lower::bytes::with_scaled_columns;
use crate::lower::rules::prelude::*;

/// Multiplies, since onnxruntime's Pow rounds integers to float64.
fn integer_power(x: Val, exponent: Val) -> Val {
    if x.as_tensor().is_some() && exponent.as_tensor().is_some() {
        return x.pow(exponent);
    }
    if let Some(known @ 0.0..1e15) = exponent.uniform_value().filter(|_| exponent.rank() == 0) {
        let bits = known as u64;
        let one = x.scalar(1);
        let step =
            |power: Val, bit: u32| power.square() * if bits >> bit & 1 == 1 { x } else { one };
        return (0..u64::BITS - bits.leading_zeros()).rev().fold(one, step).expand(&x.shape());
    }
    let (exponent, is_negative) = (exponent.cast(DType::I64), exponent.less(0));
    let start = [x.scalar(1), x, is_negative.choose(exponent.modulo(2), exponent)];
    let power = repeat_while_any(&start, &|state| state[2].greater(0), &|state| {
        let power = state[0];
        let base = state[1];
        let bits = state[2];
        vec![bits.modulo(2).equal(1).choose(power * base, power), base.square(), bits / 2]
    })[0];
    power.fill_where(is_negative & x.abs().not_equal(1), 0)
}

/// Equal infinities are 0 apart.
fn distance(x: Val, y: Val) -> Val {
    (x - y).abs().fill_where(x.equal(y), 0.0)
}

rules!(
    #[lowers("aten::add", "prims::add")]
    #[with(Common, Rounding)]
    fn add(x: Val, y: Val, alpha: Option<Scalar>) -> Val {
        let y = alpha.map_or(y, |alpha| mul(y, y.scalar(alpha)));
        if x.dtype() == DType::Bool { x | y } else { x + y }
    }

    #[lowers("aten::_add_relu")]
    #[with(Common)]
    fn add_relu(x: Val, y: Val, alpha: Option<Scalar>) -> Val {
        add(x, y, alpha).relu()
    }

    #[lowers("aten::sub", "aten::subtract", "prims::sub")]
    #[with(Common, Rounding)]
    fn sub(x: Val, y: Val, alpha: Option<Scalar>) -> Val {
        x - alpha.map_or(y, |alpha| y * alpha)
    }

    #[lowers("aten::rsub")]
    #[with(Common, Rounding)]
    fn rsub(x: Val, y: Val, alpha: Option<Scalar>) -> Val {
        sub(y, x, alpha)
    }

    #[lowers("aten::mul", "aten::multiply", "prims::mul")]
    #[with(Common)]
    fn mul(x: Val, y: Val) -> Val {
        if x.dtype() == DType::Bool {
            return x & y;
        }
        with_scaled_columns(x, y).unwrap_or_else(|| x * y)
    }

    #[lowers("aten::addcmul")]
    #[with(Common, Rounding)]
    fn addcmul(x: Val, tensor1: Val, tensor2: Val, value: Scalar) -> Val {
        x + tensor1 * value * tensor2
    }

    #[lowers("aten::addcdiv")]
    #[with(Float, Rounding)]
    fn addcdiv(x: Val, tensor1: Val, tensor2: Val, value: Scalar) -> Val {
        x + tensor1 * value / tensor2
    }

    /// Starts from the nearer end, so that both ends are exact.
    #[lowers("aten::lerp")]
    #[with(Common)]
    fn lerp(start: Val, end: Val, weight: Val) -> Val {
        let is_near = weight.abs().less(0.5);
        is_near.choose(start, end) + is_near.choose(weight, weight - 1.0) * (end - start)
    }

    #[lowers("aten::pow", "prims::pow")]
    #[with(Common, Rounding)]
    pub fn pow(x: Val, exponent: Val) -> Val {
        match exponent.uniform_value().filter(|_| exponent.rank() == 0) {
            _ if x.dtype() == DType::Bool => x | !exponent,
            _ if x.dtype().is_integer() => integer_power(x, exponent),
            // A square stays a Pow, which is what onnxruntime looks for when it fuses norms.
            Some(0.5) => x.sqrt(),
            Some(-0.5) => 1.0 / x.sqrt(),
            Some(-1.0) => x.reciprocal(),
            Some(-2.0) => x.square().reciprocal(),
            _ => x.pow(exponent),
        }
    }

    #[lowers("aten::float_power")]
    fn float_power(x: Val, exponent: Val) -> Val {
        pow(x.cast(DType::F64), exponent.cast(DType::F64))
    }

    #[lowers("aten::atan2", "aten::arctan2", "prims::atan2")]
    #[with(Float, Rounding)]
    fn atan2(y: Val, x: Val) -> Val {
        y.atan2(x)
    }

    #[lowers("aten::hypot", "prims::hypot")]
    #[with(Float, Rounding)]
    fn hypot(x: Val, y: Val) -> Val {
        x.hypot(y)
    }

    #[lowers("aten::logaddexp")]
    #[with(Float, Rounding)]
    pub fn logaddexp(x: Val, y: Val) -> Val {
        x.maximum(y) + (-distance(x, y)).exp().log1p()
    }

    #[lowers("aten::logaddexp2")]
    #[with(Float, Rounding)]
    fn logaddexp2(x: Val, y: Val) -> Val {
        x.maximum(y) + (distance(x, y) * -LN_2).exp().log1p() * LOG2_E
    }

    #[lowers("aten::xlogy", "aten::special_xlogy")]
    #[with(Float, Rounding)]
    pub fn xlogy(x: Val, y: Val) -> Val {
        (x * y.log()).fill_where(x.equal(0.0) & !y.is_nan(), 0.0)
    }

    #[lowers("aten::special_xlog1py")]
    #[with(Float, Rounding)]
    fn xlog1py(x: Val, y: Val) -> Val {
        (x * y.log1p()).fill_where(x.equal(0.0) & !y.is_nan(), 0.0)
    }
);

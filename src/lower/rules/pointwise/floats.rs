//! Rounding, and operators that look at how floats are represented.

use std::f64::consts::LOG2_E;

use crate::lower::rules::prelude::*;

/// Multiplies in two steps, since the power alone may be out of range where the product is not.
fn times_power_of_two(x: Val, exponent: Val) -> Val {
    let limit = f64::from(libm::ilogb(x.dtype().max_value()));
    let half = (exponent * 0.5).floor().clip(-limit, limit);
    x * half.exp2() * (exponent - half).exp2()
}

/// A fraction of at least a half, and the power of two that goes with it.
fn fraction_and_exponent(x: Val) -> (Val, Val) {
    let is_regular = x.is_finite() & x.not_equal(0.0);
    let estimate = is_regular.choose((x.abs().log() * LOG2_E).floor() + 1.0, 0.0);
    let size = times_power_of_two(x.abs(), -estimate);
    let error = size.greater_equal(1.0).cast(x.dtype()) - size.less(0.5).cast(x.dtype());
    let exponent = is_regular.choose(estimate + error, 0.0);
    (times_power_of_two(x, -exponent), exponent)
}

rules!(
    #[lowers("aten::floor", "prims::floor")]
    fn floor(x: Val) -> Val {
        if x.dtype().is_float() { x.floor() } else { x }
    }

    #[lowers("aten::ceil", "prims::ceil")]
    fn ceil(x: Val) -> Val {
        if x.dtype().is_float() { x.ceil() } else { x }
    }

    #[lowers("aten::trunc", "aten::fix", "prims::trunc")]
    fn trunc(x: Val) -> Val {
        if x.dtype().is_float() { x.trunc() } else { x }
    }

    #[lowers("aten::frac")]
    #[with(Common)]
    fn frac(x: Val) -> Val {
        x - trunc(x)
    }

    #[lowers("aten::round", "aten::special_round", "prims::round")]
    #[with(Common)]
    fn round(x: Val, decimals: Option<i64>) -> Val {
        let decimals = decimals.unwrap_or(0);
        let scale = libm::pow(10.0, decimals.unsigned_abs() as f64);
        match decimals {
            _ if !x.dtype().is_float() => x,
            0.. => (x * scale).round() / scale,
            _ => (x / scale).round() * scale,
        }
    }

    #[lowers("aten::isnan")]
    fn isnan(x: Parts) -> Val {
        x.im.map_or(x.re.is_nan(), |im| x.re.is_nan() | im.is_nan())
    }

    #[lowers("aten::isinf")]
    fn isinf(x: Parts) -> Val {
        x.im.map_or(x.re.is_inf(), |im| x.re.is_inf() | im.is_inf())
    }

    #[lowers("aten::isfinite", "prims::isfinite")]
    fn isfinite(x: Parts) -> Val {
        x.im.map_or(x.re.is_finite(), |im| x.re.is_finite() & im.is_finite())
    }

    #[lowers("aten::isposinf", "aten::isneginf")]
    fn is_signed_infinity(x: Val, name: Called) -> Val {
        let infinity = if name == "isposinf" { f64::INFINITY } else { f64::NEG_INFINITY };
        if x.dtype().is_float() { x.equal(infinity) } else { x.is_inf() }
    }

    #[lowers("aten::nan_to_num")]
    fn nan_to_num(x: Parts, nan: Option<f64>, posinf: Option<f64>, neginf: Option<f64>) -> Parts {
        let most = x.re.dtype().max_value();
        let replace = |x: Val| {
            x.nan_to(nan.unwrap_or(0.0))
                .fill_where(x.equal(f64::INFINITY), posinf.unwrap_or(most))
                .fill_where(x.equal(f64::NEG_INFINITY), neginf.unwrap_or(-most))
        };
        if x.re.dtype().is_float() { x.map(replace) } else { x }
    }

    #[lowers("aten::signbit", "prims::signbit")]
    #[with(Common)]
    fn signbit(x: Val) -> Val {
        x.sign_bit()
    }

    #[lowers("aten::copysign")]
    #[with(Float)]
    fn copysign(x: Val, sign: Val) -> Val {
        x.copy_sign(sign)
    }

    #[lowers("aten::frexp", "prims::frexp")]
    #[with(Float)]
    fn frexp(x: Val) -> (Val, Val) {
        let (fraction, exponent) = fraction_and_exponent(x);
        (fraction, exponent.cast(DType::I32))
    }

    #[lowers("aten::ldexp")]
    #[with(Float)]
    fn ldexp(x: Val, exponent: Val) -> Val {
        times_power_of_two(x, exponent)
    }

    #[lowers("aten::nextafter", "prims::nextafter")]
    #[with(Float, Rounding)]
    fn nextafter(x: Val, target: Val, dtype: Promoted) -> Val {
        let epsilon = dtype.epsilon();
        let most = dtype.max_value();
        let least = libm::ldexp(epsilon, 1 - libm::ilogb(most));
        let (fraction, exponent) = fraction_and_exponent(x);
        let descends = target.less(x);
        // Floats lie twice as close below a power of two.
        let is_denser = fraction.equal(descends.choose(x.scalar(0.5), -0.5));
        let gap =
            times_power_of_two(is_denser.choose(x.scalar(epsilon / 4.0), epsilon / 2.0), exponent);
        let next = x + gap.maximum(least).fill_where(x.equal(0.0), least).negate_where(descends);
        let next = x.is_inf().choose(x.sign() * most, next);
        (x.equal(target) | target.is_nan()).choose(target, next)
    }
);

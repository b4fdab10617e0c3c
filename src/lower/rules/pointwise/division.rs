//! Quotients, remainders and common divisors.

use crate::build::repeat_while_any;
use crate::lower::rules::prelude::*;

/// Whether rounding the quotient towards zero, which left `rest`, rounded it up.
fn was_rounded_up(rest: Val, divisor: Val) -> Val {
    match divisor.uniform_value() {
        Some(known) if known > 0.0 => rest.less(0),
        _ => (rest * divisor.sign()).less(0),
    }
}

rules!(
    #[lowers("aten::div", "aten::divide", "aten::true_divide")]
    #[with(Quotient)]
    fn div(x: Val, y: Val, rounding_mode: Option<Text>, promoted: Promoted) -> Result<Val> {
        Ok(match (rounding_mode.as_deref(), promoted.is_float()) {
            (None, _) | (Some("trunc"), false) => x / y,
            // PyTorch rounds a quotient of 16-bit floats before it truncates, unless the divisor is
            // one number. It is found in float64, since onnxruntime skips the rounding after a Div
            // of float16.
            (Some("trunc"), true) if promoted.is_half() && y.numel() != 1 => {
                (x.cast(DType::F64) / y.cast(DType::F64)).cast(promoted).cast(x.dtype()).trunc()
            }
            (Some("trunc"), true) => (x / y).trunc(),
            (Some("floor"), _) => floor_divide(x, y),
            (Some(other), _) => bail!(Unsupported, "the rounding mode {other:?} is not supported"),
        })
    }

    #[lowers("prims::div")]
    #[with(Common)]
    fn divide_in_own_type(x: Val, y: Val) -> Val {
        x / y
    }

    /// Goes by the remainder, since a float quotient may have been rounded up to a whole number.
    #[lowers("aten::floor_divide")]
    #[with(Common)]
    pub fn floor_divide(x: Val, y: Val) -> Val {
        let rest = fmod(x, y);
        let excess = was_rounded_up(rest, y).cast(x.dtype());
        if x.dtype().is_float() {
            y.equal(0.0).choose(x / y, ((x - rest) / y - excess).round())
        } else {
            x / y - excess
        }
    }

    /// onnxruntime's own form rounds integers to float64.
    #[lowers("aten::fmod", "prims::fmod")]
    #[with(Same)]
    fn fmod(x: Val, y: Val) -> Val {
        if x.dtype().is_float() { x.fmod(y) } else { x - x / y * y }
    }

    #[lowers("aten::remainder", "prims::remainder")]
    #[with(Same)]
    pub fn remainder(x: Val, y: Val) -> Val {
        if !x.dtype().is_float() {
            return x.modulo(y);
        }
        let rest = x.fmod(y);
        was_rounded_up(rest, y).choose(rest + y, rest)
    }

    #[lowers("aten::gcd", "prims::gcd")]
    #[with(Same)]
    fn gcd(x: Val, y: Val) -> Val {
        let euclid = |pair: &[Val]| {
            let is_done = pair[1].equal(0);
            vec![is_done.choose(pair[0], pair[1]), pair[0].modulo(pair[1].fill_where(is_done, 1))]
        };
        repeat_while_any(&[x.abs(), y.abs()], &|pair| pair[1].not_equal(0), &euclid)[0].abs()
    }

    #[lowers("aten::lcm")]
    #[with(Same)]
    fn lcm(x: Val, y: Val) -> Val {
        let divisor = gcd(x, y);
        (x / divisor.fill_where(divisor.equal(0), 1) * y).abs()
    }
);

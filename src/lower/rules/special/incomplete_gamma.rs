//! The regularised incomplete gamma functions, in float64.
//!
//! Both methods give the share on the side of `x` that is away from the peak, so that a small
//! result keeps its digits.

use std::f64::consts::TAU;

use super::error_function::erfc;
use super::gamma::lgamma;
use crate::build::repeat_while_any;
use crate::lower::rules::prelude::*;

/// The rounds of `by_iteration` grow with the root of `a`. From here on, `by_expansion` is right to
/// 1e-10.
const MIN_EXPANDED: f64 = 1e5;

/// A power series for the lower share, and for the upper one Legendre's continued fraction, summed
/// by Steed's method.
fn by_iteration(a: Val, x: Val, is_lower: Val, tolerance: f64) -> Val {
    let base = x + 1.0 - a;
    let first = is_lower.choose(a, base).reciprocal();
    let goes_on = |state: &[Val]| state[2].abs().greater(state[3].abs() * tolerance);
    let state = repeat_while_any(&[a.scalar(1.0), first, first, first], &goes_on, &|state| {
        let round = state[0];
        let quotient = state[1];
        let numerator = round * (round - a) * quotient;
        let quotient = (base + round * 2.0 - numerator).reciprocal();
        let term = state[2] * is_lower.choose(x / (a + round), numerator * quotient);
        vec![round + 1.0, quotient, term, state[3] + term]
    });
    state[3] * (a * x.log() - x - lgamma(a)).exp()
}

/// The first two terms of Temme's uniform expansion.
fn by_expansion(a: Val, x: Val, is_lower: Val) -> Val {
    let excess = (x - a) / a;
    let exponent = (excess - excess.log1p()).maximum(0.0);
    let eta = (exponent * 2.0).sqrt().minimum(1.0) * excess.sign();
    let correction = eta.polynomial(&[-1.0 / 3.0, 1.0 / 12.0, -2.0 / 135.0])
        * (-a * exponent).exp()
        / (a * TAU).sqrt();
    erfc(((a * exponent).sqrt() * excess.sign()).negate_where(is_lower)) * 0.5
        + correction.negate_where(is_lower)
}

rules!(
    #[lowers(
        "aten::igamma",
        "aten::igammac",
        "aten::special_gammainc",
        "aten::special_gammaincc",
        "prims::igamma",
        "prims::igammac"
    )]
    #[with(Float, Rounding)]
    fn incomplete_gamma(a: Val, x: Val, name: Called) -> Val {
        let dtype = a.dtype();
        let wants_upper = matches!(name, "igammac" | "special_gammaincc");
        let a = a.cast(DType::F64);
        let x = x.cast(DType::F64);
        let is_lower = x.less(a + 1.0);
        let is_iterated = a.greater(0.0) & a.less(MIN_EXPANDED) & x.greater(0.0);
        // NaN ends the iteration of an element at once.
        let iterated =
            by_iteration(is_iterated.choose(a, f64::NAN), x, is_lower, dtype.epsilon() / 1024.0);
        let share = is_iterated.choose(iterated, by_expansion(a, x, is_lower));
        let is_wanted = if wants_upper { !is_lower } else { is_lower };
        let (none_below, all_below) = if wants_upper { (1.0, 0.0) } else { (0.0, 1.0) };
        let is_undefined = a.less(0.0)
            | x.less(0.0)
            | (a.equal(0.0) & !x.greater(0.0))
            | (a.is_inf() & x.is_inf());
        is_wanted
            .choose(share, 1.0 - share)
            .fill_where(x.is_inf() | a.equal(0.0), all_below)
            .fill_where(a.is_inf() | x.equal(0.0), none_below)
            .fill_where(is_undefined, f64::NAN)
            .cast(dtype)
    }
);

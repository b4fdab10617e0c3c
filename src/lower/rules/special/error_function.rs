//! The error function's complement and inverse, and the normal distribution.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};

use super::series::fitted;
use crate::lower::rules::prelude::*;

/// `exp(x²) erfc(x)` of a number that is not negative. Far out it is Laplace's continued fraction.
fn reference_erfcx(x: f64) -> f64 {
    if x < 2.0 {
        return libm::exp(x * x) * libm::erfc(x);
    }
    FRAC_2_SQRT_PI / 2.0 / (1..80).rev().fold(x, |tail, level| x + f64::from(level) / 2.0 / tail)
}

/// `y / erf(y)` at the `y` for which `-log(1 - erf(y)²)` is `depth`, by Newton's method.
fn reference_stretch(depth: f64) -> f64 {
    let root = (0..8).fold(depth.sqrt(), |y, _| {
        let erf = libm::erf(y);
        let scaled = reference_erfcx(y) * (1.0 + erf);
        let own = if y < 1.0 { -libm::log1p(-erf * erf) } else { y * y - libm::log(scaled) };
        y - (own - depth) * scaled / (2.0 * FRAC_2_SQRT_PI * erf)
    });
    root / libm::erf(root)
}

/// `erfcx(|x|)`
fn scaled_tail(x: Val) -> Val {
    // The argument that is mapped to the middle of the fit.
    const MIDDLE: f64 = 4.0;
    let reference = |t: f64| {
        let x = 2.0 * MIDDLE / (1.0 - t) - MIDDLE;
        reference_erfcx(x) * (x + 1.0)
    };
    fitted(1.0 - 2.0 * MIDDLE / (x.abs() + MIDDLE), &reference) / (x.abs() + 1.0)
}

/// `erfinv(x)`, given also `1 - x²`, which the caller may know better than `x` can tell.
fn inverse(x: Val, gap: Val) -> Val {
    // The result is nearly `x / scale`, and what remains is smooth in the scale, down to that of
    // the least float.
    let most_depth: f64 = if x.dtype() == DType::F64 { 745.0 } else { 104.0 };
    let least = 1.0 / (most_depth + 4.0).sqrt();
    let most = 0.5;
    let middle = (most + least) / 2.0;
    let radius = (most - least) / 2.0;
    let reference = |t: f64| {
        let scale = middle + radius * t;
        reference_stretch(1.0 / (scale * scale) - 4.0) * scale
    };
    let scale = (4.0 - gap.log()).sqrt().reciprocal();
    x * fitted((scale - middle) / radius, &reference) / scale
}

rules!(
    #[lowers("aten::erfc", "aten::special_erfc", "prims::erfc")]
    #[with(Float)]
    pub fn erfc(x: Val) -> Val {
        let tail = scaled_tail(x) * (-x.square()).exp();
        x.less(0.0).choose(2.0 - tail, tail)
    }

    #[lowers("aten::special_erfcx", "prims::erfcx")]
    #[with(Float)]
    fn erfcx(x: Val) -> Val {
        let tail = scaled_tail(x);
        x.less(0.0).choose(x.square().exp() * 2.0 - tail, tail)
    }

    #[lowers("aten::erfinv", "aten::special_erfinv", "prims::erf_inv")]
    #[with(Float)]
    fn erfinv(x: Val) -> Val {
        inverse(x, (1.0 - x) * (1.0 + x))
    }

    #[lowers("aten::special_ndtr")]
    #[with(Float)]
    fn ndtr(x: Val) -> Val {
        erfc(x * -FRAC_1_SQRT_2) * 0.5
    }

    #[lowers("aten::special_log_ndtr")]
    #[with(Float)]
    fn log_ndtr(x: Val) -> Val {
        let tail = scaled_tail(x * FRAC_1_SQRT_2) * 0.5;
        let exponent = x * -0.5 * x;
        x.less(0.0).choose(tail.log() + exponent, (-tail * exponent.exp()).log1p())
    }

    #[lowers("aten::special_ndtri", "prims::ndtri")]
    #[with(Float)]
    fn ndtri(p: Val) -> Val {
        inverse(p * 2.0 - 1.0, p * 4.0 * (1.0 - p)) * SQRT_2
    }
);

//! The inverse trigonometric and hyperbolic functions of float32, with a relative error under 2e-6.

use std::f32::consts::{FRAC_PI_2, LN_2, PI};

use super::activation::polynomial;
use super::simd::{F32x4, constant, update};
use super::transcendental::{log, with_sign_of};

/// From here on, `x + sqrt(x² ± 1)` rounds to `2 x`. The square itself could overflow.
const LARGE: f32 = 4096.0;

/// The angle of a point in the first quadrant. It is not inlined, since three functions share it.
#[inline(never)]
fn angle(y: F32x4, x: F32x4) -> F32x4 {
    /// This fits `atan(t) / t` from 0 to 1 as a polynomial in `t²`, to within 2e-8.
    const SERIES: [f32; 9] = [
        0.002_920_639_2,
        -0.016_367_728,
        0.043_211_557,
        -0.075_521_91,
        0.106_659_95,
        -0.142_110_53,
        0.199_937_73,
        -0.333_331_53,
        1.0,
    ];
    // Each bound keeps a NaN of its own coordinate.
    let ratio = y.at_most(x) / x.at_least(y);
    let smaller = ratio * polynomial(ratio * ratio, &SERIES);
    x.if_less(y, constant(&FRAC_PI_2) - smaller, smaller)
}

/// `sqrt(1 - x²)`, in a form that keeps its digits near 1.
#[inline(always)]
fn other_leg(x: F32x4) -> F32x4 {
    let one = constant(&1.0);
    ((one - x) * (one + x)).sqrt()
}

pub(super) fn asin(values: &mut [f32]) {
    update(values, |x| with_sign_of(x, angle(x.abs(), other_leg(x))));
}

pub(super) fn acos(values: &mut [f32]) {
    update(values, |x| {
        let acute = angle(other_leg(x), x.abs());
        x.if_less(constant(&0.0), constant(&PI) - acute, acute)
    });
}

pub(super) fn atan(values: &mut [f32]) {
    update(values, |x| with_sign_of(x, angle(x.abs(), constant(&1.0))));
}

/// `ln(1 + x)`. It adds back what rounding the sum has lost, which matters only for a small `x`.
#[inline(never)]
fn log1p(x: F32x4) -> F32x4 {
    let one = constant(&1.0);
    let sum = one + x;
    let lost = x - (sum - one);
    log(sum) + x.if_less(one, lost / sum, constant(&0.0))
}

/// `ln(1 + excess)`, or `ln(2 x)` where `x` is large.
#[inline(always)]
fn area(x: F32x4, excess: F32x4) -> F32x4 {
    let large = constant(&LARGE);
    log1p(x.if_less(large, excess, x - constant(&1.0)))
        + x.if_less(large, constant(&0.0), constant(&LN_2))
}

pub(super) fn asinh(values: &mut [f32]) {
    update(values, |x| {
        let one = constant(&1.0);
        let square = x * x;
        with_sign_of(x, area(x.abs(), x.abs() + square / (one + (one + square).sqrt())))
    });
}

pub(super) fn acosh(values: &mut [f32]) {
    update(values, |x| {
        let one = constant(&1.0);
        let above = x.if_less(one, constant(&f32::NAN), x - one);
        area(x, above + (above * (x + one)).sqrt())
    });
}

pub(super) fn atanh(values: &mut [f32]) {
    update(values, |x| {
        let size = x.abs();
        with_sign_of(x, constant(&0.5) * log1p((size + size) / (constant(&1.0) - size)))
    });
}

//! Bessel functions of orders 0 and 1, and Airy's function.
//!
//! Near zero they are power series. Further out they are a wave or an exponential, times a slowly
//! changing amplitude that is fitted to its integral.

use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, FRAC_PI_2, FRAC_PI_4, PI};

use super::series::{fitted, power_coefficients};
use crate::lower::rules::prelude::*;

/// Where the power series end.
const NEAR: f64 = 2.0;
const EULER_GAMMA: f64 = 0.577_215_664_901_532_9;
/// `Ai(0)` and `Ai'(0)`.
const AIRY_AT_ZERO: [f64; 2] = [0.355_028_053_887_817_2, -0.258_819_403_792_806_8];

/// Fits Hankel's integral: the mean of `factor(u / 2x, order - 1/2)` under the weight
/// `exp(-u) u^(order - 1/2)`.
fn amplitude(x: Val, order: f64, factor: &dyn Fn(f64, f64) -> f64) -> Val {
    // The trapezoid rule, in a variable in which the weight falls doubly exponentially at both
    // ends.
    let node = |index: i32| {
        let s = f64::from(index) * 0.15;
        let u = libm::exp(s - libm::exp(-s));
        (u, libm::exp(-u) * libm::pow(u, order + 0.5) * (1.0 + libm::exp(-s)))
    };
    let nodes: Vec<(f64, f64)> = (-30..27).map(node).collect();
    let total: f64 = nodes.iter().map(|node| node.1).sum();
    let mean = |t: f64| {
        nodes
            .iter()
            .map(|(u, weight)| weight * factor(u * (t + 1.0) / (4.0 * NEAR), order - 0.5))
            .sum::<f64>()
            / total
    };
    fitted(2.0 * NEAR / x - 1.0, &mean)
}

/// `K(x)` over `exp(-x) sqrt(π / 2x)`.
fn decay_amplitude(x: Val, order: f64) -> Val {
    amplitude(x, order, &|ratio, power| libm::pow(1.0 + ratio, power))
}

/// `J(x) + iY(x)` over `sqrt(2 / πx)`, if `lag` is the order's own.
fn wave(x: Val, order: f64, lag: f64) -> Complex {
    let part = |project: fn(f64) -> f64| {
        amplitude(x, order, &|ratio, power| {
            libm::pow(1.0 + ratio * ratio, power / 2.0) * project(power * libm::atan(ratio))
        })
    };
    Complex { re: part(libm::cos), im: part(libm::sin) }
        * Complex::from_polar(x.scalar(1.0), x - lag)
}

/// `J` and `Y` beyond `NEAR`.
fn far_pair(x: Val, order: u8) -> Complex {
    wave(x, order.into(), FRAC_PI_4 + FRAC_PI_2 * f64::from(order))
        .map(|part| part * (FRAC_2_PI / x).sqrt())
}

/// The series of the first kind, and that with the logarithm which the second kind needs. `sign` is
/// -1 for `J` and `Y`.
fn near_pair(x: Val, order: u8, sign: f64) -> (Val, Val) {
    let half = x * 0.5;
    let n = f64::from(order);
    let plain = power_coefficients(x.dtype(), 1.0, &|k| 1.0 / (k * (k + n)));
    let digamma = |k: usize| (1..=k).map(|term| 1.0 / term as f64).sum::<f64>() - EULER_GAMMA;
    let weighted: Vec<f64> = (0..plain.len())
        .map(|k| plain[k] * (digamma(k) + digamma(k + usize::from(order))) / 2.0)
        .collect();
    let sum = |coefficients: &[f64]| {
        (half.square() * sign).polynomial(coefficients)
            * if order == 0 { x.scalar(1.0) } else { half }
    };
    (sum(&plain), sum(&plain) * half.log() - sum(&weighted))
}

/// `exp(-x) I(x) / x^order`, by the midpoint rule over the angles at which the integrand is not
/// negligible.
fn reference_i(x: f64, order: u8) -> f64 {
    let step = PI.min(14.0 / x.sqrt()) / 48.0;
    let integrand = |index: i32| {
        let haversine = libm::sin((f64::from(index) + 0.5) * step / 2.0).powi(2);
        libm::exp(-2.0 * x * haversine)
            * if order == 0 { 1.0 } else { 4.0 * haversine * (1.0 - haversine) }
    };
    (0..48).map(integrand).sum::<f64>() * step / PI
}

/// `exp(-|x|) I(x)`
fn scaled_i(x: Val, order: u8) -> Val {
    // The argument that is mapped to the middle of the fit.
    const MIDDLE: f64 = 5.0;
    let reference = |t: f64| {
        let x = 2.0 * MIDDLE / (1.0 - t) - MIDDLE;
        reference_i(x, order) * libm::pow(x + 1.0, f64::from(order) + 0.5)
    };
    let even = fitted(1.0 - 2.0 * MIDDLE / (x.abs() + MIDDLE), &reference) / (x.abs() + 1.0).sqrt();
    if order == 0 { even } else { (even * (x / (x.abs() + 1.0))).fill_where(x.is_inf(), 0.0) }
}

pub fn modified_i(x: Val, order: u8) -> Val {
    scaled_i(x, order) * x.abs().exp()
}

fn order_in(name: &str) -> u8 {
    name.contains('1').into()
}

rules!(
    #[lowers(
        "aten::special_bessel_j0",
        "aten::special_bessel_j1",
        "prims::bessel_j0",
        "prims::bessel_j1"
    )]
    #[with(Float)]
    fn bessel_j(x: Val, name: Called) -> Val {
        let order = order_in(name);
        let size = x.abs();
        let far = far_pair(size, order).re;
        size.greater(NEAR)
            .choose(if order == 0 { far } else { far * x.sign() }, near_pair(x, order, -1.0).0)
    }

    #[lowers("aten::special_bessel_y0", "aten::special_bessel_y1")]
    #[with(Float)]
    fn bessel_y(x: Val, name: Called) -> Val {
        let order = order_in(name);
        let series = near_pair(x, order, -1.0).1;
        let near = if order == 0 { series } else { series - x.reciprocal() } * FRAC_2_PI;
        x.greater(NEAR)
            .choose(far_pair(x, order).im, near)
            .fill_where(x.equal(0.0), f64::NEG_INFINITY)
    }

    #[lowers(
        "aten::i0",
        "aten::special_i0",
        "aten::special_i1",
        "aten::special_modified_bessel_i0",
        "aten::special_modified_bessel_i1",
        "aten::special_i0e",
        "aten::special_i1e",
        "prims::bessel_i0",
        "prims::bessel_i1",
        "prims::bessel_i0e",
        "prims::bessel_i1e"
    )]
    #[with(Float)]
    fn bessel_i(x: Val, name: Called) -> Val {
        if name.ends_with('e') {
            scaled_i(x, order_in(name))
        } else {
            modified_i(x, order_in(name))
        }
    }

    #[lowers(
        "aten::special_modified_bessel_k0",
        "aten::special_modified_bessel_k1",
        "aten::special_scaled_modified_bessel_k0",
        "aten::special_scaled_modified_bessel_k1"
    )]
    #[with(Float)]
    fn bessel_k(x: Val, name: Called) -> Val {
        let order = order_in(name);
        let series = near_pair(x, order, 1.0).1;
        let near = if order == 0 { -series } else { series + x.reciprocal() };
        let far = decay_amplitude(x, order.into()) * (FRAC_PI_2 / x).sqrt();
        let (near, far) =
            if name.contains("scaled") { (near * x.exp(), far) } else { (near, far * (-x).exp()) };
        x.greater(NEAR).choose(far, near).fill_where(x.equal(0.0), f64::INFINITY)
    }

    #[lowers("aten::special_spherical_bessel_j0", "prims::spherical_bessel_j0")]
    #[with(Float)]
    fn spherical_j0(x: Val) -> Val {
        (x.sin() / x).fill_where(x.equal(0.0), 1.0).fill_where(x.is_inf(), 0.0)
    }

    /// Away from zero it is made of Bessel functions of order 1/3.
    #[lowers("aten::special_airy_ai")]
    #[with(Float)]
    fn airy_ai(x: Val) -> Val {
        let series = |offset: f64| {
            let ratio = |k: f64| 1.0 / (3.0 * k * (3.0 * k + offset));
            (x.square() * x).polynomial(&power_coefficients(x.dtype(), 2.25 * NEAR * NEAR, &ratio))
        };
        let near = series(-1.0) * AIRY_AT_ZERO[0] + series(1.0) * x * AIRY_AT_ZERO[1];
        let root = x.abs().sqrt();
        let phase = x.abs() * 2.0 * root / 3.0;
        let far = x.less(0.0).choose(
            wave(phase, 1.0 / 3.0, FRAC_PI_4).re,
            decay_amplitude(phase, 1.0 / 3.0) * (-phase).exp() * 0.5,
        );
        phase
            .greater(NEAR)
            .choose(far * (FRAC_2_SQRT_PI / 2.0) / root.sqrt(), near)
            .fill_where(x.is_inf(), f64::NAN)
    }
);

//! Series whose coefficients are worked out during conversion, with as many terms as the dtype can
//! tell apart.

use std::f64::consts::PI;

use crate::lower::rules::prelude::*;

const NODES: usize = 64;
/// Below this, a fitted coefficient is the rounding noise of the samples.
const NOISE: f64 = 5e-16;

/// Interpolates `function` at the Chebyshev nodes, and evaluates that at `t`, which is from -1 to
/// 1. The function must be smooth, and of one order of magnitude with 1 or less.
pub fn fitted(t: Val, function: &dyn Fn(f64) -> f64) -> Val {
    let cosine = |degree: usize, node: usize| {
        libm::cos(PI * ((2 * node + 1) * degree % (4 * NODES)) as f64 / (2 * NODES) as f64)
    };
    let samples: Vec<f64> = (0..NODES).map(|node| function(cosine(1, node))).collect();
    let coefficient = |degree| {
        (0..NODES).map(|node| samples[node] * cosine(degree, node)).sum::<f64>() * 2.0
            / NODES as f64
    };
    let least = (t.dtype().epsilon() / 8.0).max(NOISE);
    let coefficients =
        (1..NODES).rev().map(coefficient).skip_while(|coefficient| coefficient.abs() < least);
    // Clenshaw's recurrence.
    let zero = t.scalar(0.0);
    let doubled = t + t;
    let (last, before) = coefficients.fold((zero, zero), |(last, before), coefficient| {
        (
            if last == zero {
                t.scalar(coefficient)
            } else {
                doubled * last + (coefficient - before)
            },
            last,
        )
    });
    t * last + (coefficient(0) / 2.0 - before)
}

/// The coefficients of a power series for arguments up to `reach`. The first is 1, and `ratio`
/// leads from each to the next.
pub fn power_coefficients(dtype: DType, reach: f64, ratio: &dyn Fn(f64) -> f64) -> Vec<f64> {
    let mut coefficients = Vec::new();
    let mut coefficient = 1.0;
    let mut power = 1.0;
    while coefficient * power > dtype.epsilon() / 32.0 {
        coefficients.push(coefficient);
        (coefficient, power) = (coefficient * ratio(coefficients.len() as f64), power * reach);
    }
    coefficients
}

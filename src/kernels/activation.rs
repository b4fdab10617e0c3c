//! Element-wise functions. NaNs and infinities come out as their formulas give them, which is what
//! PyTorch does.

use super::simd::{F32x4, constant, update};
use super::transcendental::{cos, log, log_of_one_plus, sin};
use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Activation {
    #[default]
    Identity,
    /// `min(max(x, low), high)`. A NaN bound is ignored.
    Clip {
        low: f32,
        high: f32,
    },
    LeakyRelu {
        slope: f32,
    },
    /// `clip(slope * x + offset, 0, 1)`.
    HardSigmoid {
        slope: f32,
        offset: f32,
    },
    HardSwish,
    /// `scale * x` from zero on, and `negative_scale * (exp(x / width) - 1)` below it.
    Elu {
        scale: f32,
        negative_scale: f32,
        width: f32,
    },
    Softplus,
    Mish,
    Log,
    Sin,
    Cos,
    Negate,
    Abs,
    Square,
    Sqrt,
    Reciprocal,
    Exp,
    Erf,
    Tanh,
    Sigmoid,
    Silu,
    Gelu,
    GeluTanh,
}

impl Activation {
    pub const RELU: Self = Self::Clip { low: 0.0, high: f32::INFINITY };

    pub fn apply(self, values: &mut [f32]) {
        let splat = F32x4::splat;
        let zero = constant(&0.0);
        let one = constant(&1.0);
        let half = constant(&0.5);
        let unit = |x: F32x4| x.at_least(zero).at_most(one);
        match self {
            Self::Identity => {}
            Self::Clip { low, high } => {
                update(values, |x| x.at_least(splat(low)).at_most(splat(high)))
            }
            Self::LeakyRelu { slope } => update(values, |x| x.if_less(zero, x * splat(slope), x)),
            Self::HardSigmoid { slope, offset } => {
                update(values, |x| unit(x.mul_add(splat(slope), splat(offset))))
            }
            Self::HardSwish => {
                let sixth = constant(&(1.0 / 6.0));
                update(values, |x| x * unit(x.mul_add(sixth, half)));
            }
            Self::Elu { scale, negative_scale, width } => update(values, |x| {
                x.if_less(
                    zero,
                    splat(negative_scale) * exp_less_one(x / splat(width)),
                    splat(scale) * x,
                )
            }),
            Self::Softplus => update(values, |x| {
                x.at_least(zero) + log_of_one_plus(exp_of_negative(zero - x.abs()))
            }),
            // With `e = exp(x)`, `tanh(ln(1 + e))` is `n / (n + 2)` for `n = e (e + 2)`.
            Self::Mish => update(values, |x| {
                let (fraction, power) =
                    exp_factors(x.at_least(constant(&-88.0)).at_most(constant(&20.0)));
                let numerator = fraction * power * fraction.mul_add(power, constant(&2.0));
                x * (numerator / (numerator + constant(&2.0)))
            }),
            Self::Log => update(values, log),
            Self::Sin => sin(values),
            Self::Cos => cos(values),
            Self::Negate => update(values, |x| x * splat(-1.0)),
            Self::Abs => update(values, F32x4::abs),
            Self::Square => update(values, |x| x * x),
            Self::Sqrt => update(values, F32x4::sqrt),
            Self::Reciprocal => update(values, |x| one / x),
            Self::Exp => update(values, exp),
            Self::Erf => update(values, erf),
            Self::Tanh => update(values, tanh),
            Self::Sigmoid => update(values, |x| one / one_plus_exp(zero - x)),
            Self::Silu => update(values, |x| x / one_plus_exp(zero - x)),
            Self::Gelu => update(values, |x| {
                let tail = half * erfc_of_positive(x.abs() * constant(&FRAC_1_SQRT_2));
                x * x.if_less(zero, tail, one - tail)
            }),
            // (1 + tanh(u)) / 2 is sigmoid(2u).
            Self::GeluTanh => update(values, |x| {
                const SCALE: f32 = -2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
                x / one_plus_exp(x * polynomial(x * x, &[SCALE * 0.044715, SCALE]))
            }),
        }
    }
}

/// Evaluates by Horner's rule. The coefficient of the highest power comes first.
#[inline(always)]
pub(super) fn polynomial<const N: usize>(x: F32x4, coefficients: &[f32; N]) -> F32x4 {
    coefficients[1..]
        .iter()
        .fold(constant(&coefficients[0]), |sum, next| sum.mul_add(x, constant(next)))
}

/// Adding this rounds to an integer, and leaves that integer's float exponent in the lowest bits.
const ROUNDER: f32 = 12_582_912.0 + 127.0;

/// `exp(x - n ln 2)`, for the `n` nearest to `x / ln 2`.
#[inline(always)]
fn exp_of_remainder(x: F32x4, n: F32x4) -> F32x4 {
    // ln 2 has two parts, the first so short that its product with n is exact.
    let remainder = n.mul_add(constant(&2.121_944_4e-4), n.mul_add(constant(&(-355.0 / 512.0)), x));
    // The coefficients are fitted for the least relative error, which is 1e-7.
    polynomial(
        remainder,
        &[0.008_290_313, 0.041_897_934, 0.166_676_36, 0.499_991_5, 0.999_999_76, 1.0],
    )
}

/// The relative error is under 4e-7.
#[inline(always)]
pub(super) fn exp(x: F32x4) -> F32x4 {
    let x = x.at_least(constant(&-110.0)).at_most(constant(&90.0));
    let rounder = constant(&ROUNDER);
    let n = x.mul_add(constant(&LOG2_E), rounder) - rounder;
    // 2^n has two factors, so that overflow and gradual underflow come out right.
    let first = n.mul_add(constant(&0.5), rounder);
    let second = n - (first - rounder) + rounder;
    exp_of_remainder(x, n) * first.exponent_from_low_bits() * second.exponent_from_low_bits()
}

/// Two factors of `exp(x)`, for `x` from -88 to 88.5. At those ends the second is zero and
/// infinity.
#[inline(always)]
fn exp_factors(x: F32x4) -> (F32x4, F32x4) {
    let rounder = constant(&ROUNDER);
    let rounded = x.mul_add(constant(&LOG2_E), rounder);
    (exp_of_remainder(x, rounded - rounder), rounded.exponent_from_low_bits())
}

#[inline(always)]
fn one_plus_exp(x: F32x4) -> F32x4 {
    let (fraction, power) = exp_factors(x.at_least(constant(&-88.0)).at_most(constant(&88.5)));
    fraction.mul_add(power, constant(&1.0))
}

/// A shorter `exp` for `x <= 0`, which gives zero under 1e-38.
#[inline(always)]
pub(super) fn exp_of_negative(x: F32x4) -> F32x4 {
    let (fraction, power) = exp_factors(x.at_least(constant(&-88.0)));
    fraction * power
}

/// `exp(x) - 1`. Near zero the difference would lose its leading digits, so a series takes over.
#[inline(always)]
fn exp_less_one(x: F32x4) -> F32x4 {
    let series = x * polynomial(x, &[1. / 720., 1. / 120., 1. / 24., 1. / 6., 0.5, 1.0]);
    x.abs().if_less(constant(&0.3), series, exp(x) - constant(&1.0))
}

/// This is Abramowitz and Stegun's formula 7.1.26, whose absolute error is 1.5e-7.
#[inline(always)]
fn erfc_of_positive(x: F32x4) -> F32x4 {
    let t = constant(&1.0) / polynomial(x, &[0.327_591_1, 1.0]);
    let series =
        polynomial(t, &[1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6]);
    t * series * exp_of_negative(constant(&0.0) - x * x)
}

/// An odd function from its value at `|x|`. Near zero that value has lost its leading digits, so a
/// series takes over.
#[inline(always)]
fn odd(x: F32x4, magnitude: F32x4, series: &[f32; 5]) -> F32x4 {
    let zero = constant(&0.0);
    x.abs().if_less(
        constant(&0.3),
        x * polynomial(x * x, series),
        x.if_less(zero, zero - magnitude, magnitude),
    )
}

#[inline(always)]
fn erf(x: F32x4) -> F32x4 {
    const C: f32 = FRAC_2_SQRT_PI;
    odd(
        x,
        constant(&1.0) - erfc_of_positive(x.abs()),
        &[C / 216.0, -C / 42.0, C / 10.0, -C / 3.0, C],
    )
}

#[inline(always)]
fn tanh(x: F32x4) -> F32x4 {
    let one = constant(&1.0);
    let decay = exp_of_negative(x.abs() * constant(&-2.0));
    odd(
        x,
        (one - decay) / (one + decay),
        &[62.0 / 2835.0, -17.0 / 315.0, 2.0 / 15.0, -1.0 / 3.0, 1.0],
    )
}

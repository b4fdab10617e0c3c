//! Logarithms, powers, and the trigonometric and hyperbolic functions.

use std::f32::consts::{FRAC_1_PI, FRAC_1_SQRT_2};

use super::activation::{exp, polynomial};
use super::simd::{F32x4, LANES, constant, update};
use super::words::{self, as_floats, as_words};

/// Adding this, and taking it away again, rounds to a whole number.
const ROUNDER: f32 = 12_582_912.0;

/// `ln(1 + x)` for `x` from -0.3 to 1. With `s = x / (2 + x)` it is `2 atanh(s)`, whose first term
/// is `x - s x`. Taking `x` itself out of the series keeps the error under one in the last place.
#[inline(always)]
fn log_of_one_plus_by<const N: usize>(x: F32x4, series: &[f32; N]) -> F32x4 {
    let ratio = x / (x + constant(&2.0));
    let square = ratio * ratio;
    x - ratio * (x - square * polynomial(square, series))
}

/// `ln(1 + x)` for `x` from 0 to 1.
#[inline(always)]
pub(super) fn log_of_one_plus(x: F32x4) -> F32x4 {
    log_of_one_plus_by(x, &[2. / 13., 2. / 11., 2. / 9., 2. / 7., 2. / 5., 2. / 3.])
}

/// Powers of two round as the true logarithm does. Models truncate such results to find buckets.
#[inline(always)]
pub(super) fn log(x: F32x4) -> F32x4 {
    let zero = constant(&0.0);
    let one = constant(&1.0);
    // A subnormal number is scaled first, so that it has an exponent to take apart.
    let least = constant(&f32::MIN_POSITIVE);
    let bits = as_words(x.if_less(least, x * constant(&16_777_216.0), x));
    let offset = words::sub(bits, as_words(constant(&FRAC_1_SQRT_2)));
    let exponent = words::shift_right(offset, 23);
    let fraction = as_floats(words::sub(bits, words::shift_left(exponent, 23)));
    let exponent = as_floats(words::to_floats(exponent)) - x.if_less(least, constant(&24.0), zero);
    let near_one = log_of_one_plus_by(fraction - one, &[2. / 9., 2. / 7., 2. / 5., 2. / 3.]);
    // ln 2 has two parts, the first so short that its product with the exponent is exact.
    let small = exponent.mul_add(constant(&-2.121_944_4e-4), near_one);
    let finite = exponent.mul_add(constant(&(355.0 / 512.0)), small);
    let infinity = constant(&f32::INFINITY);
    let not_positive = x.if_less(zero, constant(&f32::NAN), x - infinity);
    zero.if_less(x, x.if_less(infinity, finite, x), not_positive)
}

/// `base^exponent` for a positive finite base. It works in float64, so that a power which float32
/// can hold, such as `10^2`, comes out exactly. It has no branch, so that it vectorises.
#[inline(always)]
fn positive_power(base: f32, exponent: f32) -> f32 {
    use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
    const WIDE_ROUNDER: f64 = 6_755_399_441_055_744.0;
    const ATANH: [f64; 6] = [1. / 11., 1. / 9., 1. / 7., 1. / 5., 1. / 3., 1.];
    const EXP: [f64; 9] =
        [1. / 40320., 1. / 5040., 1. / 720., 1. / 120., 1. / 24., 1. / 6., 0.5, 1., 1.];
    let series =
        |x: f64, terms: &[f64]| terms[1..].iter().fold(terms[0], |sum, term| sum * x + term);
    let bits = f64::from(base).to_bits();
    let biased = bits.wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let fraction = f64::from_bits(bits.wrapping_sub(biased << 52).wrapping_add(1f64.to_bits()));
    let octave = f64::from_bits(WIDE_ROUNDER.to_bits() + biased) - (WIDE_ROUNDER + 1023.0);
    let ratio = (fraction - 1.0) / (fraction + 1.0);
    let log2 = octave + 2.0 * LOG2_E * ratio * series(ratio * ratio, &ATANH);
    let product = f64::from(exponent) * log2;
    let product = if product < -200.0 { -200.0 } else { product };
    let product = if 200.0 < product { 200.0 } else { product };
    let rounded = product + (WIDE_ROUNDER + 1023.0);
    let rest = product - (rounded - (WIDE_ROUNDER + 1023.0));
    (series(rest * LN_2, &EXP) * f64::from_bits(rounded.to_bits() << 52)) as f32
}

/// `exp(x)` in float64, to within two units in the last place. It has no branch, so that it
/// vectorises.
#[inline(always)]
pub(super) fn wide_exp(x: f64) -> f64 {
    /// Adding this rounds to an integer, and leaves its float exponent in the lowest bits.
    const BIASED_ROUNDER: f64 = 6_755_399_441_055_744.0 + 1023.0;
    /// ln 2 has two parts, the first so short that its product with an exponent is exact.
    const LN_2: [f64; 2] = [2_977_044_471.0 / 4_294_967_296.0, 1.908_214_929_270_587_7e-10];
    /// These are 1 / 13! to 1 / 0!.
    const SERIES: [f64; 14] = {
        let mut terms = [1.0; 14];
        let mut power = 2;
        while power < 14 {
            terms[13 - power] = terms[14 - power] / power as f64;
            power += 1;
        }
        terms
    };
    let x = if x < -750.0 { -750.0 } else { x };
    let x = if 720.0 < x { 720.0 } else { x };
    let octaves = x * std::f64::consts::LOG2_E + BIASED_ROUNDER - BIASED_ROUNDER;
    let rest = x - octaves * LN_2[0] - octaves * LN_2[1];
    let fraction = SERIES[1..].iter().fold(SERIES[0], |sum, term| sum * rest + term);
    // The power of two has two factors, so that overflow and gradual underflow come out right.
    let first = octaves * 0.5 + BIASED_ROUNDER;
    let second = octaves - (first - BIASED_ROUNDER) + BIASED_ROUNDER;
    fraction * f64::from_bits(first.to_bits() << 52) * f64::from_bits(second.to_bits() << 52)
}

/// Raises each base to its exponent.
pub(super) fn power(bases: &mut [f32], exponents: &[f32]) {
    let is_usual = |(&base, &exponent): (&f32, &f32)| {
        (base > 0.0) & (base < f32::INFINITY) & (exponent.abs() < f32::INFINITY)
    };
    if bases.iter().zip(exponents).fold(true, |all, pair| all & is_usual(pair)) {
        for (base, &exponent) in bases.iter_mut().zip(exponents) {
            *base = positive_power(*base, exponent);
        }
        return;
    }
    for (base, exponent) in bases.iter_mut().zip(exponents) {
        let function = if is_usual((base, exponent)) { positive_power } else { libm::powf };
        *base = function(*base, *exponent);
    }
}

/// `sin(x - turns * π)`, where `turns` is whole or a half, with the sign changed for an odd
/// `parity`.
#[inline(always)]
fn sine_from(x: F32x4, turns: F32x4, parity: F32x4) -> F32x4 {
    /// These add up to minus π. All but the last are so short that their products are exact.
    const PARTS: [f32; 4] = [-3.140_625, -9.670_257_6e-4, -6.277_114e-7, -1.215_420_1e-10];
    const SERIES: [f32; 7] = [
        1. / 6_227_020_800.,
        -1. / 39_916_800.,
        1. / 362_880.,
        -1. / 5040.,
        1. / 120.,
        -1. / 6.,
        1.,
    ];
    let rest = PARTS.iter().fold(x, |rest, part| turns.mul_add(constant(part), rest));
    let sign = words::shift_left(as_words(parity + constant(&ROUNDER)), 31);
    as_floats(words::xor(as_words(rest * polynomial(rest * rest, &SERIES)), sign))
}

/// Applies `near` where an angle is small enough to be reduced in float32, and else `far`.
#[inline(always)]
fn by_size_of_angle(values: &mut [f32], near: impl Fn(F32x4) -> F32x4, far: fn(f32) -> f32) {
    const LARGEST: f32 = 12_000.0;
    update(values, |x| {
        let result = near(x);
        if x.abs().are_all_less(constant(&LARGEST)) {
            return result;
        }
        let [x, result] = [x, result].map(F32x4::to_array);
        let lane = |lane: usize| if x[lane].abs() < LARGEST { result[lane] } else { far(x[lane]) };
        F32x4::from_array(&std::array::from_fn::<_, LANES, _>(lane))
    });
}

#[inline(always)]
fn round(x: F32x4) -> F32x4 {
    x + constant(&ROUNDER) - constant(&ROUNDER)
}

#[inline(always)]
fn sine(x: F32x4) -> F32x4 {
    let turns = round(x * constant(&FRAC_1_PI));
    sine_from(x, turns, turns)
}

#[inline(always)]
fn cosine(x: F32x4) -> F32x4 {
    let turns = round(x.mul_add(constant(&FRAC_1_PI), constant(&0.5)));
    sine_from(x, turns - constant(&0.5), turns)
}

pub(super) fn sin(values: &mut [f32]) {
    by_size_of_angle(values, sine, libm::sinf);
}

pub(super) fn cos(values: &mut [f32]) {
    by_size_of_angle(values, cosine, libm::cosf);
}

pub(super) fn tan(values: &mut [f32]) {
    by_size_of_angle(values, |x| sine(x) / cosine(x), libm::tanf);
}

/// An odd function of `x`, from its value at `|x|`.
#[inline(always)]
pub(super) fn with_sign_of(x: F32x4, magnitude: F32x4) -> F32x4 {
    let sign = words::and(as_words(x), as_words(constant(&-0.0)));
    as_floats(words::xor(as_words(magnitude), sign))
}

/// `exp(|x|) / 2`, which is finite a little further than `exp(|x|)` is.
#[inline(never)]
fn half_exp(x: F32x4) -> F32x4 {
    let root = exp(x.abs() * constant(&0.5));
    constant(&0.5) * root * root
}

pub(super) fn sinh(values: &mut [f32]) {
    update(values, |x| {
        // Near zero the difference would lose its leading digits, so a series takes over.
        let series = x * polynomial(x * x, &[1. / 362_880., 1. / 5040., 1. / 120., 1. / 6., 1.]);
        let half = half_exp(x);
        x.abs().if_less(constant(&1.0), series, with_sign_of(x, half - constant(&0.25) / half))
    });
}

pub(super) fn cosh(values: &mut [f32]) {
    update(values, |x| {
        let half = half_exp(x);
        half + constant(&0.25) / half
    });
}

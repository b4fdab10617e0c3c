//! Random draws in bulk. The generator and its bits are those of NumPy's `RandomState`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, TAU};

pub use rand_mt::Mt as MersenneTwister;

/// So many values go through each stage at once, so that the stages are loops over vectors.
const BLOCK: usize = 256;
/// `approximate_normals` is off by far less than this.
const MARGIN: f64 = 1e-11;

/// These are the coefficients of the odd powers in two Taylor series, without their signs.
const ATANH_SERIES: [f64; 9] = odd_series(false);
const SINE_SERIES: [f64; 9] = odd_series(true);

/// Draws numbers from 0 up to 1, of which only the first `bits` binary places may be set.
pub fn draw_units(generator: &mut MersenneTwister, bits: i32, out: &mut [f64]) {
    let steps = libm::ldexp(1.0, bits);
    let mut words = [[0u32; 2]; BLOCK];
    for out in out.chunks_mut(BLOCK) {
        words[..out.len()].as_flattened_mut().fill_with(|| generator.next_u32());
        for (out, [high, low]) in out.iter_mut().zip(&words) {
            let high = f64::from((high >> 5) as i32) / f64::from(1 << 27);
            let low = f64::from((low >> 6) as i32) / (1u64 << 53) as f64;
            *out = ((high + low) * steps).floor() * (1.0 / steps);
        }
    }
}

/// As `draw_units` for at most 31 bits, from half as many words. These are not NumPy's numbers.
pub fn draw_coarse_units(generator: &mut MersenneTwister, bits: i32, out: &mut [f64]) {
    let step = libm::ldexp(1.0, -bits);
    out.fill_with(|| f64::from((generator.next_u32() >> (32 - bits)) as i32) * step);
}

#[derive(Clone, Copy)]
pub struct NormalDistribution {
    pub mean: f64,
    pub scale: f64,
}

impl NormalDistribution {
    /// This is the Box-Muller transform of two numbers from 0 up to 1.
    pub fn transform(self, [a, b]: [f64; 2]) -> f64 {
        self.mean + self.scale * (-2.0 * libm::log(1.0 - a)).sqrt() * libm::cos(TAU * b)
    }

    /// Gives the result of `transform` for each pair, rounded to float32. An approximation decides
    /// nearly all of them, and `transform` those that lie close to a rounding boundary.
    pub fn transform_to_f32(self, pairs: &[[f64; 2]], out: &mut [f32]) {
        let margin = MARGIN * self.scale.abs() + 4.0 * f64::EPSILON * self.mean.abs();
        let mut estimates = [0.0; BLOCK];
        for (out, pairs) in out.chunks_mut(BLOCK).zip(pairs.chunks(BLOCK)) {
            approximate_normals(pairs, &mut estimates);
            for ((out, &pair), estimate) in out.iter_mut().zip(pairs).zip(&estimates) {
                let estimate = self.mean + self.scale * estimate;
                let [low, high] = [(estimate - margin) as f32, (estimate + margin) as f32];
                *out = if low == high { low } else { self.transform(pair) as f32 };
            }
        }
    }
}

/// The Box-Muller transform without a branch, to within 1e-12. Each stage has a loop of its own,
/// since the processor overlaps the rounds of a short loop better.
pub(super) fn approximate_normals(pairs: &[[f64; 2]], out: &mut [f64]) {
    let out = &mut out[..pairs.len()];
    out.iter_mut().zip(pairs).for_each(|(out, [a, _])| *out = 1.0 - a);
    out.iter_mut().for_each(|out| *out = -2.0 * logarithm(*out));
    for (out, [_, b]) in out.iter_mut().zip(pairs) {
        *out = out.sqrt() * sine(TAU * ((b - 0.5).abs() - 0.25));
    }
}

/// `x` is positive and normal.
#[inline(always)]
fn logarithm(x: f64) -> f64 {
    // This splits `x` into a power of two and a factor between √½ and √2.
    let exponent = (x.to_bits() as i64 - FRAC_1_SQRT_2.to_bits() as i64) >> 52;
    let factor = f64::from_bits((x.to_bits() as i64 - (exponent << 52)) as u64);
    // The logarithm of the factor is twice the inverse hyperbolic tangent of this ratio.
    let ratio = (factor - 1.0) / (factor + 1.0);
    let series = 2.0 * polynomial(ratio * ratio, &ATANH_SERIES);
    f64::from(exponent as i32) * LN_2 + ratio * series
}

/// `x` is from -π/2 to π/2.
#[inline(always)]
fn sine(x: f64) -> f64 {
    x * polynomial(-x * x, &SINE_SERIES)
}

/// The even and the odd powers are summed apart, which halves the chain of dependent operations.
#[inline(always)]
fn polynomial(x: f64, c: &[f64; 9]) -> f64 {
    let square = x * x;
    let even = (((c[8] * square + c[6]) * square + c[4]) * square + c[2]) * square + c[0];
    let odd = ((c[7] * square + c[5]) * square + c[3]) * square + c[1];
    even + x * odd
}

/// The reciprocals of the odd numbers, or of their factorials.
const fn odd_series(of_factorials: bool) -> [f64; 9] {
    let mut series = [1.0; 9];
    let mut term = 1;
    while term < series.len() {
        let odd = (2 * term + 1) as f64;
        series[term] = if of_factorials { series[term - 1] / (odd - 1.0) / odd } else { 1.0 / odd };
        term += 1;
    }
    series
}

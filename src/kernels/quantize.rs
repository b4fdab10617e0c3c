//! Passes that end in quantised bytes.

use std::array::from_fn;
use std::hint::black_box;

use bytemuck::cast;

use super::Bytes;
use super::elementwise::{byte_levels, fill_bytes};
use super::simd::{F32x4, LANES, SHIFTER};
use super::threads::{PASS_COST, parallel_rows};
use super::words::{self, Words, as_floats, as_words};

/// Turns numbers of steps into the levels of a result.
#[derive(Clone, Copy)]
pub struct Rounding {
    shifter: F32x4,
    /// These are the bits of the shifted float whose unsigned level is 0, and of the least one that
    /// is allowed.
    origin: Words,
    least: Words,
    /// Each byte has the greatest unsigned level that is allowed.
    greatest: Words,
    /// They turn an unsigned level into a signed one, or change nothing.
    flips: Words,
}

impl Rounding {
    /// The steps are first brought into `bounds`, which may be infinite.
    pub fn new(zero_point: i32, is_signed: bool, bounds: [f32; 2]) -> Rounding {
        let shift = if is_signed { 128 } else { 0 };
        let [low, high] =
            bounds.map(|bound| byte_levels(bound, (zero_point + shift) as f32, [0.0, 255.0]));
        let origin = SHIFTER.to_bits() as i32 - zero_point - shift;
        Rounding {
            shifter: F32x4::splat(black_box(SHIFTER)),
            origin: words::splat(origin),
            least: words::splat(origin + i32::from(low)),
            greatest: words::splat(i32::from_le_bytes([high; 4])),
            flips: words::splat(i32::from_le_bytes([shift as u8; 4])),
        }
    }

    /// Larger floats have larger bits, so the narrowing saturates those above the range.
    #[inline(always)]
    pub(super) fn levels(&self, steps: [F32x4; 4]) -> [u8; 16] {
        let shifted = steps.map(|steps| words::max(as_words(steps + self.shifter), self.least));
        let bytes = words::narrow_to_bytes(shifted.map(|bits| words::sub(bits, self.origin)));
        let bytes = words::min_of_bytes(words::load(&cast(bytes)), self.greatest);
        cast(words::to_array(words::xor(bytes, self.flips)))
    }
}

/// Adds two quantised tensors, each with its scale, and gives the levels of the sum over `scale`.
/// It rounds as the three operators do that it stands for.
pub fn add_quantized(terms: [(Bytes, f32); 2], scale: f32, rounding: Rounding, out: &mut [u8]) {
    let divisor = F32x4::splat(scale);
    let parameters = terms.map(|(bytes, scale)| {
        let flip = if bytes.is_signed { 0 } else { 128 };
        let flips = words::splat(i32::from_le_bytes([flip as u8; 4]));
        let minus_zero = (flip - bytes.zero_point) & 0xffff;
        (flips, words::splat(minus_zero << 16 | minus_zero), F32x4::splat(scale))
    });
    let add = |runs: [&[u8; 16]; 2]| {
        let [a, b]: [[F32x4; 4]; 2] = from_fn(|term| {
            let (flips, minus_zero, scale) = parameters[term];
            let bytes = words::xor(words::load(&cast(*runs[term])), flips);
            let halves = words::widen_bytes(bytes).map(|half| words::add_halves(half, minus_zero));
            let [low, high] =
                halves.map(|half| [words::widen_low_halves(half), words::widen_high_halves(half)]);
            [low[0], low[1], high[0], high[1]]
                .map(|steps| as_floats(words::to_floats(steps)) * scale)
        });
        rounding.levels(from_fn(|v| (a[v] + b[v]) / divisor))
    };
    parallel_rows(out, 64, 2 * PASS_COST, &|first, out| {
        let [a, b] = terms.map(|(bytes, _)| bytes.data[first * 64..][..out.len()].as_chunks());
        let (whole, rest) = out.as_chunks_mut();
        for ((out, a), b) in whole.iter_mut().zip(a.0).zip(b.0) {
            *out = add([a, b]);
        }
        let [a, b] = [a.1, b.1].map(|rest| from_fn(|at| rest.get(at).copied().unwrap_or(0)));
        rest.copy_from_slice(&add([&a, &b])[..rest.len()]);
    });
}

/// The least and the greatest of the values and zero. Both are NaN if any value is.
pub fn range(values: &[f32]) -> [f32; 2] {
    let zero = F32x4::splat(0.0);
    let [mut low, mut high, mut size] = [[zero; 2]; 3];
    let mut take = |chain: usize, x: F32x4| {
        low[chain] = low[chain].at_most(x);
        high[chain] = high[chain].at_least(x);
        // The two bounds ignore a NaN, and nothing else makes this sum one.
        size[chain] = size[chain] + x.abs();
    };
    let (pairs, rest) = values.as_chunks::<{ 2 * LANES }>();
    for pair in pairs {
        take(0, F32x4::load(&pair[..LANES]));
        take(1, F32x4::load(&pair[LANES..]));
    }
    rest.chunks(LANES).for_each(|part| take(0, F32x4::load(part)));
    if (size[0] + size[1]).sum().is_nan() {
        return [f32::NAN; 2];
    }
    let low = low[0].at_most(low[1]).to_array().into_iter().fold(0.0, f32::min);
    [low, high[0].at_least(high[1]).to_array().into_iter().fold(0.0, f32::max)]
}

/// Gives `clip(round(x / scale) + zero_point, 0, 255)`. NaN gives zero.
pub fn quantize(x: &[f32], scale: f32, zero_point: f32, out: &mut [u8]) {
    parallel_rows(out, 64, 2 * PASS_COST, &|first, out| {
        let x = &x[first * 64..][..out.len()];
        fill_bytes(out, x, x, |x, _| byte_levels(x / scale, zero_point, [0.0, 255.0]));
    });
}

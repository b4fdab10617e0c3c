//! The two passes of dynamic quantisation.

use super::elementwise::{byte_levels, fill_bytes};
use super::simd::{F32x4, LANES};
use super::threads::{PASS_COST, parallel_rows};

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

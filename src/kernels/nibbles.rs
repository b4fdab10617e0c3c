//! Chooses the grid of 16 levels on which a block of weights is stored.

use std::array::from_fn;

use super::simd::{F32x4, LANES, SHIFTER};

/// So many weights share a scale and a zero point.
pub const NIBBLE_BLOCK: usize = 32;
const GREATEST: f32 = 15.0;
/// The range of a block is tried with so many steps. More than 15 cut off its ends a little.
const STEP_COUNTS: [f32; 5] = [14.0, 14.5, 15.0, 15.5, 16.0];

/// Gives the scale and the zero point with the least error. Large weights count for more, since a
/// model suffers most where they are cut off. The values must be finite.
pub fn fit_nibbles(values: &[f32; NIBBLE_BLOCK]) -> (f32, u8) {
    let range = super::range(values);
    let peak = range[1].max(-range[0]);
    if peak < 1e-30 {
        return (1.0, 0);
    }
    // At a peak of 1, no square overflows or vanishes.
    let [low, high] = range.map(|bound| bound / peak);
    let splat = F32x4::splat;
    let vectors: [_; NIBBLE_BLOCK / LANES] =
        from_fn(|v| F32x4::from_array(&values.as_chunks().0[v]) / splat(peak));
    let squares = vectors.iter().fold(splat(0.0), |sum, &x| sum + x * x);
    let mean_square = splat(squares.sum() / NIBBLE_BLOCK as f32);
    let (mut best, mut best_gain) = ((1.0, 0), 0.0);
    for count in STEP_COUNTS {
        let inverse = count / (high - low);
        let zero_point = (GREATEST / 2.0 - (high + low) / 2.0 * inverse).round_ties_even();
        let zero_point = zero_point.clamp(0.0, GREATEST);
        let [mut products, mut lengths] = [splat(0.0); 2];
        for &x in &vectors {
            let rounded = x * splat(inverse) + splat(SHIFTER) - splat(SHIFTER);
            let steps = rounded.at_least(splat(-zero_point)).at_most(splat(GREATEST - zero_point));
            let weighted = (x * x + mean_square) * steps;
            products = products + weighted * x;
            lengths = lengths + weighted * steps;
        }
        // This is the scale of least squares for these levels, and the error that it takes away.
        let scale = products.sum() / lengths.sum();
        let gain = scale * products.sum();
        if gain > best_gain {
            (best, best_gain) = ((scale * peak, zero_point as u8), gain);
        }
    }
    best
}

/// The level that is nearest to a value.
#[inline(always)]
fn nibble(value: f32, scale: f32, zero_point: u8) -> u8 {
    super::elementwise::byte_levels(value / scale, zero_point.into(), [0.0, GREATEST])
}

/// Rounds values that have one grid between them, or one each.
pub fn round_to_nibbles(values: &[f32], scales: &[f32], zero_points: &[u8], out: &mut [u8]) {
    let pairs = out.iter_mut().zip(values);
    if let (&[scale], &[zero_point]) = (scales, zero_points) {
        return pairs.for_each(|(out, &value)| *out = nibble(value, scale, zero_point));
    }
    for ((out, &value), (&scale, &zero_point)) in pairs.zip(scales.iter().zip(zero_points)) {
        *out = nibble(value, scale, zero_point);
    }
}

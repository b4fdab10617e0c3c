//! Compares a bounding box with many others, for non-maximum suppression.

use super::simd::{F32x4, LANES};

/// This has the least coordinate along each of two axes, and then the greatest.
pub type Bounds = [f32; 4];

/// Whether the intersection over union of `candidate` and any of `others` is above `threshold`.
/// One that is NaN is not.
pub fn overlaps_any(candidate: Bounds, others: &[Bounds], threshold: f32) -> bool {
    let [zero, one, threshold] = [0.0, 1.0, threshold].map(F32x4::splat);
    let area = |[top, left, bottom, right]: [F32x4; 4]| (bottom - top) * (right - left);
    let own = candidate.map(F32x4::splat);
    others.chunks(LANES).any(|four| {
        let load = |lane: usize| F32x4::from_array(&four[lane.min(four.len() - 1)]);
        let other = F32x4::transpose([load(0), load(1), load(2), load(3)]);
        let shared = |axis: usize| {
            (own[axis + 2].at_most(other[axis + 2]) - own[axis].at_least(other[axis]))
                .at_least(zero)
        };
        let intersection = shared(0) * shared(1);
        let ratio = intersection / (area(other) + area(own) - intersection);
        !threshold.if_less(ratio, one, zero).are_all_less(one)
    })
}
